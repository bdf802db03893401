"""`loss`: only the chosen expert's loss is seen."""

from regretd.engine import admission, answers, records, requests, text
from regretd.engine import events as e
from regretd.engine.text import NOWHERE
from regretd.engine.work import Needs, Work, form, numbers, spare_floats, string
from regretd.errors import Unfit
from regretd.jit import Floats, kernel
from regretd.jit.structs import call
from regretd.learning import core
from regretd.learning import layout as at
from regretd.learning.layout import Plan


@kernel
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


@kernel
def backtest(work: Work, plan: Plan, row: Floats, p: Floats, request: int) -> None:
    """Its answer has the draw and the distribution from before the loss, and the figures from after it."""
    round = work.round
    round.offered = admission.per_expert(work, plan)
    call(plan.serve, row, plan, round.offered, p)
    round.choice = core.draw(row, p)
    round.probability, round.loss = p[round.choice], round.offered[round.choice]
    call(plan.learn, row, plan, round, spare_floats(work, len(p)))
    answers.scalar(work, plan, e.BACKTEST, p, p, round.choice, round.probability)
