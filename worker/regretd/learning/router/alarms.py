"""Noticing that an expert has changed at a stroke, and that one that worsened has mended."""

import math

from regretd.jit import Floats, helper, inlined
from regretd.learning import core
from regretd.learning import layout as at
from regretd.learning.router import means, units
from regretd.learning.router.state import (
    BURST,
    CHANGED_AT,
    COUNT,
    NOISE,
    ODDS,
    OLD_COUNT,
    OLD_MEAN,
    RUN,
    SURPRISE,
    USUAL,
    vector,
)

WILD, _SLACK, _ALARM, _CLIP = 4.0, 0.25, 30, 3.0  # Standard deviations
_LONG_BURST = 6  # Wild losses in a row
_MENDED = 5  # Log-odds
_SETTLED = 1000  # Losses, after which an expert that worsened has a new normal


@inlined
def cusum(surprise: float, deviations: float, slack: float) -> float:
    """Crosier's sum, which has both sides in one number."""
    surprise += min(max(deviations, -_CLIP), _CLIP)
    return math.copysign(max(abs(surprise) - slack, 0.0), surprise)


@helper
def watch(row: Floats, i: int, loss: float) -> None:
    """Before the means learn this loss."""
    (expected, count), variance = means.believed(row, i), means.variance(row, i)
    if _mends(row, i, loss, expected, variance) or count <= 1 or not row[NOISE]:
        return
    surprise, run, burst = vector(row, SURPRISE), vector(row, RUN), vector(row, BURST)
    before, deviation = surprise[i], math.sqrt(variance * (1 + 1 / count))
    deviations = (loss - expected) / deviation
    surprise[i] = cusum(before, deviations, _SLACK)
    run[i] = run[i] + 1 if before * surprise[i] > 0 else 1.0
    burst[i] = 0.0 if abs(deviations) < WILD else burst[i] * (burst[i] * deviations > 0) + math.copysign(1, deviations)
    if not vector(row, OLD_COUNT)[i] and before <= 0 and burst[i] <= 1:
        vector(row, OLD_MEAN)[i] = expected  # Before a run of worse losses has spoilt it

    if abs(burst[i]) >= _LONG_BURST:
        _change(row, i, loss, 1.0)
    elif abs(surprise[i]) > _ALARM:
        _change(row, i, expected + deviation * (surprise[i] / run[i] + math.copysign(_SLACK, surprise[i])), run[i] / 2)


@helper
def _change(row: Floats, i: int, mean: float, count: float) -> None:
    old_count, old_mean = vector(row, OLD_COUNT), vector(row, OLD_MEAN)
    if not unsettled(row, i):
        expected, counted = means.believed(row, i)
        old_count[i], old_mean[i] = counted, expected if old_count[i] else old_mean[i]
    old_count[i] *= mean > old_mean[i]
    if not old_count[i] and vector(row, COUNT)[i] > _SETTLED:  # A leader has improved, and so the others may have.
        core.fill(vector(row, CHANGED_AT), row[at.ROUNDS])
    vector(row, CHANGED_AT)[i] = row[at.ROUNDS]
    _start_from(row, i, mean, count)


@helper
def _mends(row: Floats, i: int, loss: float, expected: float, variance: float) -> bool:
    old_count, old_mean, odds = vector(row, OLD_COUNT), vector(row, OLD_MEAN), vector(row, ODDS)
    if old_count[i]:
        odds[i] = max(odds[i] + ((loss - expected) ** 2 - (loss - old_mean[i]) ** 2) / (2 * variance), 0.0)
    if odds[i] <= _MENDED:
        return False
    _start_from(row, i, old_mean[i], old_count[i])
    old_count[i] = 0.0
    units.narrow(row, means.worst(row))
    return True


@inlined
def _start_from(row: Floats, i: int, mean: float, count: float) -> None:
    means.replace(row, i, mean, count, row[at.ROUNDS] - vector(row, CHANGED_AT)[i])
    vector(row, SURPRISE)[i] = vector(row, BURST)[i] = vector(row, ODDS)[i] = 0.0


@inlined
def in_burst(row: Floats, i: int) -> bool:
    """Whether its latest loss is wild, and not the first. It may be an outage, which must not spoil the past."""
    return bool(abs(vector(row, BURST)[i]) > 1)


@inlined
def unsettled(row: Floats, i: int) -> bool:
    """Whether it has worsened so lately that its losses say little of any other expert's."""
    return bool(vector(row, OLD_COUNT)[i] > 0 and vector(row, COUNT)[i] < _SETTLED)


@inlined
def collapsed(row: Floats, i: int) -> bool:
    """Whether it is still worse than it was, and than is now usual, by more than the noise in a loss."""
    worse_by = means.believed(row, i)[0] - max(vector(row, OLD_MEAN)[i], row[USUAL])
    return bool(vector(row, OLD_COUNT)[i] > 0 and worse_by > math.sqrt(row[NOISE]))
