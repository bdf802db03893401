"""Playing a stack of rounds on an engine, a bounded number at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from regretd.api.decisions import NOBODY, Array
from regretd.api.stack import Stack, at_index
from regretd.contract.events import Parsed
from regretd.contract.state import SEPARATOR
from regretd.engine import backtest, records
from regretd.engine.backtest import Mask
from regretd.engine.column import NULL, Column
from regretd.engine.engine import Engine
from regretd.engine.events import Events
from regretd.engine.parsing import Parser
from regretd.engine.records import Record
from regretd.engine.table import Table
from regretd.errors import BadEvent
from regretd.jit import Floats, Integers, kernel
from regretd.learning import layout as at


class Steps(NamedTuple):
    events: Events
    rounds: Integers  # Of each event
    is_first: Mask  # Whether it opens its round, or is feedback that comes later


def at_once(stack: Stack, envelope: Callable[[], Parsed], parser: Parser) -> Iterator[Steps]:
    """One event for each round."""
    for first in range(0, len(stack), stack.rounds_at_once):
        rounds = np.arange(first, min(first + stack.rounds_at_once, len(stack)))
        yield Steps(stack.events(rounds, envelope(), parser), rounds, np.ones(len(rounds), bool))


def delayed(
    stack: Stack, envelope: Callable[[], Parsed], parser: Parser, delay: int, taken: list[bytes]
) -> Iterator[Steps]:
    """A request for each round, and its feedback after `delay` more requests. No id is among those `taken`."""
    delay = min(delay, len(stack) - 1)
    ids = _free_ids(delay + 1, taken)  # Each is free again by the time that its turn comes round.
    has_feedback = np.ones(len(stack), bool) if stack.outcomes is None else ~np.isnan(stack.outcomes)
    for first in range(0, len(stack) + delay, stack.rounds_at_once):
        end = first + stack.rounds_at_once
        requested = np.arange(first, min(end, len(stack)))
        answered = np.arange(max(first - delay, 0), min(end - delay, len(stack)))
        answered = answered[has_feedback[answered]]
        lines = np.concatenate((answered[answered < first], requested))
        if not len(lines):
            continue
        table = stack.events(lines, envelope(), parser, _column(ids[lines % len(ids)], has_feedback[lines]))
        rounds, is_request = backtest.interleave(requested, answered, answered + delay + 1)
        events = backtest.steps(table, lines.searchsorted(rounds), is_request, routes=stack.outcomes is None)
        yield Steps(events, rounds, is_request)


def _free_ids(count: int, taken: list[bytes]) -> Array:
    """Numerals, each with its END."""
    most = count + len(taken)
    numerals = np.arange(most).astype(f"S{len(str(most))}")
    free = numerals[~np.isin(numerals, np.array(taken, numerals.dtype))]
    return np.asarray(np.strings.add(free[:count], SEPARATOR))


def _column(strings: Array, present: Mask) -> Column:
    lengths = np.where(present, np.strings.str_len(strings), NULL)
    return Column.over(strings.view(np.uint8), strings.itemsize * np.arange(len(strings)), lengths)


def play(engine: Engine, key: bytes, count: int, steps: Iterable[Steps], routes: bool) -> Floats:
    """A line for each of `count` rounds: its first answer, with the figures of its last."""
    work, lines = engine.work, np.empty((0, 0))
    for events, rounds, is_first in steps:
        engine.table.commit()  # Only this frees the room of spent requests.
        start = 0
        while start < len(events):
            engine.begin(events, start)
            try:
                engine.proceed()
            except BadEvent as fault:
                raise at_index(rounds.item(work.event), fault) from None
            sizes = work.replies["answers"][: work.replied].copy()
            if not len(lines):
                blank = (
                    _blank_draw(Record.decode(engine.table.get(key) or b"")) if routes else np.full(sizes[0], np.nan)
                )
                lines = np.empty((count, len(blank)))
            _note(work.answers, sizes, rounds[start:], is_first[start:], blank, lines)
            start = work.event
    return lines


def _blank_draw(record: Record) -> Floats:
    """An ask's answer lacks the experts that are absent, and with `top` it may be short of leaders."""
    leaders = min(record.profile.settings.top or 0, record.size)
    rest = np.tile([NOBODY, 0.0], leaders) if leaders else np.zeros(record.size)
    return np.concatenate((np.full(at.ANSWER_HEADER, np.nan), rest))


@kernel
def _note(answers: Floats, sizes: Integers, rounds: Integers, is_first: Mask, blank: Floats, lines: Floats) -> None:
    start = 0
    for i in range(len(sizes)):
        for j in range(len(blank) if is_first[i] else at.ANSWER_CHOICE):
            answered = j < sizes[i] and not np.isnan(answers[start + j])
            lines[rounds[i], j] = answers[start + j] if answered else blank[j]
        start += sizes[i]


def saved(table: Table) -> Callable[[], Table]:
    """What makes the table again as it is now. Saving only copies memory."""
    heap = table.entries.heap[: table.entries.heap_used].copy()
    parts = [
        [Column.over(heap, each.starts, each.lengths) for each in table.columns(members)] for members in (False, True)
    ]

    def restored() -> Table:
        table = Table()
        for keys, values in parts:
            table.load(keys, values)
        table.sort_members(records.serials)
        return table

    return restored
