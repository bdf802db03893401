"""Real workers against `regretd replay`, with confluent-kafka on both sides."""

import json
import signal
import subprocess
from collections import defaultdict
from itertools import islice

import pytest

from regretd.contract.events import ACTIONS
from tests.support.audit import Feed, audit
from tests.support.pipeline import REGRETD, eventually
from tests.support.traffic import Traffic

QUICK = ("--session-timeout-ms", 2000, "--transaction-timeout-ms", 4000)


@pytest.fixture(scope="module")
def events():
    """Each names its key, so that a file can hold it too."""
    plain = ((key, value) for _, key, value in Traffic(seed=1, astray=0) if value and b'"key"' not in value)
    return [(key, b'{"key":"%b",%b' % (key, value[1:])) for key, value in islice(plain, 6000)]


@pytest.fixture(scope="module")
def replayed(events):
    lines = b"\n".join(value for _, value in events)
    output = subprocess.run([*REGRETD, "replay", "-"], input=lines, capture_output=True, timeout=120).stdout
    decisions = [json.loads(line) for line in output.splitlines()]
    assert {decision["event"] for decision in decisions} == set(ACTIONS) - {"restore"}
    return decisions


def by_key(decisions):
    found = defaultdict(list)
    for decision in decisions:
        found[decision["key"]].append({name: decision[name] for name in decision.keys() - {"partition", "offset"}})
    return found


def wait_for_answers(pipeline, count):
    eventually(lambda: len(pipeline.messages("decisions", 0)) + len(pipeline.messages("rejected", 0)) >= count)


def assert_as_replayed(pipeline, events, replayed):
    wait_for_answers(pipeline, len(events))
    assert by_key(pipeline.decisions(0)) == by_key(replayed)
    assert audit(pipeline).total() == len(events)


@pytest.mark.parametrize(("partitioner", "rerouted"), [("murmur2_random", False), ("consistent", True)])
def test_decisions_equal_replays_whatever_the_partitioner(pipeline, events, replayed, partitioner, rerouted):
    worker = pipeline.start()
    pipeline.send(events, partitioner=partitioner)
    assert_as_replayed(pipeline, events, replayed)
    assert (worker.metrics()["rerouted_events_total",] > 0) == rerouted
    assert worker.log.count("partitioner=murmur2_random") == rerouted


def test_a_kill_between_requests_and_their_feedback(pipeline, events, replayed):
    first = pipeline.start(*QUICK)
    pipeline.send(events[:2000])
    wait_for_answers(pipeline, 2000)
    eventually(lambda: first.metrics()["pending_decisions",])
    pipeline.send(events[2000:4000])
    first.kill()
    pipeline.send(events[4000:])
    pipeline.launch(*QUICK)
    assert_as_replayed(pipeline, events, replayed)


def test_a_second_worker_joins_and_each_stops_cleanly(pipeline, events, replayed):
    first = pipeline.start()
    second = pipeline.launch()
    pipeline.send(events[:2000])
    eventually(lambda: [each.metrics().get(("partitions", "running")) for each in (first, second)] == [3, 3])
    pipeline.send(events[2000:4000])
    wait_for_answers(pipeline, 4000)
    pipeline.send(events[4000:])
    assert first.stop(signal.SIGTERM) == 0
    assert_as_replayed(pipeline, events, replayed)
    assert second.stop(signal.SIGINT) == 0

    for worker in (first, second):
        assert "Stopped, after" in worker.log.splitlines()[-1]
        assert "Traceback" not in worker.log
    [group] = pipeline.admin.describe_consumer_groups([pipeline.name]).values()
    assert not group.result().members


def test_one_key_has_one_learner_however_its_records_are_placed(pipeline):
    feed = Feed(pipeline, keys=12, astray=0.6)
    pipeline.start()
    feed.send(5000)
    assert feed.audit()["unknown_id"] > 0
