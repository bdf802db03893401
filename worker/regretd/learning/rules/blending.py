"""AdaHedge for forecasts, on the slope of the loss."""

import math

from regretd.jit import Floats, kernel
from regretd.learning import core, forecasts, temperature
from regretd.learning import layout as at
from regretd.learning.layout import Plan, Round
from regretd.learning.rule import Rule


@kernel
def learn(row: Floats, plan: Plan, round: Round, p: Floats) -> None:
    """R_i += slope * (blend - x_i)"""
    regrets, slope = core.vector(row, plan, len(p), 0), forecasts.score(row, plan, round)
    psi = core.softmax(regrets, row[temperature.TAU], regrets, p)
    for i in range(len(p)):
        if not math.isnan(round.forecasts[i]):
            regrets[i] += slope * (round.forecast - round.forecasts[i])
    low, high, present = core.extremes(round.forecasts)
    temperature.tune(row, plan, regrets, psi, abs(slope) * (high - low) if present else 0.0, p)


RULES = [
    Rule(
        name="adahedge",
        kind=at.FORECASTS,
        numbers=temperature.NUMBERS,
        vectors=("regrets", "real_regrets"),
        join=temperature.join,
        serve=temperature.serve,
        learn=learn,
    )
]
