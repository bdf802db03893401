"""`seq`: the last number of each of a learner's sources, kept in decimal at the end of its record."""

from regretd.engine import entries, records, text
from regretd.engine import events as e
from regretd.engine.work import Work, string
from regretd.errors import Unfit
from regretd.jit import Octets, helper
from regretd.jit.memory import part, put

MAX_SOURCES = 1000  # Of one learner. The one that has been silent longest is forgotten.

_MINUS = ord("-")


@helper
def advance(work: Work) -> None:
    """Make the event's source the newest. A learner that the event has just restored may have seen any seq."""
    old, source, seq = work.record, string(work, e.SOURCE), string(work, e.SEQ)
    start, end, known = _place(old, source)
    last = start + len(source) + 1
    if known and not work.prepared and not _rises(part(old, last, end - last - 1), seq):
        raise Unfit("duplicate", "{stale}; if the event is new, give it a higher seq or another source")
    size, new = len(old) - (end - start) + len(source) + len(seq) + 2, old
    if size != len(old):
        if size + len(string(work, e.KEY)) > work.max_record_bytes:
            work.round.fault = size + len(string(work, e.KEY))
            raise Unfit("too_large", "{oversize}")
        entries.resize(work.table, work.slot, size)
        new = work.record = entries.value_of(work.table, work.slot)
        put(new, 0, part(old, 0, start))
    at = put(new, start, part(old, end, len(old) - end))
    put(new, put(new, put(new, put(new, at, source), "\xff"), seq), "\xff")


@helper
def _place(record: Octets, source: Octets) -> tuple[int, int, bool]:
    """The bytes that make way: the source's own, if it is known; else the oldest's, if there is no room for another."""
    first = start = records.sources_start(records.head_of(record))
    count = oldest_end = 0
    while start < len(record):
        middle = text.end_of(record, start)
        end = text.end_of(record, middle + 1) + 1
        if middle - start == len(source) and text.same(part(record, start, len(source)), source):
            return start, end, True
        start, count, oldest_end = end, count + 1, oldest_end if count else end
    return (first, oldest_end, False) if count >= MAX_SOURCES else (start, start, False)


@helper
def _rises(last: Octets, seq: Octets) -> bool:
    negative = bool(seq[0] == _MINUS)
    if not len(last) or negative != (last[0] == _MINUS):
        return not negative
    if len(seq) != len(last):
        return (len(seq) > len(last)) != negative
    for i in range(len(seq)):
        if seq[i] != last[i]:
            return bool(seq[i] > last[i]) != negative
    return False
