import json
import runpy
import sys
from collections import Counter
from pathlib import Path

import pytest
from pytest import approx

from regretd import BadEvent, BadSettings, Client
from regretd.local.broker import Broker
from regretd.local.ports import free_port
from regretd.streaming.kafka import sender
from tests.support.pipeline import Pipeline, eventually

QUICK = ["bootstrap_timeout_ms=300"]


def client_of(pipeline, keys=(), **options):
    return Client(keys, brokers=pipeline.brokers, name=pipeline.name, seed=0, **options)


def shares(client, key, experts):
    return {choice.expert: choice.probability for choice in (client.choose(key, experts) for _ in range(2000))}


def test_the_routing_example_finds_the_best_model(pipeline, monkeypatch):
    pipeline.start()
    monkeypatch.setattr(sys, "argv", ["route_models.py", pipeline.brokers, pipeline.name])
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/route_models.py"))
    assert Counter(example["served"][-500:])["large"] > 400
    assert example["client"].unsent == 0
    eventually(lambda: max(decision["round"] for decision in pipeline.decisions(2000)) == 2001)


def test_a_client_draws_from_the_committed_distribution(pipeline):
    pipeline.start()
    rounds = {"losses": {"a": 1, "b": 0, "c": 0}, "settings": {"epsilon": 0.5}}
    pipeline.send([("k", rounds), ("k", {"ask": ["a"]}), ("top", rounds | {"settings": {"top": 1}})])
    pipeline.decisions(3)
    with client_of(pipeline, ["k", "top"]) as client:
        assert client.wait_until_current(60)
        assert shares(client, "k", ["a", "b", "c"]) == approx({"a": 0.2, "b": 0.4, "c": 0.4})
        assert shares(client, "k", ["a", "b"]) == approx({"a": 1 / 3, "b": 2 / 3})
        assert shares(client, "k", ["a", "b", "canary"]) == approx({"a": 0.2, "b": 0.4, "canary": 0.4})
        assert shares(client, "top", ["a", "b", "c"]).keys() == {"a", "b", "c"}
        assert Counter(client.choose("k", ["a", "b"]).expert for _ in range(9000))["a"] == approx(3000, abs=200)

        client.send("k", {"delete": True})
        eventually(lambda: client.decision("k") is None)


def test_a_key_that_was_not_followed_is_asked_for(pipeline):
    pipeline.start()
    pipeline.send([("k", {"losses": {"a": 1, "b": 0}, "settings": {"epsilon": 0.5}})])
    pipeline.decisions(1)
    with client_of(pipeline) as client:
        assert client.wait_until_current(60)
        eventually(lambda: client.choose("k", ["a", "b"]).probability != 0.5)
    assert [decision["event"] for decision in pipeline.decisions(2)] == ["losses", "ask"]


def test_a_call_that_raises_reports_the_missing_loss_once(pipeline):
    with client_of(pipeline, missing_loss=7) as client:
        with pytest.raises(TimeoutError), client.choose("k", ["a"]):
            raise TimeoutError
        with pytest.raises(TimeoutError), client.choose("k", ["a"]) as choice:
            choice.report(2)
            raise TimeoutError
        with pytest.raises(BadEvent, match="has had its loss"):
            choice.report(3)
        with pytest.raises(BadEvent, match="NaN"):
            client.choose("k", ["a"]).report(float("nan"))
    events = [json.loads(message.value()) for message in pipeline.messages("losses", 2)]
    served = {"choice": "a", "probability": 1, "offered": ["a"]}
    assert [event for event in events if "loss" in event] == [{"loss": loss, "served": served} for loss in (7, 2)]


def test_losses_wait_for_a_broker_that_is_down(tmp_path):
    broker = Broker(tmp_path / "kafka")
    with Client(brokers=broker.address, name="late", client_property=QUICK) as client:
        for loss in range(20):
            client.choose("k", ["a", "b"]).report(loss)
        assert not client.flush(1)
        with broker, Pipeline(broker.address, tmp_path) as pipeline:
            pipeline.name = "late"
            assert client.flush(60)
            events = [json.loads(message.value()) for message in pipeline.messages("losses", 20)]
            client.close()
            broker.kill()
    assert ([event["loss"] for event in events], client.unsent) == (list(range(20)), 0)


def test_what_could_not_be_sent_is_handed_back(monkeypatch):
    monkeypatch.setattr(sender, "_QUEUE_BYTES", 2000)
    unsent, nowhere = [], f"127.0.0.1:{free_port()}"
    with Client(brokers=nowhere, client_property=QUICK, on_unsent=lambda events, _: unsent.extend(events)) as client:
        for loss in range(50):
            client.choose("k", ["a", "b"]).report(loss)
        assert 30 < client.unsent < 50
    assert sorted((event["key"], event["loss"]) for event in unsent) == [("k", loss) for loss in range(50)]
    assert client.unsent == 50


@pytest.mark.parametrize("settings", [{"brokers": "nowhere"}, {"broker": "a:1"}, {"sasl_mechanism": "PLAIN"}])
def test_bad_settings_are_refused_at_once(settings):
    with pytest.raises(BadSettings):
        Client(**settings)
