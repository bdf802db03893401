"""What a router has learnt of each context field and value: one record for each, least recently taught first.

A context is the names of its fields and their values, in turn.
"""

from regretd.engine import entries, records, requests, text
from regretd.engine import events as e
from regretd.engine.column import NULL
from regretd.engine.entries import ANNEX_END
from regretd.engine.records import CELLS, FIGURES, REQUEST_HEAD_BYTES, SERIAL, TAGGED_CELL
from regretd.engine.text import NOWHERE
from regretd.engine.work import Work, form, names, spare, spare_floats, string
from regretd.errors import Unfit
from regretd.jit import Floats, Octets, helper
from regretd.jit.memory import part, put
from regretd.learning import core
from regretd.learning.layout import CELL, CONTEXT_HEAD, Plan

_PAIR = CELLS - FIGURES  # A field's record has the first numbers of a context's head, and a value's the rest.
_RECORD_WORK = 200


@helper
def of_event(work: Work) -> Octets:
    context, start = names(work, e.CONTEXT), 0
    context = part(context, 0, len(context) if form(work, e.CONTEXT) else 0)
    while start < len(context):
        end = text.end_of(context, start)
        if end - start > work.max_name_bytes:
            raise Unfit("too_large", "{long_name}")
        start = end + 1
    return context


@helper
def gather(work: Work, plan: Plan, context: Octets) -> Floats:
    """The numbers that a rule is given. One that takes no context is given none."""
    fields = max(text.count(context), 0) // 2 if plan.route else 0
    gathered = spare_floats(work, fields * (CONTEXT_HEAD + CELL * work.round.size))
    core.fill(gathered, 0.0)
    _exchange(work, context, gathered, False)
    return gathered


@helper
def store(work: Work, plan: Plan, context: Octets, gathered: Floats) -> None:
    if len(gathered):
        _exchange(work, context, gathered, True)
        keep_only(work, plan.max_contexts)


@helper
def keep_only(work: Work, count: int) -> None:
    annex = entries.slot_of(work.table, _annex_key(work, 0))
    while annex != NOWHERE and work.table.slots[annex].members > count:
        entries.resize(work.table, work.table.slots[annex].newer, NULL)
        work.spent += _RECORD_WORK


@helper
def _annex_key(work: Work, room: int) -> Octets:
    learner = string(work, e.KEY)
    key = spare(work, len(learner) + 1 + room)
    key[put(key, 0, learner)] = ANNEX_END
    return key


@helper
def _exchange(work: Work, context: Octets, gathered: Floats, storing: bool) -> None:
    """A field is stored after its value, so it outlasts all of them."""
    if not len(gathered):
        return
    key, width = _annex_key(work, 1 + len(context)), CONTEXT_HEAD + CELL * work.round.size
    name, start = len(key) - len(context), 0
    key[name - 1] = text.END
    annex = entries.claim(work.table, part(key, 0, name - 1), NOWHERE) if storing else NOWHERE
    for first in range(0, len(gathered), width):
        middle = text.end_of(context, start)
        end = text.end_of(context, middle + 1)
        put(key, name, part(context, start, end - start))
        key[name + middle - start] = ANNEX_END
        for length, offset, count in ((end - start, _PAIR, width - _PAIR), (middle - start, 0, _PAIR)):
            if storing:
                _write(work, annex, part(key, 0, name + length), part(gathered, first + offset, count))
            else:
                _read(work, part(key, 0, name + length), part(gathered, first + offset, count))
        start = end + 1
    work.spent += _RECORD_WORK + 16 * len(gathered)


@helper
def _read(work: Work, key: Octets, numbers: Floats) -> None:
    """The cells of experts that have retired are passed over, and so are gone after the next write."""
    slot = entries.find(work.table, key)
    if slot == NOWHERE:
        return
    stored, tags, position = requests.numbers_in(work, slot), records.tags_of(work.record), 0
    put(numbers, 0, part(stored, FIGURES, _PAIR))
    for at in range(CELLS, len(stored) - CELL, TAGGED_CELL):
        while _PAIR + CELL * position < len(numbers) and records.tag(tags, position) < stored[at]:
            position += 1
        if _PAIR + CELL * position < len(numbers) and records.tag(tags, position) == stored[at]:
            put(numbers, _PAIR + CELL * position, part(stored, at + 1, CELL))


@helper
def _write(work: Work, annex: int, key: Octets, numbers: Floats) -> None:
    """Only cells that count something are stored. With no room, the learner learns as if the value were not there."""
    table, cells, tags = work.table, part(numbers, _PAIR, len(numbers) - _PAIR), records.tags_of(work.record)
    size, slot = REQUEST_HEAD_BYTES + 8 * CELLS, entries.find(table, key)
    for at in range(0, len(cells), CELL):
        size += 8 * TAGGED_CELL * (cells[at] > 0)
    held = 0 if slot == NOWHERE else table.slots[slot].value_bytes
    if size > held and (table.kept_bytes >= work.max_state_bytes or len(key) + size > work.max_record_bytes):
        return
    serial = requests.numbers_in(work, table.slots[annex].older)[SERIAL] + 1 if table.slots[annex].members else 0.0
    if size == held:
        entries.renew(table, slot)
    else:
        slot = entries.claim(table, key, annex)
        entries.resize(table, slot, size)
    stored = records.begin_member(entries.value_of(table, slot))
    stored[SERIAL], end = serial, put(stored, FIGURES, part(numbers, 0, _PAIR))
    for at in range(0, len(cells), CELL):
        if cells[at] > 0:
            stored[end] = records.tag(tags, at // CELL)
            end = put(stored, end + 1, part(cells, at, CELL))
