"""What learners were asked and what they learnt from, as their rules saw it. A report knows nothing else.

There is a line for each request that waits, and for each round that is learnt.

    kind         The learner's; or REQUEST; or LOGGED, for a router that is told its choice's loss and no other
    serial       What ties feedback to its request, or 0
    loss         What the round added to `total_loss`
    cells        Each expert's loss or forecast, in the learner's order; or the loss matrix
    played       The forecast that was scored; or the chance that a router gave, or would give, to the choice
    outcome      The outcome; or the choice's loss; or a vector's variance, which for a matrix is NaN
    probability  The chance that the choice had when it was made
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regretd.contract.rejections import Rejection
from regretd.engine import entries, records
from regretd.engine import events as e
from regretd.engine.column import Column
from regretd.engine.entries import Full
from regretd.engine.events import Events
from regretd.engine.work import Work, form
from regretd.jit import Floats, Integers, Item, helper, inlined
from regretd.jit.memory import put
from regretd.learning import layout as at
from regretd.learning.layout import Plan

REQUEST, LOGGED = at.UNDECIDED, len(at.KINDS)


class Transcript(NamedTuple):
    """Of a slice. It is good until the engine goes on, or its table is committed."""

    lines: NDArray[Any]
    cells: Floats
    keys: Column  # Of each line
    learners: Column  # Their records, without the sources. Only the numbers may have changed since.
    replies: NDArray[Any]  # One for each accepted event
    answers: Floats
    rejections: list[tuple[int, Rejection]]


@inlined
def is_kept(work: Work) -> bool:
    return len(work.lines) > 0


@inlined
def request(work: Work) -> None:
    """The one that has just been remembered."""
    if is_kept(work):
        line = _new_line(work, 0)
        line.kind, line.serial = REQUEST, records.row_of(work.record)[at.DRAWS]
        line.loss_function, line.loss, line.played, line.outcome = 0, 0.0, 0.0, 0.0


@inlined
def feedback(
    work: Work, plan: Plan, cells: Floats, serial: float, before: float, played: float, outcome: float
) -> None:
    """The round that has just been learnt. `before` is the total loss without it."""
    if is_kept(work):
        line = _new_line(work, len(cells))
        put(work.cells, line.first, cells)
        line.kind = records.head_of(work.record).kind if len(cells) else LOGGED
        line.loss_function = plan.loss_function if line.kind == at.FORECASTS else 0
        line.serial, line.loss = serial, records.row_of(work.record)[at.LOSS] - before
        line.played, line.outcome = played, outcome


@helper
def _new_line(work: Work, count: int) -> Item:
    used = work.lines_used
    first = work.lines[used - 1].first + work.lines[used - 1].count if used else 0
    if used == len(work.lines):
        raise Full("lines")
    if first + count > len(work.cells):
        raise Full("cells")
    line, work.lines_used = work.lines[used], used + 1
    line.event, line.record = work.event, entries.value_start(work.table.slots[work.slot])
    line.first, line.count, line.served = first, count, form(work, e.SERVED)
    line.choice, line.probability = work.round.choice, work.round.probability
    return line


def undo(work: Work) -> None:
    """The lines of the event in hand."""
    while work.lines_used and work.lines["event"][work.lines_used - 1] == work.event:
        work.lines_used -= 1


def take(work: Work, events: Events, rejections: list[tuple[int, Rejection]]) -> Transcript:
    lines, work.lines_used = work.lines[: work.lines_used], 0
    starts: Integers = lines["record"].copy()
    heads = Column.over(work.table.heap, starts, starts).fields(records.HEAD)
    lengths = records.HEAD_BYTES + 8 * (heads["numbers"] + heads["tags"]) + heads["name_bytes"] + heads["profile_bytes"]
    return Transcript(
        lines,
        work.cells[: lines["count"].sum()],
        events.keys.take(lines["event"]),
        Column.over(work.table.heap, starts, lengths.astype(np.int64)),
        work.replies[: work.replied],
        work.answers[: work.answered],
        rejections,
    )
