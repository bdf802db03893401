"""Noticing that an expert has changed at a stroke, and that one that worsened has mended."""

import math

from regretd.jit import Floats, helper, inlined
from regretd.learning import layout as at
from regretd.learning.router import means
from regretd.learning.router.state import CHANGED_AT, NOISE, ODDS, OLD_COUNT, OLD_MEAN, RUN, SURPRISE, vector

_SLACK, _ALARM, _CLIP = 0.25, 30, 3.0  # Standard deviations
_MENDED = 5  # Log-odds
_SETTLED = 200  # Losses, after which an expert that worsened has a new normal


@inlined
def cusum(surprise: float, deviations: float, slack: float) -> float:
    """Crosier's sum, which has both sides in one number."""
    surprise += min(max(deviations, -_CLIP), _CLIP)
    return math.copysign(max(abs(surprise) - slack, 0.0), surprise)


@helper
def watch(row: Floats, i: int, loss: float, expected: float, count: float, variance: float) -> None:
    """The means have learnt this loss. The other figures are from before."""
    surprise, run, odds = vector(row, SURPRISE), vector(row, RUN), vector(row, ODDS)
    old_count, old_mean, changed_at = vector(row, OLD_COUNT), vector(row, OLD_MEAN), vector(row, CHANGED_AT)
    if old_count[i]:
        odds[i] = max(odds[i] + ((loss - expected) ** 2 - (loss - old_mean[i]) ** 2) / (2 * variance), 0.0)
        if odds[i] > _MENDED:
            means.replace(row, i, old_mean[i], old_count[i], row[at.ROUNDS] - changed_at[i])
            old_count[i] = odds[i] = surprise[i] = 0.0
            return
    if count <= 1 or not row[NOISE]:
        return
    before, deviation = surprise[i], math.sqrt(variance * (1 + 1 / count))
    surprise[i] = cusum(before, (loss - expected) / deviation, _SLACK)
    run[i] = run[i] + 1 if before * surprise[i] > 0 else 1.0
    if abs(surprise[i]) > _ALARM:
        if surprise[i] < 0:
            old_count[i] = 0.0
        elif count > min(old_count[i], _SETTLED):
            old_count[i], old_mean[i] = count, expected
        shift = deviation * (surprise[i] / run[i] + math.copysign(_SLACK, surprise[i]))
        means.replace(row, i, means.believed(row, i)[0] + shift, run[i] / 2, 0.0)
        surprise[i], odds[i], changed_at[i] = 0.0, 0.0, row[at.ROUNDS]


@inlined
def collapsed(row: Floats, i: int) -> bool:
    """Whether it is still worse than it was, by more than the noise in a loss."""
    worse_by = means.believed(row, i)[0] - vector(row, OLD_MEAN)[i]
    return bool(vector(row, OLD_COUNT)[i] > 0 and worse_by > math.sqrt(row[NOISE]))
