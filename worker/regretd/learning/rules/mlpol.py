"""ML-Poly (Gaillard, Stoltz and van Erven 2014), on the slope of the loss."""

import math

from regretd.jit import Floats, helper, inlined, kernel
from regretd.learning import core, forecasts
from regretd.learning import layout as at
from regretd.learning.layout import Plan, Round
from regretd.learning.rule import Rule

PEAK = at.COMMON  # B: the largest squared regret


@inlined
def _weight(regret: float, scale: float, offered: float) -> float:
    return regret / scale if regret > 0 and scale > 0 and not math.isnan(offered) else 0.0


@helper
def add_weights(regrets: Floats, squares: Floats, peak: float, offered: Floats, share: float, p: Floats) -> None:
    """Add `share` to p, in proportion to max(R_i, 0) / (B + V_i), or evenly if those are all 0."""
    total = 0.0
    for i in range(len(p)):
        total += _weight(regrets[i], peak + squares[i], offered[i])
    if total == 0:
        core.add_evenly(offered, share, p)
        return
    for i in range(len(p)):
        p[i] += share * (_weight(regrets[i], peak + squares[i], offered[i]) / total)


@helper
def update(
    regrets: Floats, squares: Floats, peak: float, given: Floats, blend: float, slope: float, decay: float
) -> float:
    """With r_i = slope * (blend - x_i): R_i += r_i, and V_i += r_i^2. Returns the new B."""
    for i in range(len(given)):
        regret = 0.0 if math.isnan(given[i]) else slope * (blend - given[i])
        regrets[i] = (regrets[i] + regret) * decay
        squares[i] = (squares[i] + regret * regret) * decay**2
        peak = max(peak, regret * regret)
    return peak * decay**2


@kernel
def serve(row: Floats, plan: Plan, offered: Floats, p: Floats) -> None:
    core.fill(p, 0.0)
    add_weights(core.vector(row, plan, len(p), 0), core.vector(row, plan, len(p), 1), row[PEAK], offered, 1.0, p)


@kernel
def learn(row: Floats, plan: Plan, round: Round, p: Floats) -> None:
    regrets, squares = core.vector(row, plan, len(p), 0), core.vector(row, plan, len(p), 1)
    slope = forecasts.score(row, plan, round)
    row[PEAK] = update(regrets, squares, row[PEAK], round.forecasts, round.forecast, slope, plan.decay)
    serve(row, plan, regrets, p)


RULES = [
    Rule(
        name="mlpol",
        kind=at.FORECASTS,
        numbers=("peak",),
        vectors=("regrets", "squares", "real_regrets"),
        serve=serve,
        learn=learn,
    )
]
