"""`forecasts` and `outcome`, together or apart."""

import math

from regretd.engine import admission, answers, requests
from regretd.engine import events as e
from regretd.engine.text import NOWHERE
from regretd.engine.work import Work, form, numbers, spare_floats
from regretd.errors import Unfit
from regretd.jit import Floats, kernel
from regretd.jit.structs import call
from regretd.learning import layout as at
from regretd.learning.forecasts import blend
from regretd.learning.layout import Plan


@kernel
def forecasts(work: Work, plan: Plan, row: Floats, p: Floats, request: int) -> None:
    """The blend that is scored is found as for losses."""
    round, blended = work.round, False
    if request != NOWHERE:
        round.forecasts = spare_floats(work, len(p))
        requests.recall(work, request, round.forecasts)
        blended, round.forecast = round.choice == at.NOT_DRAWN, round.probability
    if work.action == e.FORECASTS:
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
    answers.scalar(work, plan, work.action, p, p, at.NOT_DRAWN, round.forecast)
