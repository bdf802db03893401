"""Each thing that would lose or repeat events stops the worker, and `regretd reset` resolves it."""

import json
import threading
from contextlib import closing
from functools import partial

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import ConfigResource, NewPartitions

from regretd.contract import state
from regretd.errors import Refusal, RegretdError
from regretd.streaming.kafka import admin, internals
from regretd.streaming.kafka.reader import Reader
from regretd.streaming.kafka.reset import Reset
from regretd.streaming.settings import Connection, Topics
from tests.support.inline import QuickPipeline, command, failure, step_until, stepped_worker, work
from tests.support.pipeline import eventually
from tests.support.stored import seal, unseal

ROUND = {"losses": [0, 1]}


@pytest.fixture
def pipeline(broker, tmp_path):
    with QuickPipeline(broker.address, tmp_path) as fresh:
        yield fresh


@pytest.fixture
def used(pipeline):
    """One partition, on which the learners a and b have had a round each."""
    pipeline.create_topic("losses", 1)
    pipeline.send([("a", ROUND), ("b", ROUND)])
    work(pipeline, 2)
    return pipeline


def rounds(pipeline):
    return {row["key"]: row["rounds"] for row in map(json.loads, command(pipeline, "inspect", "--json").splitlines())}


def delete_topic(pipeline, suffix):
    pipeline.admin.delete_topics([pipeline.topic(suffix)])[pipeline.topic(suffix)].result()
    eventually(lambda: pipeline.topic(suffix) not in pipeline.admin.list_topics(timeout=30).topics)


def delete_input_before(pipeline, offset):
    [deleted] = pipeline.admin.delete_records([TopicPartition(pipeline.topic("losses"), 0, offset)]).values()
    deleted.result()


def setting(pipeline, suffix, name):
    [found] = pipeline.admin.describe_configs([ConfigResource("topic", pipeline.topic(suffix))]).values()
    return found.result()[name].value


def resolve(pipeline, cause, mend, **flags):
    """The worker refuses, and so it stays until a reset is confirmed."""
    message = str(failure(pipeline, **flags))
    assert cause in message
    assert f"`regretd reset --name {pipeline.name}`" in message
    arguments = [part for name, value in flags.items() for part in ("--" + name.replace("_", "-"), value)]
    plan = command(pipeline, "reset", *arguments, input="y\n")  # A pipe confirms nothing.
    assert cause in plan
    assert f"Would {mend}" in plan
    assert plan.endswith("Nothing was changed. Add --yes to go ahead.\n")
    assert command(pipeline, "reset", *arguments, "--yes") == plan.rpartition("Nothing was changed")[0] + "Done.\n"
    eventually(lambda: command(pipeline, "reset", *arguments) == "Nothing needs resetting.\n")


def test_input_lost_to_retention(used):
    used.send([("a", ROUND)] * 3)
    delete_input_before(used, 4)
    worker = used.launch()
    assert worker.wait_for_exit() == 1
    assert "Traceback" not in worker.log
    assert "ERROR partition 0: offsets 2 to 3 of the input topic were deleted" in worker.log.splitlines()[-1]

    resolve(used, "offsets 2 to 3 of the input topic were deleted before they were read", "skip them")
    work(used, 1)
    assert rounds(used) == {"a": 2, "b": 1}


def test_retention_that_overtakes_a_running_worker(used):
    with stepped_worker(used, client_property=("max_partition_fetch_bytes=1",)) as worker:
        step_until(worker, lambda: worker.ready)
        for _ in range(3):  # A fetch that is under way may still get the first.
            used.send([("a", ROUND)])
        delete_input_before(used, 5)
        with pytest.raises(Refusal, match="to 4 of the input topic were deleted before they were read"):
            step_until(worker, lambda: False)


@pytest.mark.parametrize("flag", ["session_timeout_ms", "transaction_timeout_ms"])
def test_a_time_out_that_the_brokers_will_never_allow(used, flag):
    assert f"set --{flag.replace('_', '-')} within" in str(failure(used, **{flag: 10**8}))


def test_a_recreated_input_is_read_from_its_start_by_the_same_learners(used):
    delete_topic(used, "losses")
    used.create_topic("losses", 1)
    used.send([("a", ROUND)] * 3)
    resolve(used, "the input topic was deleted and created again", "read the new one from its start")
    work(used, 3)
    assert rounds(used) == {"a": 4, "b": 1}


@pytest.mark.parametrize("by_id", [True, False], ids=["unnoticed", "on a broker that knows topics only by name"])
def test_an_input_recreated_under_a_running_worker_loses_and_repeats_nothing(used, by_id, monkeypatch):
    if not by_id:
        monkeypatch.setattr(Reader, "keep_to", lambda *_: None)
    with stepped_worker(used, client_property=(f"metadata_max_age_ms={10**6 if by_id else 100}",)) as worker:
        step_until(worker, lambda: worker.ready)
        heard_id = partial(internals.topic_id, worker._log._reader.consumer, used.topic("losses"))
        old_id = heard_id()
        delete_topic(used, "losses")
        used.create_topic("losses", 1)
        used.send([("a", ROUND)] * 5)  # Past the worker's offset, so its next fetch succeeds.
        eventually(lambda: by_id or heard_id() != old_id)
        with pytest.raises(Refusal, match=r"deleted and created again.*regretd reset"):
            step_until(worker, lambda: False)
    command(used, "reset", "--yes")
    work(used, 5)
    assert rounds(used) == {"a": 6, "b": 1}


def test_a_topic_deleted_under_a_running_worker(used, monkeypatch):
    with stepped_worker(used) as worker:
        step_until(worker, lambda: worker.ready)
        monkeypatch.setattr(admin, "_SPREAD_TO_BROKERS_S", 0)
        monkeypatch.setattr("regretd.streaming.worker._TEND_EVERY_S", 0)
        delete_topic(used, "state")
        with pytest.raises(Refusal, match=f"{used.topic('state')} was deleted.*regretd reset"):
            step_until(worker, lambda: False)


def test_offsets_without_state(used):
    delete_topic(used, "state")
    used.send([("a", ROUND)])
    resolve(used, "the group has read the input topic to offset 2, but the state is gone", "go on from there")
    assert work(used, 1).events.total() == 1
    assert rounds(used) == {"a": 1}


def test_decisions_without_state_or_offsets(used):
    delete_topic(used, "state")
    used.admin.delete_consumer_groups([used.name])[used.name].result()
    resolve(used, "there are decisions already, but the state and the group's offsets are gone", "decide on all")
    assert work(used, 2).events.total() == 2


def test_of_two_groups_that_both_find_the_state_empty_only_one_runs(pipeline, tmp_path, monkeypatch):
    pipeline.create_topic("losses", 1)
    pipeline.send([("a", ROUND)])
    shared = {f"{role}_topic": pipeline.topic(suffix) for role, suffix in [("input", "losses"), ("state", "state")]}
    with QuickPipeline(pipeline.brokers, tmp_path) as second, stepped_worker(second, **shared) as late:
        claim = late._log.claim

        def claim_once_the_other_has_run(*arguments):
            monkeypatch.undo()
            work(pipeline, 1)
            claim(*arguments)

        monkeypatch.setattr(late._log, "claim", claim_once_the_other_has_run)
        with pytest.raises(Refusal, match=f"belongs to the group '{pipeline.name}'"):
            step_until(late, lambda: late.totals.committed)
    pipeline.send([("a", ROUND)])
    work(pipeline, 1)
    assert rounds(pipeline) == {"a": 2}


def test_a_learner_that_vanished(used):
    used.send([("a", None)], "state")
    resolve(used, "the state holds 1 records, where 2 were committed", "go on with those that are there")
    assert rounds(used) == {"b": 1}


def test_a_second_group_on_one_state_topic(used, tmp_path):
    shared = {f"{role}_topic": used.topic(suffix) for role, suffix in [("input", "losses"), ("state", "state")]}
    with QuickPipeline(used.brokers, tmp_path) as second:
        resolve(second, f"belongs to the group '{used.name}'", f"hand it to the group {second.name}", **shared)
        used.send([("a", ROUND)])
        assert work(second, 1, **shared).events.total() == 1
    assert rounds(used) == {"a": 2, "b": 1}
    assert f"belongs to the group '{second.name}'" in str(failure(used))


def test_a_second_group_can_do_nothing_to_a_first_that_is_busy(used, tmp_path):
    first, done, sent = used.start(), threading.Event(), []

    def feed():
        producer = used.producer(linger_ms=0, enable_idempotence=True, max_in_flight=5)
        while not done.wait(0.002):
            sent.append(producer.produce(used.topic("losses"), json.dumps(ROUND), "a"))
        producer.flush()

    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        with QuickPipeline(used.brokers, tmp_path) as second:
            refusal = failure(second, state_topic=used.topic("state"), partitions=1)
            assert f"belongs to the group '{used.name}'" in str(refusal)
            for flags in (["--yes"], ["--yes", "--start-over"]):
                with pytest.raises(RegretdError, match=f"the group {used.name} still has workers"):
                    command(second, "reset", "--state-topic", used.topic("state"), *flags)
    finally:
        done.set()
        feeder.join()
    assert used.decisions(2 + len(sent))[-1]["round"] == 2 + len(sent)
    assert first.stop() == 0


@pytest.mark.parametrize(
    ("suffix", "name", "wrong", "right"),
    [
        ("losses", "cleanup.policy", "compact", "delete"),
        ("state", "cleanup.policy", "compact,delete", "compact"),
        ("rerouted", "retention.ms", "604800000", "-1"),
    ],
)
def test_a_topic_that_would_drop_records(pipeline, suffix, name, wrong, right):
    pipeline.create_topic(suffix, 1, **{name: wrong, "segment.ms": 123456})
    resolve(pipeline, f"{pipeline.topic(suffix)} has {name}={wrong}", f"set it to {right}", partitions=1)
    assert (setting(pipeline, suffix, name), setting(pipeline, suffix, "segment.ms")) == (right, "123456")
    work(pipeline, 0)


def test_a_damaged_learner_goes_with_its_remembered_decisions(used):
    used.send([("a", {"ask": True, "id": "r"})])
    work(used, 1)
    used.send([("a", b"rubbish")], "state")
    for reading in ("inspect", "export"):
        with pytest.raises(Refusal, match="'a' cannot be read"):
            command(used, reading)
    resolve(used, "the state record 'a' cannot be read: it is damaged", "delete it")
    work(used, 0)
    assert rounds(used) == {"b": 1}


def test_a_damaged_checkpoint_costs_no_learner_and_repeats_no_event(used):
    used.send([(state.CHECKPOINT_KEY, b"rubbish")], "state")
    resolve(used, "checkpoint' cannot be read", "delete it")
    used.send([("a", ROUND)])
    work(used, 1)
    assert rounds(used) == {"a": 2, "b": 1}


def test_a_learner_that_only_decoding_shows_to_be_damaged(used):
    stored = [message.value() for message in used.messages("state", 3) if message.key() == b"a"][-1]
    used.send([("a", seal(b"a", unseal(b"a", stored).replace(b"{}", b"{]")))], "state")
    used.send([("a", ROUND)])
    assert "The learner 'a' cannot be read" in str(failure(used, 1))
    assert "'a' cannot be read" in command(used, "reset", "--yes")
    work(used, 1)


def test_a_newer_format_is_never_mended_but_one_can_start_over(used):
    used.send([("a", seal(b"a", state.HEADER.pack(state.FORMAT + 1)))], "state")
    assert "upgrade regretd" in str(failure(used))
    with pytest.raises(RegretdError, match="Nothing was changed"):
        command(used, "reset", "--yes")
    assert "Would delete" in command(used, "reset", "--start-over")
    assert "upgrade regretd" in str(failure(used))

    command(used, "reset", "--start-over", "--yes")
    eventually(lambda: used.topic("state") not in used.admin.list_topics(timeout=30).topics)
    work(used, 2)
    assert rounds(used) == {"a": 1, "b": 1}


def test_partitions_added_to_the_rerouted_topic_would_move_keys(used):
    for suffix in ("losses", "rerouted"):
        used.admin.create_partitions([NewPartitions(used.topic(suffix), 2)])[used.topic(suffix)].result()
        eventually(lambda suffix=suffix: used.partition_count(suffix) == 2)
    assert "keys were spread over 1 partitions, but the rerouted topic now has 2" in str(failure(used))


def test_a_plan_that_workers_have_overtaken_is_not_carried_out(used):
    used.send([("a", None)], "state")
    connection = Connection(brokers=used.brokers)
    with closing(admin.Admin(connection, Topics(name=used.name))) as client:
        stale = Reset(client, connection)
        assert stale.plan(lambda *_: None)
        command(used, "reset", "--yes")
        used.send([("b", ROUND)])
        work(used, 1)
        with pytest.raises(RegretdError, match="since it was read"):
            stale.mend()


def test_topics_made_beforehand_with_kafkas_sizes_and_any_partition_counts(pipeline):
    pipeline.create_topic("losses", 5)
    pipeline.create_topic("decisions", 2)
    pipeline.create_topic("rejected", 1)
    pipeline.create_topic("state", 1, cleanup_policy="compact")
    pipeline.create_topic("rerouted", 3, retention_ms=-1)
    sized = [("fits", {"ask": {"experts": 30_000}}), ("too large", {"ask": {"dimension": 400}})]
    pipeline.send([(f"k{n}", ROUND) for n in range(40)] * 2 + sized + [("rubbish", b"\x01" * 900_000)])
    work(pipeline, 83)
    assert rounds(pipeline) == {f"k{n}": 2 for n in range(40)} | {"fits": 0}
    assert len(pipeline.decisions(81)) == 81
    assert {(each["reason"], each["truncated"]) for each in pipeline.rejections(2)} == {
        ("too_large", False),
        ("malformed", True),
    }
    assert "max.message.bytes" in str(failure(pipeline, max_record_bytes=2**21))
