"""Each of kafka-python's defects that the adapter guards against, provoked on a real broker."""

import gc
import threading
import time
import weakref
from unittest.mock import patch

import pytest
from kafka.coordinator.base import BaseCoordinator

from regretd.errors import Interrupted, RegretdError
from regretd.streaming.kafka import framing
from regretd.streaming.kafka.writer import Writer
from regretd.streaming.settings import Connection, Topics
from regretd.streaming.stream import Stream
from tests.support.audit import Feed
from tests.support.logs import (
    INPUT,
    OUTPUT,
    REROUTED,
    STATE,
    assignments,
    claim_and_commit,
    kafka_logs,
    persist,
    step_until,
    values_until,
    worker_on,
    write,
)
from tests.support.pipeline import eventually
from tests.support.proxy import Api


@pytest.fixture
def open_log(proxied):
    with kafka_logs(proxied) as opener:
        yield opener


def client_threads():
    return sum(thread.name.endswith("unheard") for thread in threading.enumerate())


@pytest.mark.parametrize("step", [Api.PRODUCE, Api.OFFSET_COMMIT, Api.END_TRANSACTION], ids=lambda api: api.name)
def test_an_unanswered_step_fails_in_time_and_leaves_no_thread_behind(open_log, proxy, step):
    log = open_log("unheard", transaction_timeout_ms=1000)
    [assigned] = assignments(log)
    without_producer = client_threads()
    persist(log.fence)
    assert client_threads() > without_producer
    proxy.swallowed.add(("unheard", step))

    def attempt():
        with pytest.raises(Interrupted):
            log.send([write(STATE, b"lost")])
            claim_and_commit(log, {INPUT: 0}, assigned.token)
        return proxy.requests["unheard", step]

    eventually(attempt)
    eventually(lambda: client_threads() == without_producer)

    # Where the records never arrived, this also reads a marker that has none before it.
    proxy.reset()
    end = persist(lambda: (log.send([write(STATE, b"kept")]), claim_and_commit(log, {INPUT: 0}, assigned.token)))[0][
        STATE
    ]
    log.read_from(STATE, 0)
    assert set(values_until(log, STATE, end)) == {b"kept"}


def test_an_aborted_transactions_offsets_stay_out_of_the_next(open_log):
    log = open_log()
    [assigned] = assignments(log)
    log.send([write(STATE, b"a")])
    with pytest.raises(Interrupted):
        claim_and_commit(log, {REROUTED: 5}, assigned.token._replace(member_id="stranger"))
    log.send([write(STATE, b"b")])
    claim_and_commit(log, {INPUT: 1}, assigned.token)
    assert eventually(lambda: log.survey([0]).group_offsets) == {INPUT: 1}


def test_a_marker_that_compaction_emptied_is_passed(proxied, open_log, monkeypatch):
    eager = {"segment_ms": 100, "delete_retention_ms": 0, "min_cleanable_dirty_ratio": 0}
    proxied.create_topic("state", 1, cleanup_policy="compact", **eager)
    log, scan, emptied = open_log(), framing.scan, []
    [assigned] = assignments(log)

    def watched_scan(data, batches):
        scan(data, batches)
        emptied.extend(
            batches[(batches[:, framing.ATTRIBUTES] & framing.CONTROL > 0) & (batches[:, framing.COUNT] == 0)]
        )

    def overwrite_and_read():
        proxied.send([(b"key", b"later")], "state", enable_idempotence=False)
        log.read_from(STATE, 0)
        assert values_until(log, STATE, log.survey([0]).ends[STATE])[-1] == b"later"
        return emptied

    monkeypatch.setattr(framing, "scan", watched_scan)
    log.send([write(STATE, b"aborted")])
    with pytest.raises(Interrupted):
        claim_and_commit(log, {INPUT: 0}, assigned.token._replace(member_id="stranger"))
    log.fence()
    eventually(overwrite_and_read)


def test_a_join_that_finishes_between_two_polls_counts(open_log):
    log = open_log(session_timeout_ms=60_000)
    assert eventually(lambda: time.sleep(0.3) or log.poll(0, ())).token.generation_id == 1


def test_heartbeats_that_an_error_ended_start_again(open_log, proxy):
    log = open_log("faint")
    assignments(log)
    with patch.object(BaseCoordinator, "_send_heartbeat_request", side_effect=KeyError), pytest.raises(Interrupted):
        eventually(lambda: log.poll(0.05, ()) is None)
    beats = proxy.requests["faint", Api.HEARTBEAT]
    assignments(log)
    eventually(lambda: proxy.requests["faint", Api.HEARTBEAT] > beats)


def test_an_empty_poll_keeps_nothing_of_its_callers_alive(open_log):
    log = open_log()
    assignments(log)
    log.read_from(INPUT, 0)

    def poll_holding(batch):
        for _ in range(20):
            log.poll(0.01, ())
        return weakref.ref(batch)

    gc.disable()
    try:
        left = poll_holding(set())
        assert left() is None
    finally:
        gc.enable()


def test_an_empty_assignment_is_no_fault(proxied, open_log):
    feed, workers = Feed(proxied, partitions=1), [worker_on(open_log()), worker_on(open_log())]
    feed.send()
    step_until(lambda: all(worker.ready for worker in workers) and feed.answered() == feed.sent, *workers)
    step_until(lambda: sorted(len(worker.partitions) for worker in workers) == [0, 1], *workers)
    assert feed.check()


def test_a_static_member_that_is_replaced_stops(pipeline):
    feed = Feed(pipeline)
    old = pipeline.start("--instance-id", "same")
    feed.drain()
    pipeline.start("--instance-id", "same")
    assert old.wait_for_exit() == 1
    assert "another worker has this --instance-id" in old.log
    assert feed.audit()


def test_a_batch_that_the_broker_finds_too_large_fails_with_its_cause(pipeline):
    pipeline.create_topic("decisions", 1, max_message_bytes=1000)
    writer = Writer(Connection(brokers=pipeline.brokers), Topics(name=pipeline.name), [Stream.OUTPUT], 60_000, "large")
    with pytest.raises(RegretdError, match=r"max\.message\.bytes"):
        writer.send([write(OUTPUT, *[b"x" * 100] * 20)])
    writer.close()


def test_closing_does_not_wait_out_a_rebalance(proxied, proxy):
    with kafka_logs(proxied) as open_log:
        log = open_log("leaver", transaction_timeout_ms=600_000)  # The join would wait longer than a test may.
        assignments(log)
        trap = proxy.trap("leaver", Api.JOIN_GROUP)
        joiner = open_log()
        eventually(lambda: joiner.poll(0, ()) or log.poll(0.05, ()) or trap.sprung.is_set())
    assert not trap.finished.is_set()
    trap.release(deliver=False)
