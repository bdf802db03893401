"""Where Kafka's own rules could break the guarantee."""

import signal
import threading
import time

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions

from regretd.errors import Interrupted
from regretd.streaming.log import Assigned
from tests.support.audit import Feed
from tests.support.logs import (
    INPUT,
    OUTPUT,
    STATE,
    assignments,
    claim_and_commit,
    kafka_logs,
    step_until,
    worker_on,
    write,
)
from tests.support.pipeline import eventually
from tests.support.proxy import Api


def open_transaction(pipeline, suffix, key, value):
    producer = pipeline.producer(transactional_id=f"{pipeline.name}-other", transaction_timeout_ms=300_000)
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(pipeline.topic(suffix), value, key, 0)
    assert producer.flush(60) == 0
    return producer


def test_a_restore_waits_for_state_beyond_an_open_transaction_and_says_so(pipeline, caplog):
    feed, skipped_s = Feed(pipeline, partitions=1), 0
    with kafka_logs(pipeline) as open_log:
        first = worker_on(open_log())
        step_until(lambda: first.ready, first)
        other = open_transaction(pipeline, "state", b"key-0", b"never committed")
        feed.send()
        step_until(lambda: feed.answered() == feed.sent, first)

    with kafka_logs(pipeline) as open_log:
        second = worker_on(open_log(), clock=lambda: time.time() + skipped_s)
        step_until(lambda: second.partitions and second.partitions[0].replica.offset, second)
        skipped_s = 60
        step_until(lambda: "held up by an open transaction" in caplog.text, second)
        assert not second.ready

        other.abort_transaction(60)
        feed.send()
        step_until(lambda: feed.answered() == feed.sent, second)
    assert feed.check()


@pytest.mark.parametrize("step", [Api.OFFSET_COMMIT, Api.END_TRANSACTION], ids=["fenced", "committed late"])
def test_a_zombie_wakes_in_mid_commit(proxied, proxy, step):
    """Its transaction outlives its session, so only the group can fence it, and its heir must wait for the outcome."""
    feed, flags = Feed(proxied), ("--session-timeout-ms", 2000, "--transaction-timeout-ms", 120_000)
    zombie = proxied.start(*flags, "--client-property", "client_id=zombie")
    feed.drain()
    trap, sent = proxy.trap("zombie", step), proxy.requests["zombie", Api.PRODUCE]
    feed.send()
    trap.wait()
    eventually(lambda: proxy.requests["zombie", Api.PRODUCE] > sent)
    zombie.process.send_signal(signal.SIGSTOP)
    heir = proxied.launch(*flags)
    eventually(lambda: heir.metrics().get(("restore_remaining_records",)) and "[0, 1, 2]" in heir.log)
    assert heir.get("/readyz")[0] == 503

    trap.release()
    zombie.process.send_signal(signal.SIGCONT)
    feed.drain()
    assert step is Api.END_TRANSACTION or eventually(lambda: zombie.metrics()["transactions_total", "aborted"])
    assert heir.stop() == 0  # The zombie gets back partitions that have moved on, and must not use its old positions.
    assert feed.audit()


def test_an_heir_waits_for_a_zombie_whose_offsets_were_granted_before_its_records_came(proxied, proxy):
    feed = Feed(proxied, partitions=1)
    flags = ("--session-timeout-ms", 2000, "--transaction-timeout-ms", 120_000)
    zombie = proxied.start(*flags, "--client-property", "client_id=zombie")
    feed.drain()
    trap, claims = proxy.trap("zombie", Api.PRODUCE), proxy.requests["zombie", Api.OFFSET_COMMIT]
    feed.send()
    trap.wait()
    eventually(lambda: proxy.requests["zombie", Api.OFFSET_COMMIT] > claims)
    zombie.process.send_signal(signal.SIGSTOP)
    heir = proxied.launch(*flags, "--client-property", "client_id=heir")
    eventually(lambda: proxy.requests["heir", Api.OFFSET_FETCH] > 3)
    assert heir.get("/readyz")[0] == 503

    trap.release()
    zombie.process.send_signal(signal.SIGCONT)
    assert feed.audit()


def test_a_restore_survives_a_rebalance_and_goes_on_from_where_it_was(pipeline, monkeypatch):
    feed = Feed(pipeline, partitions=1)
    with kafka_logs(pipeline) as open_log:
        first = worker_on(open_log())
        for _ in range(8):
            feed.send(100)
            step_until(lambda: first.totals.events.total() + first.totals.rejections.total() == feed.sent, first)

    with kafka_logs(pipeline) as open_log:
        log, seeks = open_log("slow", "max_partition_fetch_bytes=1"), []
        read_from = log.read_from
        monkeypatch.setattr(log, "read_from", lambda *seek: seeks.append(seek) or read_from(*seek))
        second = worker_on(log)
        step_until(lambda: second.partitions and second.partitions[0].replica.offset, second)
        assert not second.ready

        def stall_until_reassigned(wait_s, _):
            if isinstance(polled := poll(wait_s, [STATE]), Assigned):
                monkeypatch.setattr(log, "poll", poll)
            return polled

        joiner, poll = open_log(), log.poll
        monkeypatch.setattr(log, "poll", stall_until_reassigned)
        feed.send()
        step_until(lambda: joiner.poll(0, ()) is not None and feed.answered() == feed.sent, second)
    offsets = [offset for place, offset in seeks if place == STATE]
    assert offsets == sorted(offsets)
    assert offsets[0] == 0 < offsets[-1]
    assert feed.check()


def test_aborted_input_is_skipped_and_markers_leave_no_lag(pipeline):
    feed = Feed(pipeline, partitions=1)
    worker = pipeline.start()
    open_transaction(pipeline, "losses", b"aborted", b'{"losses": [1]}').abort_transaction(60)
    open_transaction(pipeline, "losses", b"committed", b'{"losses": [1]}').commit_transaction(60)
    feed.sent += 1

    def group_offset():
        [found] = pipeline.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(pipeline.name)]).values()
        return {each.topic: each.offset for each in found.result().topic_partitions}.get(pipeline.topic("losses"))

    eventually(lambda: group_offset() == 4 and worker.metrics().get(("lag_records", "0")) == 0)
    assert feed.audit()


def test_a_late_copy_of_a_commit_cannot_end_the_next_transaction(proxied, proxy):
    with kafka_logs(proxied) as open_log:
        log = open_log("late", transaction_timeout_ms=60_000)
        [assigned] = assignments(log)
        log.send([write(OUTPUT, b"whole")])
        trap = proxy.trap("late", Api.END_TRANSACTION, cut=True)
        claim_and_commit(log, {INPUT: 0}, assigned.token)
        log.send([write(OUTPUT, b"half")])
        trap.release()
        assert trap.finished.wait(90)

        with pytest.raises(Interrupted):
            claim_and_commit(log, {INPUT: 0}, assigned.token._replace(member_id="stranger"))
        log.send([write(OUTPUT, b"last")])
        claim_and_commit(log, {INPUT: 0}, assigned.token)
    eventually(lambda: b"last" in (message.value() for message in proxied.messages("decisions", 0)))
    assert [message.value() for message in proxied.messages("decisions", 0)] == [b"whole", b"last"]


def test_deciding_for_longer_than_a_transaction_may_last_still_commits(pipeline):
    with kafka_logs(pipeline) as open_log:
        log = open_log(transaction_timeout_ms=3000)
        [assigned] = assignments(log)
        log.begin([STATE, OUTPUT])
        eventually(lambda: log.survey([0]).ends[STATE])  # The marker of the broker's abort
        log.send([write(OUTPUT, b"slow")])
        claim_and_commit(log, {INPUT: 0}, assigned.token)
    assert [message.value() for message in pipeline.messages("decisions", 1)] == [b"slow"]


def test_a_worker_that_dies_while_it_decides_holds_up_no_heir(pipeline):
    feed = Feed(pipeline, partitions=1)
    with kafka_logs(pipeline) as open_log:
        open_log(transaction_timeout_ms=600_000).begin([STATE, OUTPUT])
    pipeline.start()
    assert feed.audit()


@pytest.mark.parametrize("commits", [0, 1], ids=["first producer", "second producer"])
def test_a_static_member_settles_what_its_last_life_left_open(pipeline, commits):
    with kafka_logs(pipeline) as open_log:
        log = open_log(instance_id="one", transaction_timeout_ms=600_000)
        [assigned] = assignments(log)
        for _ in range(commits):
            log.send([write(STATE, b"committed")])
            claim_and_commit(log, {INPUT: 0}, assigned.token)
        log.send([write(OUTPUT, b"open")])
        open_log(instance_id="one").fence()
        pipeline.send([(b"key", b"later")], "decisions")
        assert [message.value() for message in pipeline.messages("decisions", 1)] == [b"later"]


@pytest.mark.parametrize("step", [Api.ADD_PARTITIONS, Api.ADD_OFFSETS, Api.PRODUCE, Api.OFFSET_COMMIT])
@pytest.mark.parametrize("first_copy", ["lost", "early", "late"])
def test_a_request_whose_connection_is_cut_takes_effect_once(proxied, proxy, step, first_copy):
    values = [b"%d" % number for number in range(8)]
    with kafka_logs(proxied) as open_log:
        log = open_log("cut", transaction_timeout_ms=60_000)
        [assigned] = assignments(log)
        log.fence()
        trap = proxy.trap("cut", step, cut=True)
        if first_copy != "late":
            threading.Thread(target=lambda: (trap.wait(), trap.release(deliver=first_copy == "early"))).start()
        log.begin([OUTPUT])
        assert log.send([write(OUTPUT, value) for value in values]) == {OUTPUT: len(values)}
        claim_and_commit(log, {INPUT: 0}, assigned.token)
        if first_copy == "late":
            trap.release()
        assert trap.finished.wait(90)
        for value in (b"next", b"last"):
            try:
                log.send([write(OUTPUT, value)])
            except Interrupted:  # A leader that has checked a late batch awaits its sequence, and refuses higher ones.
                assert (step, first_copy) == (Api.PRODUCE, "late")
                log.send([write(OUTPUT, value)])
            claim_and_commit(log, {INPUT: 0}, assigned.token)
    assert [message.value() for message in proxied.messages("decisions", 10)] == [*values, b"next", b"last"]
