"""Hedge and AdaHedge: every expert's loss is seen."""

import math

from regretd.jit import Floats, helper, inlined, kernel
from regretd.learning import core, temperature
from regretd.learning import layout as at
from regretd.learning.layout import Plan, Round
from regretd.learning.rule import Rule
from regretd.learning.temperature import TAU


def start(row: Floats, n: int, epsilon: float, width: float) -> None:
    row[TAU] = width / -math.log1p(-epsilon)


@kernel
def learn(row: Floats, plan: Plan, round: Round, p: Floats) -> None:
    """R += p . l - l over the experts present, p being what was served."""
    regrets, losses = core.vector(row, plan, len(p), 0), round.losses
    low, high, present = core.extremes(losses)
    psi = core.softmax(regrets, row[TAU], regrets, p)
    if present < len(p):
        core.softmax(regrets, row[TAU], losses, p)
        row[at.THEOREM] = max(row[at.THEOREM], at.GENERAL)
    if len(round.distribution) and _adopt(round.distribution, losses, p):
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
    temperature.tune(row, plan, regrets, psi, high - low, p)


@helper
def _adopt(served: Floats, losses: Floats, p: Floats) -> bool:
    """Replace p by what was served, renormalised over the experts present, unless that is the same or nothing."""
    total, distance = 0.0, 0.0
    for i in range(len(p)):
        total += _share(served[i], losses[i])
    if total == 0:
        return False
    for i in range(len(p)):
        distance = max(distance, abs(_share(served[i], losses[i]) / total - p[i]))
    if distance <= core.SAME_DISTRIBUTION:
        return False
    for i in range(len(p)):
        p[i] = _share(served[i], losses[i]) / total
    return True


@inlined
def _share(served: float, loss: float) -> float:
    return 0.0 if math.isnan(served + loss) else served


RULES = [
    Rule(
        name="hedge",
        kind=at.EXPERTS,
        numbers=temperature.NUMBERS,
        vectors=("regrets",),
        start=start,
        serve=temperature.serve,
        learn=learn,
        bound=temperature.fixed_bound,
    ),
    Rule(
        name="adahedge",
        kind=at.EXPERTS,
        default=True,
        numbers=temperature.NUMBERS,
        vectors=("regrets",),
        join=temperature.join,
        serve=temperature.serve,
        learn=learn,
        bound=temperature.self_tuned_bound,
    ),
]
