"""The Client on a real broker. tests/api/test_choice.py has what needs none."""

import gc
import json
import multiprocessing
import runpy
import subprocess
import sys
from collections import Counter
from pathlib import Path

import psutil
import pytest
from pytest import approx

from regretd import Client
from regretd.api.mirror import Mirror
from regretd.local.ports import free_port
from regretd.streaming.kafka.reader import Reader
from tests.support.inline import QuickPipeline, work
from tests.support.pipeline import eventually

HALVED = {"losses": {"a": 1, "b": 0, "c": 0}, "settings": {"epsilon": 0.5}}
forking = multiprocessing.get_context("fork")


@pytest.fixture(scope="module")
def running(broker, tmp_path_factory):
    """One worker for many tests, each of which has keys of its own."""
    with QuickPipeline(broker.address, tmp_path_factory.mktemp("client")) as pipeline:
        pipeline.start("--partitions=2")
        yield pipeline


@pytest.fixture
def pipeline(broker, tmp_path):
    with QuickPipeline(broker.address, tmp_path) as fresh:
        yield fresh


def client_of(pipeline, keys=(), **options):
    return Client(keys, brokers=pipeline.brokers, name=pipeline.name, seed=0, **options)


def shares(client, key, experts, **options):
    choices = (client.choose(key, experts, **options) for _ in range(3000))
    return {choice.expert: choice.probability for choice in choices}


def decided(pipeline, key, count):
    """The key's decisions, once there are so many."""

    def found():
        own = [json.loads(each.value()) for each in pipeline.messages("decisions", 0) if each.key() == key.encode()]
        return len(own) >= count and own

    return eventually(found)


def sent(pipeline, key):
    return [json.loads(each.value()) for each in pipeline.messages("losses", 1) if each.key() == key.encode()]


def test_the_routing_example_finds_the_best_model(running, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["route_models.py", running.brokers, running.name])
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/route_models.py"))
    assert Counter(example["served"][-500:])["large"] > 400
    assert example["client"].unsent == 0
    assert decided(running, "answers", 2000)[-1]["round"] == 2001


def test_a_new_client_serves_what_ask_would_for_a_key_that_it_was_not_told_of(running):
    losses = {"best": 0.0, "good": 0.3, "bad": 1.0}
    reports = [
        {"loss": loss if tenant == 1 else 1 - loss, "context": {"tenant": tenant}}
        | {"served": {"choice": expert, "probability": 1 / 3, "offered": list(losses)}}
        for tenant in (1, 1, 2) * 30
        for expert, loss in losses.items()
    ]
    asks = [{"ask": experts, "context": {"tenant": n}} for experts in (list(losses), ["good", "bad"]) for n in (1, 2)]
    running.send([("routed", event) for event in reports + asks])
    answers = decided(running, "routed", len(reports + asks))[len(reports) :]
    assert answers[2]["distribution"]["good"] > 0.8 > answers[3]["distribution"]["good"]
    with client_of(running) as client:
        assert client.wait_until_current(60)
        for ask, answer in zip(asks, answers, strict=True):
            drawn = shares(client, "routed", ask["ask"], context=ask["context"])
            assert drawn == {expert: answer["distribution"][expert] for expert in drawn}
            assert sum(drawn.values()) > 0.99


def test_draws_follow_the_distribution_and_a_deletion(running):
    with client_of(running, ["listed"]) as client:
        client.send("k", HALVED)
        client.send("listed", {"losses": [1, 0], "settings": {"epsilon": 0.5}})
        eventually(lambda: client.decision("k") and client.decision("listed"))
        assert client.decision("listed")["distribution"] == approx([1 / 3, 2 / 3])
        assert shares(client, "k", ["a", "b", "c"]) == approx({"a": 0.2, "b": 0.4, "c": 0.4})
        assert Counter(client.choose("k", ["a", "b"]).expert for _ in range(9000))["a"] == approx(3000, abs=200)

        client.send("k", {"delete": True})
        eventually(lambda: client.decision("k") is None)
        client.send("k", HALVED)
        eventually(lambda: client.decision("k"))


def test_offering_a_retired_expert_brings_it_back_but_a_late_report_does_not(running):
    with client_of(running) as client:
        client.choose("retiring", ["a", "b"]).report(0)
        late = client.choose("retiring", ["a", "b"])
        client.send("retiring", {"retire": ["a"]})
        late.report(0)
        eventually(lambda: (client.decision("retiring") or {}).get("distribution") == {"b": 1})
        assert decided(running, "retiring", 3)[-1]["distribution"] == {"b": 1}
        client.choose("retiring", ["a", "b"])
        eventually(lambda: "a" in client.decision("retiring")["distribution"])


def test_a_client_counts_its_own_rejections_and_logs_few(running, caplog):
    with client_of(running) as client, client_of(running) as other:
        client.send("blend", {"forecasts": {"a": 1}, "outcome": 1})
        for _ in range(100):
            client.choose("blend", ["a"]).report(1)
        other.send("nobody", {"retire": ["a"]})
        eventually(lambda: client.rejected >= 100 and other.rejected)
    assert (client.rejected, other.rejected) == (100, 1)
    assert "rejected: 100 so far. The latest, for 'blend': wrong_kind" in caplog.text
    assert caplog.text.count("rejected:") <= 9


def test_reports_wait_for_a_worker_to_create_the_topics(pipeline, caplog):
    with client_of(pipeline) as client:
        for loss in range(20):
            client.choose("k", ["a", "b"], context={"parity": loss % 2}).report(loss)
        assert not client.flush(1)
        eventually(lambda: f"no topic {pipeline.topic('state')}" in caplog.text)
        assert not [topic for topic in pipeline.admin.list_topics(timeout=30).topics if pipeline.name in topic]
        work(pipeline, 20, partitions=1)
        eventually(lambda: (client.decision("k") or {}).get("round") == 21)
    work(pipeline, 0)  # The next worker finds all that was committed, contexts too.
    assert ([event["loss"] for event in sent(pipeline, "k")], client.unsent) == (list(range(20)), 0)


def test_following_outlives_damage_a_break_and_a_new_topic(pipeline, monkeypatch, caplog):
    pipeline.create_topic("losses", 1)
    pipeline.send([("old", HALVED)])
    work(pipeline, 1)
    pipeline.send([("damaged", b"rubbish"), ("gone", None)], "state")
    taken, take = [], Mirror.take
    monkeypatch.setattr(
        Mirror, "take", lambda self, keys, values: taken.extend(keys.tolist()) or take(self, keys, values)
    )
    with client_of(pipeline) as client:
        assert client.wait_until_current(60)
        assert client.decision("old")
        assert "could not be read" in caplog.text

        with monkeypatch.context() as broken:
            broken.setattr(Reader, "_ask", None)
            eventually(lambda: "Choosing by the last state seen" in caplog.text)
        pipeline.send([("later", None)], "state")
        eventually(lambda: b"later" in taken)
        assert (taken.count(b"old"), bool(client.decision("old"))) == (1, True)

        pipeline.admin.delete_topics([pipeline.topic("state")])[pipeline.topic("state")].result()
        pipeline.create_topic("state", 1, cleanup_policy="compact")
        pipeline.send([(f"new{n}", None) for n in range(20)], "state")
        eventually(lambda: b"new0" in taken and client.decision("old") is None)


def connections(client_process, broker):
    return {each.laddr for each in client_process.net_connections() if each.raddr and each.raddr.port == broker.port}


def test_forked_children_go_on_by_themselves_and_deliver_without_closing(running, broker):
    results = forking.SimpleQueue()
    gc.collect()  # Collecting an earlier test's confluent-kafka clients would crash a child, which lacks their threads.

    def child():
        gc.collect()
        inherited = bool(client.decision("inherited"))
        choices = [client.choose("forked", ["a", "b"]) for _ in range(64)]
        assert client.wait_until_current(60)
        results.put((inherited, tuple(choice.expert for choice in choices)))
        for choice in choices:
            choice.report(1)

    with client_of(running) as client:
        client.send("inherited", HALVED)
        eventually(lambda: client.decision("inherited"))
        client.choose("forked", ["a", "b"]).report(1)  # Still queued at the first fork
        children = [forking.Process(target=child) for _ in range(3)]
        for process in children:
            process.start()
        for process in children:
            process.join(60)
        assert [process.exitcode for process in children] == [0, 0, 0]
        inherited, draws = zip(*(results.get() for _ in children), strict=True)
        assert (all(inherited), len(set(draws))) == (True, 3)

        before = connections(psutil.Process(), broker)
        (process := forking.Process(target=lambda: (gc.collect(), client.close()))).start()
        process.join(60)
        client.choose("forked", ["a", "b"]).report(1)
        eventually(lambda: (client.decision("forked") or {}).get("round") == 3 * 64 + 3)
        assert (process.exitcode, before - connections(psutil.Process(), broker)) == (0, set())
    assert (len(sent(running, "forked")), client.unsent) == (3 * 64 + 2, 0)


CARELESS = """
import atexit, os, sys, threading, time
from regretd import Client

def report(loss):
    client.choose("careless", ["a"]).report(loss)

def for_ever():
    while True:
        client.choose("chatter", ["a"]).report(0)
        time.sleep(0.001)

client = Client(brokers=sys.argv[1], name=sys.argv[2], client_property=sys.argv[3:])
"""


def run_careless(ending, *arguments):
    command = [sys.executable, "-W", "ignore:This process", "-c", CARELESS + ending, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stderr


def test_every_way_of_ending_without_close_delivers(running):
    ending = """
if not os.fork():  # At once, while the client's threads are loading kernels
    report(1)
    sys.exit()
assert os.wait()[1] == 0
report(2)
atexit.register(report, 4)
threading.Thread(target=lambda: (threading.main_thread().join(), report(3))).start()
"""
    assert run_careless(ending, running.brokers, running.name) == ""
    assert [event["loss"] for event in sent(running, "careless")] == [1, 2, 3, 4]


def test_no_thread_imports_while_a_fork_could_come(running):
    """The child would wait for ever on that module's lock."""
    program = """
import sys, threading
from regretd import Client
from regretd.jit.locks import compiler_lock

class Spy:
    def find_spec(name, *_):
        if threading.current_thread() is not threading.main_thread() and not compiler_lock.is_locked():
            print(name)

sys.meta_path.insert(0, Spy)
with Client(brokers=sys.argv[1], name=sys.argv[2]) as client:
    client.choose("imports", ["a"], context={"n": 1}).report(1)
    client.send("imports", {"retire": ["a"]})
    while not (client.decision("imports") and client.rejected):
        threading.Event().wait(0.05)
"""
    assert subprocess.check_output([sys.executable, "-c", program, running.brokers, running.name], timeout=120) == b""


def test_a_busy_daemon_thread_does_not_hold_up_the_exit(running):
    ending = "threading.Thread(target=for_ever, daemon=True).start(); report(5); client.flush()"
    run_careless(ending, running.brokers, running.name)
    assert sent(running, "chatter")


def test_an_exit_with_kafka_down_logs_the_whole_loss():
    ending = "for loss in range(37): report(loss)"
    log = run_careless(ending, f"127.0.0.1:{free_port()}", "down", "bootstrap_timeout_ms=300")
    assert "could not be sent: 37 so far. Cannot connect to Kafka" in log
