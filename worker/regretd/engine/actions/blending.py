"""`forecasts` and `outcome`, together or apart."""

import math

from regretd.contract.state import Damaged
from regretd.engine import admission, answers, requests, transcript
from regretd.engine import events as e
from regretd.engine.records import MISFIT
from regretd.engine.text import NOWHERE
from regretd.engine.work import Work, form, numbers, spare_floats
from regretd.errors import Unfit
from regretd.jit import Floats, helper, kernel
from regretd.jit.memory import put
from regretd.jit.structs import call
from regretd.learning import core, guard
from regretd.learning import layout as at
from regretd.learning.forecasts import blend
from regretd.learning.layout import Plan


@kernel
def forecasts(work: Work, plan: Plan, row: Floats, p: Floats, request: int) -> None:
    """The blend that is scored is the one in `served`, else the one remembered under the id, else the latest."""
    round, remembered = work.round, False
    if request != NOWHERE:
        round.forecasts = spare_floats(work, len(p))
        requests.recall(work, request, round.forecasts)
        remembered, round.blend = round.choice == at.NOT_DRAWN, round.probability
        if remembered and len(round.notes) != plan.notes:
            raise Damaged(MISFIT)
    if work.action == e.FORECASTS:
        round.forecasts = admission.per_expert(work, plan)
    elif not remembered:
        raise Unfit("unknown_id", "{unknown_id}")
    round.outcome, round.offered = admission.lone(work, plan), spare_floats(work, len(p))
    learns = not math.isnan(round.outcome)
    if not (learns and remembered):
        _blend(work, plan, row, p)

    round.forecast = round.blend
    if learns:
        if form(work, e.SERVED):
            admission.check_served(work, 1 << e.FORECAST, 0)
            round.forecast = numbers(work, e.FORECAST)[0]
        serial, before = requests.serial_of(work, request) * remembered, row[at.LOSS]
        call(plan.learn, row, plan, round, p)
        transcript.feedback(work, plan, round.forecasts, serial, before, round.forecast, round.outcome)
        requests.spend(work, request)
    else:
        row[at.DRAWS] += 1
        if form(work, e.ID):
            requests.make_room(work, plan, request)
            requests.remember(work, round.forecasts, at.NOT_DRAWN, round.forecast, round.notes)
            transcript.request(work)
    answers.scalar(work, plan, work.action, p, p, at.NOT_DRAWN, round.forecast)
    if work.action == e.FORECASTS:
        _mark_set_aside(work, plan, len(p))


@helper
def _blend(work: Work, plan: Plan, row: Floats, p: Floats) -> None:
    round = work.round
    round.notes = spare_floats(work, plan.notes)
    put(round.offered, 0, round.forecasts)
    if plan.screen:
        call(plan.screen, row, plan, round, p)
    call(plan.serve, row, plan, round.offered, p)
    round.blend = blend(round.offered, p)


@helper
def _mark_set_aside(work: Work, plan: Plan, n: int) -> None:
    bits = answers.extend(work, (n - 1) // at.BITS_PER_NUMBER + 1)
    core.fill(bits, 0.0)
    for expert in range(n if plan.screen else 0):
        if guard.set_aside(work.round, expert):
            bits[expert // at.BITS_PER_NUMBER] += 1 << expert % at.BITS_PER_NUMBER
