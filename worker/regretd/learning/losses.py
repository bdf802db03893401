"""What the rules that see every expert's loss share: what was played, and what it lost."""

import math

from regretd.jit import Floats, helper, inlined
from regretd.learning import core
from regretd.learning import layout as at
from regretd.learning.layout import Round


@helper
def score(row: Floats, round: Round, low: float, regrets: Floats, p: Floats) -> None:
    """R += p . l - l over the experts present. p is the latest distribution, and becomes the one that was served."""
    losses = round.losses
    if len(round.distribution) and _adopt(round.distribution, losses, p):
        row[at.THEOREM] = at.VOID
    row[at.LOSS] += low + add_regrets(regrets, losses, low, math.inf, p)
    row[at.ROUNDS] += 1


@helper
def add_regrets(regrets: Floats, losses: Floats, low: float, cap: float, p: Floats) -> float:
    """Losses count from the least, so that equal ones add exactly no regret, and up to `cap`. Returns p's."""
    excess = 0.0
    for i in range(len(p)):
        if not math.isnan(losses[i]):
            excess += p[i] * min(losses[i] - low, cap)
    for i in range(len(p)):
        if not math.isnan(losses[i]):
            regrets[i] += excess - min(losses[i] - low, cap)
    return excess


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
