"""`loss` and `failure`: only what came of the chosen expert is seen."""

import math

from regretd.engine import admission, answers, contexts, records, reports, requests, serving, text, transcript
from regretd.engine import events as e
from regretd.engine.text import NOWHERE
from regretd.engine.work import Needs, Work, form, numbers, spare_floats, string
from regretd.errors import Unfit
from regretd.jit import Floats, Octets, helper, kernel
from regretd.jit.memory import part
from regretd.jit.structs import call
from regretd.learning import layout as at
from regretd.learning.layout import Plan


@kernel
def report(work: Work, plan: Plan, row: Floats, p: Floats, request: int) -> None:
    round, context = work.round, contexts.of_event(work)
    round.serial, round.losses, round.distribution = 0.0, part(p, 0, 0), part(p, 0, 0)
    if request != NOWHERE:
        round.offered = round.distribution = spare_floats(work, len(p))
        requests.recall(work, request, round.offered)
        context = context if len(context) else requests.context_in(round.notes)
    if form(work, e.SERVED):
        _take_served(work, plan, row, len(p))
    elif request == NOWHERE:
        raise Unfit("unknown_id", "{unknown_id}")
    elif form(work, e.VALUES) and round.choice >= 0:  # A backtest
        round.losses = admission.per_expert(work, plan)
        numbers(work, e.LONE)[0] = round.losses[round.choice]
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
    round.context, before = contexts.gather(work, plan, context), row[at.LOSS]
    chance = _own_chance(work, plan, p) if transcript.is_kept(work) else 0.0
    call(plan.learn, row, plan, round, p)
    reports.note(work)
    transcript.feedback(work, plan, round.losses, round.serial, before, chance, round.loss)
    contexts.store(work, plan, context, round.context)


@helper
def _own_chance(work: Work, plan: Plan, p: Floats) -> float:
    """That the learner gave the choice when it was asked, or else would give it now."""
    round = work.round
    if not len(round.distribution):
        serving.serve(work, plan, round.offered, round.context, p, False)
        round.distribution = p
    chance = round.distribution[round.choice] if round.choice >= 0 else math.nan
    return 0.0 if math.isnan(chance) else chance


@kernel
def blame(work: Work, plan: Plan, row: Floats, p: Floats, request: int) -> None:
    """An evicted ask counts as a failure."""
    round = work.round
    round.offered = round.distribution = spare_floats(work, len(p))
    round.losses = part(p, 0, 0)
    requests.recall(work, request, round.offered)
    round.serial, round.failed, round.loss = at.EVICTED, True, plan.missing_loss
    _learn(work, plan, row, requests.context_in(round.notes), p)
