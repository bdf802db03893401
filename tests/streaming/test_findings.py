import pytest

from regretd.contract import state
from regretd.engine.column import Column
from regretd.streaming.findings import Finding, examine, refusal
from regretd.streaming.log import Survey
from regretd.streaming.replica import Replica
from regretd.streaming.stream import Stream

INPUT, REROUTED, STATE = ((stream, 0) for stream in (Stream.INPUT, Stream.REROUTED, Stream.STATE))
STORED = {"group": "g", "input_id": "i", "input_offset": 10, "rerouted_id": "r", "rerouted_offset": 4, "homes": 2}


def replica(learners=1, checkpoint=True, offset=5, damage=None, **changes):
    made = Replica(offset)
    made.table.load(Column.of([b"%d" % number for number in range(learners)]), Column.of([b"learner"] * learners))
    made.checkpoint = state.Checkpoint(**STORED | {"records": 1} | changes) if checkpoint else None
    made.damaged = {b"bad\x1b": damage} if damage else {}
    return made


def survey(start=0, end=20, committed=10, rerouted_start=0):
    starts, ends = {INPUT: start, REROUTED: rerouted_start, STATE: 0}, {INPUT: end, REROUTED: 9, STATE: 5}
    ids = {Stream.INPUT: "i", Stream.REROUTED: "r"}
    return Survey("g", ids, 2, {} if committed is None else {INPUT: committed}, starts, ends)


SOUND = {
    "as it was left": (replica(), survey(), 10),
    "the group's offsets expired": (replica(), survey(committed=None), 10),
    "the group's offsets were moved back": (replica(), survey(committed=3), 10),
    "retention took only what was read": (replica(), survey(start=10, end=10), 10),
    "a first start, on an old topic": (replica(0, checkpoint=False), survey(start=7, committed=None), 7),
    "state written after the survey": (replica(offset=6), survey(end=8, committed=8), 10),
}
FAULTY = {
    "offsets 10 to 12 of the input topic were deleted": (replica(), survey(start=13), 13),
    "offsets 4 to 5 of the rerouted topic were deleted": (replica(), survey(rerouted_start=6), 10),
    "the input topic was deleted and created again": (replica(input_id="old"), survey(committed=None), 0),
    "the rerouted topic was deleted and created again": (replica(rerouted_id="old"), survey(), 10),
    "read to offset 10, but now ends at 8": (replica(), survey(end=8), 8),
    "to offset 10, but the state is gone": (replica(0, checkpoint=False), survey(), 10),
    "to offset 15, but the state reflects it only to 10": (replica(), survey(committed=15), 15),
    "has learners but no checkpoint": (replica(checkpoint=False), survey(start=2, committed=None), 2),
    "belongs to the group 'other'": (replica(group="other"), survey(), 10),
    "holds 0 records, where 1 were committed": (replica(0), survey(), 10),
    r"'bad\x1b' cannot be read: torn": (replica(0, damage=state.Damaged("torn")), survey(), 10),
}


@pytest.mark.parametrize(("stored", "found", "offset"), SOUND.values(), ids=SOUND)
def test_sound_state_goes_on(stored, found, offset):
    checkpoint, findings = examine(0, stored, found)
    assert (checkpoint.input_offset, findings) == (offset, [])


@pytest.mark.parametrize("cause", FAULTY)
def test_each_fault_is_named_and_its_mended_checkpoint_is_sound(cause):
    stored, found, offset = FAULTY[cause]
    checkpoint, [finding] = examine(0, stored, found)
    assert cause in finding.cause
    assert finding.mend in str(refusal([finding], "g"))
    assert checkpoint.input_offset == offset

    mended = replica(len(stored.table), **checkpoint.model_dump())
    found.group_offsets[INPUT] = offset
    assert examine(0, mended, found) == (checkpoint, [])


@pytest.mark.parametrize("stored", [replica(homes=3), replica(damage=state.NewerFormat("upgrade"))])
def test_some_faults_have_no_mend(stored):
    assert [finding.mend for finding in examine(0, stored, survey())[1]] == [None]


def test_a_refusal_promises_no_mend_that_reset_would_decline():
    message = str(refusal([Finding("small", "mend it"), Finding("grave", None)], "g"))
    assert message.startswith("grave (and 1 more). `regretd reset --name g --start-over`")
