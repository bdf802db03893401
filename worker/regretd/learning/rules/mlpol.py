"""ML-Poly (Gaillard, Stoltz and van Erven 2014), on the slope of the loss."""

import math

from regretd.jit import Floats, kernel
from regretd.learning import core, forecasts
from regretd.learning import layout as at
from regretd.learning.layout import Plan, Round
from regretd.learning.rule import Rule

PEAK = at.COMMON  # B: the largest squared regret


@kernel
def serve(row: Floats, plan: Plan, offered: Floats, p: Floats) -> None:
    """p_i is proportional to max(R_i, 0) / (B + V_i)."""
    regrets, squares, total = core.vector(row, plan, len(p), 0), core.vector(row, plan, len(p), 1), 0.0
    for i in range(len(p)):
        scale = row[PEAK] + squares[i]
        p[i] = regrets[i] / scale if regrets[i] > 0 and scale > 0 and not math.isnan(offered[i]) else 0.0
        total += p[i]
    if total == 0:
        for i in range(len(p)):
            p[i] = not math.isnan(offered[i])
            total += p[i]
    for i in range(len(p)):
        p[i] /= total


@kernel
def learn(row: Floats, plan: Plan, round: Round, p: Floats) -> None:
    """With r_i = slope * (blend - x_i): R_i += r_i, and V_i += r_i^2."""
    regrets, squares = core.vector(row, plan, len(p), 0), core.vector(row, plan, len(p), 1)
    slope = forecasts.score(row, plan, round)
    for i in range(len(p)):
        if not math.isnan(round.forecasts[i]):
            regret = slope * (round.forecast - round.forecasts[i])
            regrets[i] += regret
            squares[i] += regret * regret
            row[PEAK] = max(row[PEAK], regret * regret)
    row[PEAK] *= plan.decay**2
    core.scale(squares, plan.decay**2)
    core.scale(regrets, plan.decay)
    serve(row, plan, regrets, p)


RULES = [
    Rule(
        name="mlpol",
        kind=at.FORECASTS,
        default=True,
        numbers=("peak",),
        vectors=("regrets", "squares", "real_regrets"),
        serve=serve,
        learn=learn,
    )
]
