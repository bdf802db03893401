"""The numbers of a decision, and the reply that says how to read them."""

import math

from regretd.engine import entries, records
from regretd.engine import events as e
from regretd.engine.entries import Full
from regretd.engine.work import Work
from regretd.jit import Floats, helper
from regretd.jit.memory import part
from regretd.jit.structs import call
from regretd.learning import core
from regretd.learning import layout as at
from regretd.learning.layout import Plan


@helper
def begin(work: Work, action: int, count: int, leaders: int) -> Floats:
    """Room for an answer. It counts only once the event has succeeded."""
    reply = work.replies[work.replied]
    reply.event, reply.action, reply.answers, reply.leaders = work.event, action, 0, leaders
    reply.record, reply.evicted = entries.value_start(work.table.slots[work.slot]), work.evicted
    return extend(work, count)


@helper
def extend(work: Work, count: int) -> Floats:
    """More room, at the answer's end."""
    reply = work.replies[work.replied]
    start = work.answered + reply.answers
    if start + count > len(work.answers):
        raise Full("answers")
    reply.answers += count
    return part(work.answers, start, count)


@helper
def finish(work: Work, plan: Plan, answer: Floats, choice: int, chance: float) -> None:
    row = records.row_of(work.record)
    row[at.BOUND] = math.nan
    if plan.bound and row[at.THEOREM] != at.VOID:
        call(plan.bound, row, plan, work.round.size)
    core.report(row, plan, answer)
    core.require_finite(chance)
    answer[at.ANSWER_CHOICE], answer[at.ANSWER_CHANCE] = choice, chance


@helper
def scalar(work: Work, plan: Plan, action: int, p: Floats, offered: Floats, choice: int, chance: float) -> None:
    """The distribution has NaN where `offered` has."""
    row, n = records.row_of(work.record), len(p)
    leaders = min(plan.top, core.extremes(offered)[2]) if plan.top else 0
    answer = begin(work, action, at.ANSWER_HEADER + (2 * leaders if leaders else n), leaders)
    rest, total = part(answer, at.ANSWER_HEADER, len(answer) - at.ANSWER_HEADER), 0.0
    for i in range(n):
        total += p[i]
        if not leaders:
            rest[i] = math.nan if math.isnan(offered[i]) else p[i]
    core.require_finite(total)
    if leaders:
        _rank(p, core.vector(row, plan, n, 0), offered, rest)
        work.spent += n * leaders
    row[at.REGRET] = core.extremes(core.vector(row, plan, n, plan.vectors - 1))[1]
    finish(work, plan, answer, choice, chance)


@helper
def _rank(p: Floats, regrets: Floats, offered: Floats, pairs: Floats) -> None:
    """Fill `pairs` with (expert, probability), likeliest first. Regret orders those whose weights underflowed."""
    filled = 0
    for i in range(len(offered)):
        if math.isnan(offered[i]):
            continue
        place = filled
        while place and (
            p[i] > pairs[place - 1] or (p[i] == pairs[place - 1] and regrets[i] > regrets[int(pairs[place - 2])])
        ):
            if place < len(pairs):
                pairs[place], pairs[place + 1] = pairs[place - 2], pairs[place - 1]
            place -= 2
        if place < len(pairs):
            pairs[place], pairs[place + 1] = i, p[i]
        filled = min(filled + 2, len(pairs))


@helper
def most_bytes(work: Work) -> int:
    """That the decision in hand could take, were each byte of its text escaped."""
    texts = e.span_of(work.events, work.event, e.KEY).length + e.span_of(work.events, work.event, e.ID).length
    return int(256 + 40 * work.replies[work.replied].answers + 6 * texts + 12 * records.head_of(work.record).name_bytes)
