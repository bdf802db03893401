"""What the rules for forecasts share: the blend, and its loss."""

import math

from regretd.jit import Floats, helper, inlined
from regretd.learning import core
from regretd.learning import layout as at
from regretd.learning.layout import Plan, Round


@helper
def blend(forecasts: Floats, p: Floats) -> float:
    low, excess = core.extremes(forecasts)[0], 0.0  # Measured from the least, so that agreement is kept exactly.
    for i in range(len(p)):
        if not math.isnan(forecasts[i]):
            excess += p[i] * (forecasts[i] - low)
    return low + excess


@inlined
def loss_and_slope(plan: Plan, forecast: float, outcome: float) -> tuple[float, float]:
    error = forecast - outcome
    if plan.loss_function == at.SQUARE:
        return error * error, 2 * error
    slope: float = (error > 0) - (plan.quantile if plan.loss_function == at.PINBALL else 1.0 * (error < 0))
    return slope * error, slope


@helper
def score(row: Floats, plan: Plan, round: Round) -> float:
    """Add a round to the real loss, and to the real regrets in the last vector. Returns the loss's slope."""
    forecasts, real_regrets = round.forecasts, core.vector(row, plan, round.size, plan.vectors - 1)
    loss, slope = loss_and_slope(plan, round.forecast, round.outcome)
    for i in range(len(forecasts)):
        if not math.isnan(forecasts[i]):
            real_regrets[i] += loss - loss_and_slope(plan, forecasts[i], round.outcome)[0]
    core.scale(real_regrets, plan.decay)
    row[at.LOSS] += loss
    row[at.ROUNDS] += 1
    return slope
