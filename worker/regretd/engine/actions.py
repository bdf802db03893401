"""What each action does to a learner that has admitted it. An action that stops half way is undone by the journal."""

import math

from regretd.contract.state import Damaged
from regretd.engine import admission, answers, records, requests, text
from regretd.engine import events as e
from regretd.engine.records import CHANCE, MISFIT, SERVED
from regretd.engine.text import NOWHERE
from regretd.engine.work import Needs, Work, form, numbers, spare_floats, string
from regretd.errors import Unfit
from regretd.jit import Floats, helper, inlined
from regretd.jit.memory import part, put
from regretd.jit.structs import call
from regretd.learning import core
from regretd.learning import layout as at
from regretd.learning.forecasts import blend
from regretd.learning.layout import Plan

_NEVER_THREADED = 16  # A dimension

# A row has no NaN in its vectors, so one stands for "every expert" wherever some must be offered.


@helper
def losses(work: Work, plan: Plan, row: Floats, p: Floats, request: int) -> None:
    """Scored against `served`, else against what was served under the id, else against the latest distribution."""
    round = work.round
    round.losses, round.distribution = admission.per_expert(work, plan), part(p, 0, 0)
    if form(work, e.SERVED):
        round.distribution = admission.served_shares(work)
    elif request != NOWHERE:
        round.distribution = spare_floats(work, len(p))
        requests.recall(work, request, round.distribution)
    requests.spend(work, request)
    call(plan.learn, row, plan, round, p)
    choice = core.draw(row, p)
    answers.scalar(work, plan, e.LOSSES, p, p, choice, p[choice])


@helper
def ask(work: Work, plan: Plan, row: Floats, p: Floats, request: int) -> None:
    remembers = form(work, e.ID) and records.head_of(work.record).kind != at.FORECASTS  # An outcome needs no draw.
    repeats, offered = remembers and request != NOWHERE, core.vector(row, plan, len(p), 0)
    if form(work, e.VALUES) in (e.PLAIN, e.NAMED):
        offered = admission.experts_in(work, e.VALUES, not repeats)
    if repeats:
        _repeat(work, plan, p, request)
        return
    if remembers:
        requests.make_room(work, plan, NOWHERE)
    call(plan.serve, row, plan, offered, p)
    choice = core.draw(row, p)
    answers.scalar(work, plan, e.ASK, p, offered, choice, p[choice])
    if remembers:
        for i in range(len(p)):
            p[i] = math.nan if math.isnan(offered[i]) else p[i]
        requests.remember(work, p, choice, p[choice])


@helper
def _repeat(work: Work, plan: Plan, p: Floats, request: int) -> None:
    """The same answer again. Experts that have retired since leave their shares to the others."""
    served, total = spare_floats(work, len(p)), 0.0
    intact, choice = requests.recall(work, request, served), work.round.choice
    if choice < 0:
        raise Unfit("unknown_id", "the choice for {id} has retired; ask under a new id")
    for i in range(len(p)):
        p[i] = 0.0 if math.isnan(served[i]) else served[i]
        total += p[i]
    core.scale(p, 1.0 if intact else 1 / total)
    answers.scalar(work, plan, e.ASK, p, served, choice, p[choice])


@helper
def loss(work: Work, plan: Plan, row: Floats, p: Floats, request: int) -> None:
    round = work.round
    if form(work, e.SERVED):
        round.offered, round.probability = core.vector(row, plan, len(p), 0), numbers(work, e.PROBABILITY)[0]
        if form(work, e.OFFERED):
            round.offered = admission.experts_in(work, e.OFFERED, True)
        if form(work, e.CHOICE) == e.NAMED:
            round.choice = text.position_of(records.names_of(work.record), string(work, e.CHOICE))
            if round.choice == NOWHERE:
                raise Needs("names")
        else:
            admission.experts_in(work, e.CHOICE, True)
            round.choice = int(numbers(work, e.CHOICE)[0])
    elif request == NOWHERE:
        raise Unfit("unknown_id", "{unknown_id}")
    else:
        round.offered = spare_floats(work, len(p))
        requests.recall(work, request, round.offered)
        if form(work, e.VALUES) and round.choice >= 0:
            numbers(work, e.LONE)[0] = admission.aligned(work, e.VALUES)[0][round.choice]
    round.loss = admission.lone(work, plan)
    requests.spend(work, request)
    call(plan.learn, row, plan, round, p)
    answers.scalar(work, plan, e.LOSS, p, p, at.NOT_DRAWN, 0.0)


@helper
def backtest(work: Work, plan: Plan, row: Floats, p: Floats) -> None:
    """Its answer has the draw and the distribution from before the loss, and the figures from after it."""
    round = work.round
    round.offered = admission.per_expert(work, plan)
    call(plan.serve, row, plan, round.offered, p)
    round.choice = core.draw(row, p)
    round.probability, round.loss = p[round.choice], round.offered[round.choice]
    call(plan.learn, row, plan, round, spare_floats(work, len(p)))
    answers.scalar(work, plan, e.BACKTEST, p, p, round.choice, round.probability)


@helper
def forecasts(work: Work, plan: Plan, row: Floats, p: Floats, request: int, action: int) -> None:
    """`forecasts` and `outcome`, together or apart. The blend that is scored is found as for losses."""
    round, blended = work.round, False
    if request != NOWHERE:
        round.forecasts = spare_floats(work, len(p))
        requests.recall(work, request, round.forecasts)
        blended, round.forecast = round.choice == at.NOT_DRAWN, round.probability
    if action == e.FORECASTS:
        round.forecasts = admission.per_expert(work, plan)
    elif not blended:
        raise Unfit("unknown_id", "{unknown_id}")
    round.outcome = admission.lone(work, plan)
    learns = not math.isnan(round.outcome)
    if learns and form(work, e.SERVED):
        admission.check_served(work, 1 << e.FORECAST, 0)
        blended, round.forecast = True, numbers(work, e.FORECAST)[0]
    if not (learns and blended):
        call(plan.serve, row, plan, round.forecasts, p)
        round.forecast = blend(round.forecasts, p)

    if learns:
        requests.spend(work, request)
        call(plan.learn, row, plan, round, p)
    else:
        row[at.DRAWS] += 1
        if form(work, e.ID):
            requests.make_room(work, plan, request)
            requests.remember(work, round.forecasts, at.NOT_DRAWN, round.forecast)
    answers.scalar(work, plan, action, p, p, at.NOT_DRAWN, round.forecast)


@helper
def report(work: Work, plan: Plan, row: Floats, p: Floats, action: int) -> None:
    call(plan.serve, row, plan, core.vector(row, plan, len(p), 0), p)
    answers.scalar(work, plan, action, p, p, at.NOT_DRAWN, 0.0)


@helper
def matrix(work: Work, plan: Plan, row: Floats, request: int, action: int) -> None:
    """Any action, for a matrix learner."""
    round, n, learns = work.round, work.round.size, action in (e.MATRIX, e.VECTOR)
    square = (
        form(work, e.DISTRIBUTION) in (e.SQUARE, e.COMPLEX) and admission.served_fields(work) == 1 << e.DISTRIBUTION
    )
    served = learns and square and len(numbers(work, e.DISTRIBUTION)) == n * n * _parts(work, e.DISTRIBUTION)
    if n > _NEVER_THREADED and not work.one_thread:
        raise Needs("one_thread")
    if learns and max(_parts(work, e.VALUES), served * _parts(work, e.DISTRIBUTION)) > plan.parts:
        raise Needs("complex")

    round.losses = round.vector = round.distribution = round.memo = part(row, 0, 0)
    if learns:
        given = _interleaved(work, numbers(work, e.VALUES), _parts(work, e.VALUES), plan.parts)
        round.losses, round.vector = (given, round.vector) if action == e.MATRIX else (round.losses, given)
    if served:
        round.distribution = _interleaved(work, numbers(work, e.DISTRIBUTION), _parts(work, e.DISTRIBUTION), plan.parts)
    remembers = action == e.ASK and form(work, e.ID) != e.ABSENT and request == NOWHERE
    round.draws, round.probability = learns or (action == e.ASK and request == NOWHERE), 0.0
    if remembers:
        requests.make_room(work, plan, NOWHERE)
        round.memo = spare_floats(work, plan.parts * n * (n + 1))
    elif request != NOWHERE and (learns or action == e.ASK):
        memo = requests.numbers_in(work, request)
        round.probability, round.memo = memo[CHANCE], part(memo, SERVED, len(memo) - SERVED)
        if len(round.memo) == n * (n + 1):  # The learner may have been real when it served this.
            round.memo = _interleaved(work, round.memo, 1, plan.parts)
        elif len(round.memo) != plan.parts * n * (n + 1):
            raise Damaged(MISFIT)

    leaders = min(plan.top, n)
    count = plan.parts * n + (leaders * (plan.parts * n + 1) if leaders else plan.parts * n * n)
    answer = answers.begin(work, action, at.ANSWER_HEADER + count, leaders)
    call(plan.step, row, plan, round, answer)
    if learns and form(work, e.SERVED):  # Only now, so that a fault in the matrix itself is named first.
        admission.check_served(work, 1 << e.DISTRIBUTION, 0)
        if not square:
            raise Unfit(
                "wrong_shape", "served.distribution has another shape; send {square}, or that in both re and im"
            )
        if not served:
            raise Unfit("wrong_shape", "served.distribution has dimension {served_size}; send {size}")
    total = 0.0
    for i in range(at.ANSWER_HEADER, len(answer)):
        total += answer[i]
    core.require_finite(total)
    answers.finish(work, plan, answer, at.NOT_DRAWN, round.probability)
    work.spent += plan.parts**2 * n**3 // 8
    if remembers:
        requests.store(work, round.memo, 0.0, round.probability)
    elif learns:
        requests.spend(work, request)


@inlined
def _parts(work: Work, column: int) -> int:
    return 2 if form(work, column) == e.COMPLEX else 1


@helper
def _interleaved(work: Work, entries: Floats, given_parts: int, parts: int) -> Floats:
    """A copy in which each real part is followed by its imaginary one, if the learner is complex."""
    count = len(entries) // given_parts
    copy = spare_floats(work, parts * count)
    if parts == 1:
        put(copy, 0, entries)
    for i in range(count if parts == 2 else 0):
        copy[2 * i], copy[2 * i + 1] = entries[i], entries[count + i] + 0.0 if given_parts == 2 else 0.0
    return copy
