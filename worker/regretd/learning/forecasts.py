"""Blending forecasts, by ML-Poly or AdaHedge on the slope of the loss."""

import math

from regretd.jit import Floats, leaf
from regretd.learning import core
from regretd.learning import layout as at
from regretd.learning.layout import Form


@leaf
def mlpol(row: Floats, present: Floats, p: Floats) -> None:
    """p_i is proportional to max(R_i, 0) / (B + V_i) (Gaillard, Stoltz and van Erven 2014)."""
    n, total = len(p), 0.0
    for i in range(n):
        regret, scale = row[at.HEADER + i], row[at.PEAK] + row[at.HEADER + n + i]
        p[i] = regret / scale if regret > 0 and scale > 0 and not math.isnan(present[i]) else 0.0
        total += p[i]
    if total == 0:
        for i in range(n):
            p[i] = not math.isnan(present[i])
            total += p[i]
    for i in range(n):
        p[i] /= total


@leaf
def blend(forecasts: Floats, p: Floats) -> float:
    low, excess = core.extremes(forecasts)[0], 0.0  # Measured from the least, so that agreement is kept exactly.
    for i in range(len(p)):
        if not math.isnan(forecasts[i]):
            excess += p[i] * (forecasts[i] - low)
    return low + excess


@leaf
def _loss_and_slope(form: Form, forecast: float, outcome: float) -> tuple[float, float]:
    error = forecast - outcome
    if form.loss_function == at.SQUARE:
        return error * error, 2 * error
    slope: float = (error > 0) - (form.quantile if form.loss_function == at.PINBALL else 1.0 * (error < 0))
    return slope * error, slope


@leaf
def learn(row: Floats, form: Form, forecasts: Floats, blended: float, outcome: float, p: Floats) -> None:
    """R_i += slope * (blend - x_i). Loss and regret are reported in the real loss, not this linear one."""
    n = len(p)
    regrets = row[at.HEADER : at.HEADER + n]
    squares = row[at.HEADER + n : at.HEADER + 2 * n]
    real_regrets = row[at.HEADER + 2 * n : at.HEADER + 3 * n]
    loss, slope = _loss_and_slope(form, blended, outcome)
    psi = 0.0 if form.mlpol else core.softmax(regrets, row[at.TAU], regrets, p)

    for i in range(len(forecasts)):
        if not math.isnan(forecasts[i]):
            regret = slope * (blended - forecasts[i])
            regrets[i] += regret
            squares[i] += regret * regret
            row[at.PEAK] = max(row[at.PEAK], regret * regret)
            real_regrets[i] += loss - _loss_and_slope(form, forecasts[i], outcome)[0]
    row[at.LOSS] += loss
    row[at.ROUNDS] += 1

    row[at.PEAK] *= form.decay**2
    core.scale(squares, form.decay**2)
    core.scale(real_regrets, form.decay)
    if form.mlpol:
        core.scale(regrets, form.decay)
        mlpol(row, regrets, p)
    else:
        low, high, present = core.extremes(forecasts)
        core.tune(row, form, regrets, psi, abs(slope) * (high - low) if present else 0.0, p)
