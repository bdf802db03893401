"""The worker's loop, one situation at a time, on the in-memory log."""

from itertools import count

import pytest

from regretd.engine import reshaping
from regretd.errors import Failing, Interrupted, Refusal
from regretd.streaming.stream import Stream
from tests.support.logs import INPUT, OUTPUT, REROUTED, STATE, worker_on
from tests.support.memory_log import TOMBSTONES_KEPT_S, MemoryKafka, MemoryLog

ROUND = b'{"losses": [0, 1]}'


@pytest.fixture
def kafka():
    return MemoryKafka(partitions=1)


def settle(*workers):
    for _ in range(10):
        for worker in workers:
            worker.step()


def started(kafka, log=None):
    worker = worker_on(log or MemoryLog(kafka), clock=lambda: kafka.now_s)
    settle(worker)
    assert worker.ready
    return worker


def test_a_learner_is_written_once_in_a_transaction(kafka):
    worker = started(kafka)
    for _ in range(100):
        kafka.append(INPUT, b"k", ROUND)
    settle(worker)
    assert len(kafka.read(OUTPUT)[0]) == 100
    assert [key for _, key, _ in kafka.read(STATE)[0]].count(b"k") == 1


def test_an_idle_worker_commits_nothing(kafka):
    worker = started(kafka)
    committed = worker.totals.committed
    kafka.now_s += 100
    settle(worker)
    assert (worker.totals.committed, worker.progressed_at_s) == (committed, kafka.now_s)


def test_the_input_offset_is_committed_even_if_unchanged_since_it_fences(kafka):
    worker = started(kafka)
    kafka.group_offsets.clear()
    kafka.append(REROUTED, b"k", bytes(24) + ROUND)
    settle(worker)
    assert kafka.group_offsets == {INPUT: 0, REROUTED: 1}


@pytest.mark.parametrize("step", ["send", "offsets", "commit", "answer"])
def test_a_failure_at_any_step_of_a_commit_leaves_one_decision(kafka, step):
    failures = []

    def meanwhile(now):
        kafka.mark_ended()
        if now in failures:
            raise Interrupted(failures.pop())

    worker = started(kafka, MemoryLog(kafka, meanwhile))
    failures.append(step)
    kafka.append(INPUT, b"k", ROUND)
    settle(worker)
    assert (len(kafka.read(OUTPUT)[0]), worker.totals.aborted) == (1, 1)


def test_while_it_joins_it_is_not_ready_and_commits_nothing(kafka, monkeypatch):
    """Kafka would take a static member's old token for an impostor's."""
    monkeypatch.setattr("regretd.engine.decoding._EVENTS_AT_ONCE", 1)
    worker = worker_on(MemoryLog(kafka), clock=count().__next__)
    for _ in range(100):
        kafka.append(INPUT, b"k", ROUND)
    settle(worker)
    assert worker.partitions[0].busy
    kafka.rebalance()
    worker.step()
    assert (worker.ready, worker.totals.aborted) == (False, 0)
    settle(worker)
    assert worker.ready


def test_waiting_events_that_no_fetch_brings_are_not_taken_for_idleness(kafka, caplog, monkeypatch):
    log = MemoryLog(kafka)
    worker = started(kafka, log)
    monkeypatch.setattr(log, "poll", lambda *_: [])
    kafka.append(INPUT, b"k", ROUND)
    progressed_at_s, kafka.now_s = worker.progressed_at_s, kafka.now_s + 100
    settle(worker)
    assert (worker.lag, worker.progressed_at_s) == ({0: 1}, progressed_at_s)
    assert "The input is held up" in caplog.text


def test_commits_that_keep_failing_are_no_progress(kafka, monkeypatch):
    worker = started(kafka)
    monkeypatch.setattr(kafka, "is_current", lambda *_: False)
    kafka.append(INPUT, b"k", ROUND)
    progressed_at_s, kafka.now_s = worker.progressed_at_s, kafka.now_s + 100
    settle(worker)
    kafka.rebalance()
    settle(worker)
    assert worker.totals.aborted > 2
    assert worker.progressed_at_s == progressed_at_s


def test_a_learner_deleted_during_a_long_absence_stays_deleted(kafka):
    absent_log, other_log = MemoryLog(kafka), MemoryLog(kafka)
    kafka.append(INPUT, b"k", ROUND)
    absent = started(kafka, absent_log)
    kafka.rebalance(without=absent_log)
    kafka.append(INPUT, b"k", b'{"delete": true}')
    started(kafka, other_log)
    other_log.close()
    kafka.now_s += 2 * TOMBSTONES_KEPT_S
    kafka.compact(STATE)

    settle(absent)
    assert absent.ready
    assert not absent.partitions[0].replica.table


def test_a_learner_that_no_commit_counted_is_refused(kafka):
    kafka.append(INPUT, b"k", ROUND)
    log = MemoryLog(kafka)
    started(kafka, log)
    [learner] = [record[1:] for record in kafka.read(STATE)[0] if record[1] == b"k"]
    kafka.append(INPUT, b"k", b'{"delete": true}')
    log.close()
    log = MemoryLog(kafka)
    started(kafka, log)
    log.close()
    kafka.append(STATE, *learner)
    with pytest.raises(Refusal, match="holds 1 records, where 0 were committed"):
        started(kafka)


def test_a_partition_with_a_long_backlog_starves_no_other(monkeypatch):
    monkeypatch.setattr("regretd.engine.decoding._EVENTS_AT_ONCE", 1)
    kafka = MemoryKafka(partitions=2)
    for partition, events in enumerate((500, 1)):
        for _ in range(events):
            kafka.append((Stream.INPUT, partition), None, b"bad")
    settle(worker_on(MemoryLog(kafka), clock=count().__next__))
    assert kafka.group_offsets[Stream.INPUT, 1] == 1
    assert kafka.group_offsets[INPUT] < 500


@pytest.fixture
def broken_creation(monkeypatch):
    """Makes the creation of each learner whose key starts with "bad" raise the errors in this list."""
    errors, create = [KeyError], reshaping.Founder.create

    def broken(founder, case):
        if case.key.startswith(b"bad"):
            raise errors[0]
        create(founder, case)

    monkeypatch.setattr(reshaping.Founder, "create", broken)
    return errors


def test_errors_on_one_key_are_rejected_and_counted(kafka, broken_creation):
    worker = started(kafka)
    for key in [b"bad", b"good"] * 50:
        kafka.append(INPUT, key, ROUND)
    settle(worker)
    assert (worker.totals.rejections, worker.totals.events) == ({"internal": 50}, {"losses": 50})


@pytest.mark.parametrize(("error", "stop"), [(KeyError, Failing), (MemoryError, MemoryError)])
def test_errors_across_keys_stop_the_worker_and_lose_nothing(kafka, broken_creation, error, stop):
    broken_creation[0], worker = error, started(kafka)
    for number in range(50):
        kafka.append(INPUT, b"bad%d" % number, ROUND)
    with pytest.raises(stop):
        settle(worker)
    assert (kafka.read(OUTPUT)[0], kafka.read((Stream.REJECTED, 0))[0]) == ([], [])


def test_a_trickle_of_errors_stops_the_worker_unless_they_are_far_apart(kafka, broken_creation):
    def trickle(pause_s):
        for number in range(30):
            kafka.now_s += pause_s
            kafka.append(INPUT, b"bad%d" % number, ROUND)
            settle(worker)

    worker = started(kafka)
    trickle(100)
    with pytest.raises(Failing, match="11 events"):
        trickle(1)
