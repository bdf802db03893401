"""Waiting requests: what a learner served under an id, until its feedback comes or newer ones push it out."""

import math

from regretd.engine import entries, records
from regretd.engine import events as e
from regretd.engine.column import NULL
from regretd.engine.records import CHANCE, CHOICE, REQUEST_HEAD_BYTES, SERIAL, SERVED
from regretd.engine.text import NOWHERE
from regretd.engine.work import Needs, Work, form, kernel_of, names, spare, spare_floats, string
from regretd.errors import Unfit
from regretd.jit import Floats, Octets, helper, inlined
from regretd.jit.memory import floats, octets, part, put
from regretd.jit.structs import call
from regretd.learning import core
from regretd.learning import layout as at
from regretd.learning.layout import Plan

_EVICTION_WORK = 200


@helper
def _key(work: Work) -> Octets:
    owner, request = names(work, e.KEY), string(work, e.ID)
    key = spare(work, len(owner) + len(request))
    put(key, put(key, 0, owner), request)
    return key


@helper
def find(work: Work) -> int:
    """The slot of the request that waits under the event's id, or NOWHERE."""
    waiting = form(work, e.ID) and work.table.slots[work.slot].members
    return entries.find(work.table, _key(work)) if waiting else NOWHERE


@inlined
def numbers_in(work: Work, request: int) -> Floats:
    return records.numbers_of(entries.value_of(work.table, request))


@inlined
def serial_of(work: Work, request: int) -> float:
    return 0.0 if request == NOWHERE else float(numbers_in(work, request)[SERIAL])


@helper
def spend(work: Work, request: int) -> None:
    if request != NOWHERE:
        entries.resize(work.table, request, NULL)


@helper
def recall(work: Work, request: int, served: Floats) -> bool:
    """Put what was served in terms of today's experts, and the rest in the round. Returns whether none has retired."""
    numbers, tags, round = numbers_in(work, request), records.tags_of(work.record), work.round
    round.choice, round.probability = at.NOT_DRAWN if numbers[CHOICE] == at.NOT_DRAWN else at.RETIRED, numbers[CHANCE]
    round.serial = numbers[SERIAL]
    core.fill(served, math.nan)
    i, tag, position, intact = SERVED, 0.0, 0, True
    while i < len(numbers) and numbers[i] != -math.inf:
        if numbers[i] == math.inf and i + 1 < len(numbers):
            i, tag = i + 2, numbers[i + 1]
            continue
        while position < len(served) and records.tag(tags, position) < tag:
            position += 1
        if position < len(served) and records.tag(tags, position) == tag:
            served[position] = numbers[i]
            round.choice = position if tag == numbers[CHOICE] else round.choice
        else:
            intact &= math.isnan(numbers[i])
        i, tag = i + 1, tag + 1
    start = min(i + 1, len(numbers))
    round.notes = part(numbers, start, len(numbers) - start)
    return intact


@helper
def as_notes(work: Work, context: Octets) -> Floats:
    room = spare(work, 8 + len(context) + 7 & -8 if len(context) else 0)
    notes = floats(room, 0, len(room) >> 3)
    if len(notes):
        notes[0], notes[-1] = len(context), 0.0
        put(room, 8, context)
    return notes


@helper
def context_in(notes: Floats) -> Octets:
    length = int(notes[0]) if len(notes) and 0 < notes[0] <= 8 * (len(notes) - 1) else 0
    return octets(notes, min(len(notes), 1), length)


@helper
def make_room(work: Work, plan: Plan, earlier: int) -> None:
    """For a request under the event's id, in place of any earlier one."""
    most = plan.max_pending + 0
    # Requests have a quarter more room than learners, or new learners would take what each feedback frees.
    if work.table.kept_bytes >= work.max_state_bytes + work.max_state_bytes // 4:
        most = min(most, max(work.table.slots[work.slot].members, 1))
    spend(work, earlier)
    evict(work, plan, most - 1)


@helper
def remember(work: Work, served: Floats, choice: int, chance: float, notes: Floats) -> None:
    """`served` has NaN for the experts that took no part."""
    tags, packed = records.tags_of(work.record), spare_floats(work, 3 * len(served) + 1 + len(notes))
    count, expected = 0, 0.0
    for position in range(len(served)):
        if not math.isnan(served[position]):
            tag = records.tag(tags, position)
            if tag == expected + 1:
                packed[count], count = math.nan, count + 1
            elif tag != expected:
                packed[count], packed[count + 1], count = math.inf, tag, count + 2
            packed[count], count, expected = served[position], count + 1, tag + 1
    if len(notes):
        packed[count] = -math.inf
        count = put(packed, count + 1, notes)
    store(work, part(packed, 0, count), records.tag(tags, choice) if choice >= 0 else choice, chance)


@helper
def store(work: Work, served: Floats, choice: float, chance: float) -> None:
    key, size = _key(work), REQUEST_HEAD_BYTES + 8 * (SERVED + len(served))
    if len(key) + size > work.max_record_bytes:
        work.round.fault = len(key) + size
        raise Unfit("too_large", "{oversize}")
    request = entries.claim(work.table, key, work.slot)
    entries.resize(work.table, request, size)
    numbers = records.begin_member(entries.value_of(work.table, request))
    numbers[SERIAL], numbers[CHOICE], numbers[CHANCE] = records.row_of(work.record)[at.DRAWS], choice, chance
    put(numbers, SERVED, served)


@helper
def evict(work: Work, plan: Plan, keep: int) -> None:
    """Forget the oldest requests. With `missing_loss`, each counts as a failure."""
    owner, round = work.table.slots[work.slot], work.round
    if owner.members <= keep:
        return
    blames = not math.isnan(plan.missing_loss)
    if blames and records.head_of(work.record).kind == at.UNDECIDED:
        work.kind = at.BANDIT
        raise Needs("kind")
    p = spare_floats(work, round.size * blames)
    scratch_used = work.scratch_used
    while owner.members > keep:
        if blames:
            call(kernel_of(work, e.BLAME), work, plan, records.row_of(work.record), p, owner.newer + 0)
            work.scratch_used = scratch_used
        spend(work, owner.newer)
        work.evicted += 1
        work.spent += _EVICTION_WORK + 16 * len(p)


@helper
def forget_all(work: Work) -> None:
    owner = work.table.slots[work.slot]
    work.spent += _EVICTION_WORK * owner.members
    while owner.members:
        spend(work, owner.newer)
