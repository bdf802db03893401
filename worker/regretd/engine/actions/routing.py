"""`loss` and `failure`: only what came of the chosen expert is seen."""

from regretd.engine import admission, answers, contexts, records, reports, requests, serving, text
from regretd.engine import events as e
from regretd.engine.text import NOWHERE
from regretd.engine.work import Needs, Work, form, numbers, spare_floats, string
from regretd.errors import Unfit
from regretd.jit import Floats, Octets, helper, kernel
from regretd.jit.structs import call
from regretd.learning import core
from regretd.learning import layout as at
from regretd.learning.layout import Plan


@kernel
def report(work: Work, plan: Plan, row: Floats, p: Floats, request: int) -> None:
    round, context = work.round, contexts.of_event(work)
    round.serial = 0.0
    if request != NOWHERE:
        round.offered = spare_floats(work, len(p))
        requests.recall(work, request, round.offered)
        context = context if len(context) else requests.context_in(round.notes)
    if form(work, e.SERVED):
        _take_served(work, plan, row, len(p))
    elif request == NOWHERE:
        raise Unfit("unknown_id", "{unknown_id}")
    elif form(work, e.VALUES) and round.choice >= 0:
        numbers(work, e.LONE)[0] = admission.aligned(work, e.VALUES)[0][round.choice]
    round.failed = work.action == e.FAILURE
    round.loss = plan.missing_loss if round.failed else admission.lone(work, plan)
    requests.spend(work, request)
    _learn(work, plan, row, context, p)
    serving.serve(work, plan, serving.everyone(plan, row, len(p)), round.context, p, False)
    answers.scalar(work, plan, work.action, p, p, at.NOT_DRAWN, 0.0)


@helper
def _take_served(work: Work, plan: Plan, row: Floats, n: int) -> None:
    """Names that are still unknown once Python has let the new ones join have retired."""
    round = work.round
    round.offered, round.probability = serving.everyone(plan, row, n), numbers(work, e.PROBABILITY)[0]
    if form(work, e.OFFERED):
        round.offered = admission.experts_in(work, e.OFFERED, not work.prepared)
    if form(work, e.CHOICE) == e.NAMED:
        position = text.position_of(records.names_of(work.record), string(work, e.CHOICE))
        if position == NOWHERE and not work.prepared:
            raise Needs("names")
        round.choice = at.RETIRED if position == NOWHERE else position
    else:
        admission.experts_in(work, e.CHOICE, True)
        round.choice = int(numbers(work, e.CHOICE)[0])


@helper
def _learn(work: Work, plan: Plan, row: Floats, context: Octets, p: Floats) -> None:
    round = work.round
    round.context = contexts.gather(work, plan, context)
    call(plan.learn, row, plan, round, p)
    reports.note(work)
    contexts.store(work, plan, context, round.context)


@kernel
def blame(work: Work, plan: Plan, row: Floats, p: Floats, request: int) -> None:
    """An evicted ask counts as a failure."""
    round = work.round
    round.offered = spare_floats(work, len(p))
    requests.recall(work, request, round.offered)
    round.serial, round.failed, round.loss = at.EVICTED, True, plan.missing_loss
    _learn(work, plan, row, requests.context_in(round.notes), p)


@kernel
def backtest(work: Work, plan: Plan, row: Floats, p: Floats, request: int) -> None:
    """Its answer has the draw and the distribution from before the loss, and the figures from after it."""
    round, context = work.round, contexts.of_event(work)
    round.offered, round.context = admission.per_expert(work, plan), contexts.gather(work, plan, context)
    serving.serve(work, plan, round.offered, round.context, p, True)
    round.choice = core.draw(row, p)
    round.probability, round.loss = p[round.choice], round.offered[round.choice]
    round.serial, round.failed = row[at.DRAWS], False
    call(plan.learn, row, plan, round, spare_floats(work, len(p)))
    contexts.store(work, plan, context, round.context)
    answers.scalar(work, plan, e.BACKTEST, p, p, round.choice, round.probability)
