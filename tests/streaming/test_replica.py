import numpy as np
import pytest

from regretd.contract import state
from regretd.contract.settings import LearnerSettings, Limits
from regretd.engine.column import Column
from regretd.engine.engine import Engine
from regretd.errors import BadEvent
from regretd.streaming.log import Fetched, Records
from regretd.streaming.replica import Replica
from regretd.streaming.stream import Stream
from tests.support.playing import process
from tests.support.stored import seal, sealed_changes, unseal

CHECKPOINT = state.Checkpoint(
    group="g", input_id="i", input_offset=1, rerouted_id="r", rerouted_offset=0, homes=1, records=2
)


@pytest.fixture
def written():
    """A learner, its remembered decision and a checkpoint, as a worker writes them."""
    engine = Engine(LearnerSettings(), Limits())
    list(process(engine, [b"k"], [{"ask": ["a", "b"], "id": "r"}]))
    return sealed_changes(engine.table) | {state.CHECKPOINT_KEY: seal(state.CHECKPOINT_KEY, CHECKPOINT.encode())}


def read(*runs, unreadable=None):
    replica = Replica(0)
    for run in runs:
        offsets = replica.offset + np.arange(len(run))
        records = Records(offsets, offsets, Column.of(list(run)), Column.of(list(run.values())))
        replica.take(Fetched((Stream.STATE, 0), replica.offset, replica.offset + len(run), records, unreadable))
    return replica


def test_records_become_learners_requests_and_a_checkpoint(written):
    replica = read(written)
    assert (replica.table.columns()[0].tolist(), list(dict(replica.table.members(b"k")))) == ([b"k"], [b"r"])
    assert (replica.checkpoint, replica.offset, replica.damaged) == (CHECKPOINT, 3, {})


def test_tombstones_delete(written):
    replica = read(written, dict.fromkeys(written))
    assert (len(replica.table), replica.checkpoint) == (0, None)


def test_only_a_checkpoint_ends_a_transaction(written):
    assert read(written).at_commit
    assert read(written, {}).at_commit
    assert not read(written, {b"k": written[b"k"]}).at_commit


def test_any_changed_or_missing_byte_is_damage_and_hides_the_older_record(written):
    sealed = written[b"k"]
    for at in range(len(sealed)):
        for bad in (sealed[:at], sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :]):
            replica = read(written, {b"k": bad})
            assert (list(replica.damaged), replica.table.get(b"k")) == ([b"k"], None)


def test_a_record_under_another_key_is_damage(written):
    assert list(read({b"other": written[b"k"]}).damaged) == [b"other"]


@pytest.mark.parametrize("deleted", [False, True])
def test_a_later_record_mends_damage(written, deleted):
    assert not read({b"k": b"rubbish"}, {b"k": None if deleted else written[b"k"]}).damaged


def test_a_newer_format_is_told_from_damage():
    replica = read({b"k": seal(b"k", state.HEADER.pack(state.FORMAT + 1))})
    assert isinstance(replica.damaged[b"k"], state.NewerFormat)


def test_a_full_check_finds_what_a_checksum_cannot(written):
    learner = unseal(b"k", written[b"k"])
    forged = {b"cut": learner[:-9], b"half": learner[:60], b"k\xffshort request": learner[:9]}
    replica = read(written, {key: seal(key, value) for key, value in forged.items()})
    replica.check_learners()
    assert replica.damaged.keys() == forged.keys()


def test_an_unreadable_batch_is_a_refusal():
    with pytest.raises(state.Damaged, match="--start-over"):
        read({}, unreadable=BadEvent("malformed", "the batch is torn"))
