"""Hedge: every expert's loss is seen."""

import math

from regretd.jit import Floats, leaf
from regretd.learning import core
from regretd.learning import layout as at
from regretd.learning.layout import Form


@leaf
def learn(row: Floats, form: Form, losses: Floats, served: Floats, p: Floats) -> None:
    """R += p . l - l over the experts present, p being `served` if that is not empty."""
    regrets = row[at.HEADER : at.HEADER + len(p)]
    low, high, present = core.extremes(losses)
    psi = core.softmax(regrets, row[at.TAU], regrets, p)
    if present < len(p):
        core.softmax(regrets, row[at.TAU], losses, p)
        row[at.THEOREM] = max(row[at.THEOREM], at.GENERAL)
    if len(served) and _adopt(served, losses, p):
        row[at.THEOREM] = at.VOID

    excess = 0.0  # Measured from the least loss, so that equal losses add exactly no regret.
    for i in range(len(p)):
        if not math.isnan(losses[i]):
            excess += p[i] * (losses[i] - low)
    for i in range(len(p)):
        if not math.isnan(losses[i]):
            regrets[i] += excess - (losses[i] - low)
    row[at.LOSS] += low + excess
    row[at.ROUNDS] += 1
    core.tune(row, form, regrets, psi, high - low, p)


@leaf
def _adopt(served: Floats, losses: Floats, p: Floats) -> bool:
    """Replace p by what was served, renormalised over the experts present, unless that is the same or nothing."""
    total, distance = 0.0, 0.0
    for i in range(len(p)):
        total += _share(served, losses, i)
    if total == 0:
        return False
    for i in range(len(p)):
        distance = max(distance, abs(_share(served, losses, i) / total - p[i]))
    if distance <= core.SAME_DISTRIBUTION:
        return False
    for i in range(len(p)):
        p[i] = _share(served, losses, i) / total
    return True


@leaf
def _share(served: Floats, losses: Floats, i: int) -> float:
    return float(served[i]) if i < len(served) and not math.isnan(served[i] + losses[i]) else 0.0
