"""The one kernel through which every event goes. It stops when an event is unfit, or needs Python or more room."""

from regretd.engine import admission, answers, contexts, entries, records, requests, sources, text
from regretd.engine import events as e
from regretd.engine.column import NULL
from regretd.engine.entries import Full
from regretd.engine.text import NOWHERE
from regretd.engine.work import Needs, Work, form, kernel_of, spare, spare_floats, string
from regretd.errors import Unfit
from regretd.jit import helper, kernel
from regretd.jit.memory import integers, part
from regretd.jit.structs import call

_AHEAD = 16  # Events whose learners are fetched from memory together


@kernel
def run(work: Work) -> int:
    """Apply events until they end, or come to a slice's worth of work. Returns how many numbers the answers have."""
    while work.event < len(work.events.heads) and (work.spent < work.budget or work.begun):
        if work.event % _AHEAD == 1:
            _look_ahead(work)
        if work.events.heads[work.event].skip:
            work.event += 1
            continue
        work.begun, work.attempt, work.scratch_used, work.evicted = True, work.table.noted, 0, 0
        _apply(work)
        most_bytes = answers.most_bytes(work)
        work.spent += most_bytes
        if most_bytes > work.max_record_bytes:
            raise Needs("measure")
        accept(work)
    return work.answered


@kernel
def accept(work: Work) -> None:
    entries.keep(work.table)
    work.answered += work.replies[work.replied].answers
    work.replied += 1
    work.event += 1
    work.begun = work.prepared = False


@kernel
def abandon(work: Work) -> None:
    """Undo all that has been done for the event in hand."""
    entries.undo(work.table, work.table.kept)
    work.begun = work.prepared = False


@kernel
def begin_alone(work: Work, fields: bytes) -> None:
    """Start a slice of one event, which `encode` gave. It keeps the key of the last, which starts the text."""
    abandon(work)
    events = work.events
    events.numbers_used, events.text_used = 0, e.span_of(events, 0, e.KEY).length
    if len(fields) > min(8 * len(events.numbers), len(events.text) - events.text_used - 8):
        raise Full("events")
    for column in range(e.KEY + 1, e.COLUMNS):
        span = e.span_of(events, 0, column)
        span.first = span.count = span.start = span.length = 0
    e.unpack(events, 0, part(fields, 0, len(fields)))  # type: ignore[arg-type]
    work.event = work.spent = work.replied = work.answered = 0


@helper
def _look_ahead(work: Work) -> None:
    work.scratch_used, count = 0, min(_AHEAD, len(work.events.heads) - work.event)
    digests = integers(spare(work, 8 * count), 0, count)
    for i in range(count):
        key = e.span_of(work.events, work.event + i, e.KEY)
        length = min(max(key.length - 1, 0), work.max_name_bytes)
        digests[i] = text.digest(part(work.events.text, key.start, length), work.table.seed)
    entries.look_ahead(work.table, digests)


@helper
def _apply(work: Work) -> None:
    key = string(work, e.KEY)
    work.slot = entries.find(work.table, key) if len(key) <= work.max_name_bytes else NOWHERE
    if work.slot != NOWHERE and work.table.slots[work.slot].owner != NOWHERE:  # No learner's key: it is not UTF-8.
        work.slot = NOWHERE
    action = admission.action_of(work)
    if work.slot != NOWHERE:
        work.record = entries.value_of(work.table, work.slot)
        work.spent += len(work.record)
        entries.edit(work.table, work.slot)
    if max(len(string(work, e.ID)), len(string(work, e.SOURCE)) * (form(work, e.SEQ) > 0)) > work.max_name_bytes:
        raise Unfit("too_large", "{long_name}")
    if form(work, e.SEQ) and work.slot != NOWHERE:
        sources.advance(work)
    if e.RETIRE <= action <= e.DELETE and not work.prepared:
        raise Needs("upkeep")
    admission.state_wants(work, action)
    if work.slot == NOWHERE:
        raise Needs("learner")

    plan, row, work.round.size = admission.admit(work), records.row_of(work.record), records.head_of(work.record).size
    if action == e.DELETE:
        answers.begin(work, action, 0, 0)
        requests.forget_all(work)
        contexts.keep_only(work, 0)
        entries.resize(work.table, work.slot, NULL)
        return
    if action == e.CONFIGURE:
        requests.evict(work, plan, plan.max_pending)
        contexts.keep_only(work, plan.max_contexts)

    work.action, p = action, spare_floats(work, work.round.size)
    call(kernel_of(work, e.MATRIX if plan.matrices else action), work, plan, row, p, requests.find(work))
