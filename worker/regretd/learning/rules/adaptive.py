"""Routing by estimated means, for losses that are noisy and may change, but are not chosen to hurt."""

import math

from regretd.jit import Floats, helper, kernel
from regretd.learning import layout as at
from regretd.learning.layout import Plan, Round
from regretd.learning.router import alarms, context, means, sampling, silence, state, units
from regretd.learning.router.state import NOISE, vector
from regretd.learning.rule import Rule

_HOPELESS = 0.8  # Failures, as a share of the reports and one more


@kernel
def learn(row: Floats, plan: Plan, round: Round, p: Floats) -> None:
    i = round.choice
    if round.serial != at.EVICTED:
        silence.answered(row, i, round.serial)
    scored = not math.isnan(round.loss)
    if not scored:
        loss, round.loss = units.failure(row)
    else:
        loss = units.measure(row, round.loss)
    if i != at.RETIRED:
        _estimate_regrets(row, plan, round)
        if _learn_of(row, plan, round.context, len(p), i, loss) and scored:
            units.widen(row, loss)
        vector(row, state.REPORTS)[i] += 1
        vector(row, state.LOSSES)[i] += round.loss
        vector(row, state.FAILURES)[i] += round.failed
    row[at.LOSS] += round.loss
    row[at.ROUNDS] += 1


@helper
def _learn_of(row: Floats, plan: Plan, fields: Floats, n: int, i: int, loss: float) -> bool:
    """The mean learns what the context does not explain, and the reverse. Returns whether the loss was believed."""
    plain = loss - sampling.estimate(row, fields, n, i)[2] - context.common(fields, n)
    alarms.watch(row, i, plain)
    (mean, count), variance, noise = means.believed(row, i), means.variance(row, i), row[NOISE]
    believed, most = not alarms.in_burst(row, i), alarms.WILD * math.sqrt(min(variance, noise))
    if believed and not alarms.unsettled(row, i):
        means.pool(row, i, plain)
        most = math.inf
    if believed:
        means.learn(row, i, plain, plan.decay)
    error = min(max(plain - mean, -most), most)
    context.learn(fields, n, i, error, variance, noise, count > 5, plan.decay)
    return believed


@helper
def _estimate_regrets(row: Floats, plan: Plan, round: Round) -> None:
    regrets = vector(row, state.REGRETS)
    chosen = sampling.estimate(row, round.context, len(regrets), round.choice)[0]
    for i in range(len(regrets)):
        if not math.isnan(round.offered[i]):
            regrets[i] += (chosen - sampling.estimate(row, round.context, len(regrets), i)[0]) * row[state.UNIT]
        regrets[i] *= plan.decay


@kernel
def outages(row: Floats, down: Floats) -> None:
    """1 for each expert that has gone silent or collapsed and has not mended, or that has hardly ever worked."""
    for i in range(len(down)):
        failures, reports = vector(row, state.FAILURES)[i], vector(row, state.REPORTS)[i]
        down[i] = silence.silent(row, i) or alarms.collapsed(row, i) or failures > _HOPELESS * (reports + 1)


RULES = [
    Rule(
        name="adaptive",
        kind=at.BANDIT,
        default=True,
        numbers=state.NUMBERS,
        vectors=state.VECTORS,
        route=sampling.route,
        asked=silence.asked,
        learn=learn,
        outages=outages,
    )
]
