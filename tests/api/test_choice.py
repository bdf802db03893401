"""What a Client reports, seen without a broker: with no room in its queue, it hands every event back at once."""

import asyncio
import concurrent.futures
import re
import socket
import threading
import time

import numpy as np
import pytest

from regretd import BadEvent, BadSettings, Client
from regretd.api import tokens
from regretd.streaming.kafka import sender
from tests.support.pipeline import eventually

SERVED = {"key": "k", "served": {"choice": "a", "probability": 1, "offered": ["a"]}}
FAILURE = SERVED | {"failure": True}


@pytest.fixture(scope="module")
def nowhere():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield {"brokers": f"127.0.0.1:{held.getsockname()[1]}", "client_property": ["bootstrap_timeout_ms=50"]}


@pytest.fixture
def events():
    return []


@pytest.fixture
def client(nowhere, events, monkeypatch):
    monkeypatch.setattr(sender, "_QUEUE_BYTES", -1)
    with Client(on_unsent=lambda unsent, _: events.extend(unsent), **nowhere) as made:
        yield made


def outwait(client, events, timeout_s):
    """Until every time-out of this length that has been set is over."""
    client.choose("clock", ["a"], timeout_s=timeout_s + 0.1)
    eventually(lambda: events and events[-1]["key"] == "clock")
    events.pop()


def test_a_report_has_what_was_served_even_if_the_arguments_change(client, events):
    experts, context = ["a", "b", "a"], {"tenant": "acme", "tier": 2}
    choice = client.choose("k", experts, context=context)
    experts.clear()
    context.clear()
    choice.report(np.float32(0.25))
    served = {"choice": choice.expert, "probability": 0.5, "offered": ["a", "b"]}
    assert events == [{"key": "k", "loss": 0.25, "served": served, "context": {"tenant": "acme", "tier": 2}}]


def test_integers_are_names(client, events):
    choice = client.choose(7, np.array([101, 101]), context={"tier": np.int64(2), "gap": np.nan})
    choice.report(0)
    client.send(7, {"ask": True})
    served = {"choice": "101", "probability": 1, "offered": ["101"]}
    assert (choice.expert, client.decision(7)) == ("101", None)
    assert events == [
        {"key": "7", "loss": 0, "served": served, "context": {"tier": 2, "gap": None}},
        {"key": "7", "ask": True},
    ]


def test_a_block_that_raises_reports_a_failure_unless_it_has_reported(client, events):
    with pytest.raises(TimeoutError), client.choose("k", ["a"]):
        raise TimeoutError
    with pytest.raises(TimeoutError), client.choose("k", ["a"]) as choice:
        choice.report(2)
        raise TimeoutError
    for again in (choice.fail, lambda: choice.report(3)):
        with pytest.raises(BadEvent, match="has had its loss"):
            again()
    assert events == [FAILURE, SERVED | {"loss": 2}]


def test_missing_loss_takes_the_place_of_a_failure(nowhere, events):
    with Client(missing_loss=0, on_unsent=lambda unsent, _: events.extend(unsent), **nowhere) as client:
        client.choose("k", ["a"]).fail()
    assert events == [SERVED | {"loss": 0}]


def test_a_cancelled_request_blames_nobody(client, events):
    ends = asyncio.CancelledError, concurrent.futures.CancelledError, KeyboardInterrupt, SystemExit, GeneratorExit
    for cancellation in ends:
        with pytest.raises(cancellation), client.choose("k", ["a"], timeout_s=0.5):
            raise cancellation
    outwait(client, events, 0.5)
    assert events == []


def test_a_call_that_hangs_fails_once_and_its_late_report_is_dropped(client, events):
    with client.choose("k", ["a"], timeout_s=0.01) as hung:
        client.choose("k", ["a"], timeout_s=60).report(1)
        eventually(lambda: len(events) == 2)
        hung.report(0)
        hung.fail()
    assert sorted(events, key=lambda event: "loss" in event) == [FAILURE, SERVED | {"loss": 1}]


def test_reports_that_race_their_time_outs_count_once(client, events):
    choices = [client.choose("k", ["a"], context={"n": n}, timeout_s=0.05) for n in range(2000)]
    for choice in choices:
        choice.report(0)
        time.sleep(0.0001)
    outwait(client, events, 0.05)
    assert sorted(event["context"]["n"] for event in events) == list(range(2000))


def test_a_token_stands_for_its_choice_in_another_client(client, events, nowhere):
    with Client(**nowhere) as first:
        choice = first.choose("ключ", ["a?>>~", "b/+"], context={"tenant": "é", "tier": 2, "topic": None})
    assert re.fullmatch(r"[A-Za-z0-9_-]+", choice.token)
    client.report(choice.token, 0.5)
    client.fail(choice.token)
    served = {"choice": choice.expert, "probability": 0.5, "offered": ["a?>>~", "b/+"]}
    about = {"key": "ключ", "served": served, "context": {"tenant": "é", "tier": 2, "topic": None}}
    assert events == [about | {"loss": 0.5}, about | {"failure": True}]


def test_a_block_that_hands_out_its_token_stops_the_clock(client, events):
    with client.choose("k", ["a"], timeout_s=0.5) as choice:
        token = choice.token
    outwait(client, events, 0.5)
    client.report(token, 1)
    assert events == [SERVED | {"loss": 1}]


def test_a_bad_token_is_refused(client, events):
    token = client.choose("k", ["a", "b"]).token
    altered = [token[:i] + ("A" if token[i] != "A" else "B") + token[i + 1 :] for i in range(len(token) - 1)]
    impossible = [("k", ["a"], 1, 1.0, None), ("k", ["a"], 0, 0.0, None), ("k", [1], 0, 1.0, None), ("k",)]
    for bad in ["", "é", None, 7, token.encode(), token[:-2], *altered, *map(tokens.encode, impossible)]:
        with pytest.raises(BadEvent, match="not that of a choice"):
            client.report(bad, 0)
    assert events == []


def test_true_is_a_loss_of_1(client, events):
    client.choose("k", ["a"]).report(True)
    assert events == [SERVED | {"loss": 1}]


def test_a_bad_loss_is_named_and_leaves_the_choice_open(client, events):
    choice = client.choose("k", ["a"])
    causes = [
        (float("nan"), "NaN"),
        (1e51, "at most"),
        (None, "None"),
        ("1", "number"),
        (..., "JSON"),
    ]
    for loss, cause in causes:
        with pytest.raises(BadEvent, match=cause):
            choice.report(loss)
    choice.report(10**30)
    assert events == [SERVED | {"loss": 1e30}]


def test_bad_arguments_are_named(client, events):
    for arguments, options, cause in [
        (("k", []), {}, "no expert"),
        (("k", "ab"), {}, "no expert"),
        (("k", [["a"]]), {}, "no expert"),
        (("k", ["a", None]), {}, "expert|ask"),
        (("", ["a"]), {}, "key"),
        (("k", ["a"]), {"context": {"tier": 0.5}}, "context"),
        *[(("k", ["a"]), {"timeout_s": bad}, "timeout_s") for bad in (0, "1", float("nan"), float("inf"))],
    ]:
        with pytest.raises(BadEvent, match=cause):
            client.choose(*arguments, **options)
    for key, event, cause in [(None, {"ask": True}, "key"), ("k", [1], "JSON object"), ("k", {"loss": "1"}, "loss")]:
        with pytest.raises(BadEvent, match=cause):
            client.send(key, event)
    assert events == []


@pytest.mark.parametrize(
    "settings",
    [{"brokers": "nowhere"}, {"broker": "a:1"}, {"sasl_mechanism": "PLAIN"}, {"keys": "eu"}, {"missing_loss": "1"}],
)
def test_bad_settings_are_refused_at_once(settings, nowhere):
    with pytest.raises(BadSettings):
        Client(**nowhere | settings)


def test_what_does_not_fit_or_remains_is_handed_back(nowhere, events, monkeypatch):
    monkeypatch.setattr(sender, "_QUEUE_BYTES", 2000)
    with Client(on_unsent=lambda unsent, _: events.extend(unsent), **nowhere) as client:
        for loss in range(50):
            client.choose("k", ["a"]).report(loss)
        assert 30 < client.unsent < 50
    assert sorted(events, key=lambda event: event["loss"]) == [SERVED | {"loss": loss} for loss in range(50)]
    assert client.unsent == 50


def test_sending_again_from_on_unsent_comes_to_an_end(nowhere, events, monkeypatch, caplog):
    def send_again(unsent, _):
        events.extend(unsent)
        for event in unsent:
            client.send(event["key"], event)
        client.flush(0 if threading.current_thread() is threading.main_thread() else None)

    monkeypatch.setattr(sender, "_QUEUE_BYTES", 2000)
    with Client(on_unsent=send_again, **nowhere) as client:
        for loss in range(50):
            client.choose("k", ["a"]).report(loss)
    assert sorted(event["loss"] for event in events) == list(range(50))
    assert (client.unsent, "on_unsent failed" in caplog.text) == (100, False)


def test_unsent_is_exact_under_threads_and_logged_sparingly(client, events, caplog):
    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda _: [client.choose("k", ["a"]).report(0) for _ in range(1000)], range(8)))
    client.close()
    assert client.unsent == len(events) == 8000
    assert (caplog.text.count("could not be sent"), "sent: 8000 so far" in caplog.text) == (14, True)


def test_a_fault_of_this_machine_is_counted_too(nowhere, monkeypatch, caplog):
    monkeypatch.setattr(sender, "Admin", lambda *_: [0] * 2**62)
    with Client(**nowhere) as client:
        client.choose("k", ["a"]).report(0)
    assert (client.unsent, "MemoryError" in caplog.text) == (1, True)


def test_closing_leaves_no_thread(nowhere):
    before = set(threading.enumerate())
    with Client(**nowhere) as client:
        pending = client.choose("k", ["a"], timeout_s=3600)
        client.choose("k", ["a"]).report(0)
    eventually(lambda: set(threading.enumerate()) <= before)
    pending.report(0)
    assert client.unsent == 2
