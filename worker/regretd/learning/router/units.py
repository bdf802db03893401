"""The learner's own units, in which no scale or shift of the losses shows, and no single loss is huge."""

from regretd.jit import Floats, helper, inlined
from regretd.learning.router import state
from regretd.learning.router.means import MEMORY
from regretd.learning.router.state import HIGH, LOW, ORIGIN, SEEN, TRIAL, TRIAL_HIGH, TRIAL_LOW, UNIT, USUAL

_REACH = 3  # Widths beyond the range, that a loss can count for
_RANGE_MEMORY = 100_000
_FARTHEST = 1e100  # So that squares are finite
_TRIAL_LOSSES, _OUTLIER = 12, 10
_TRIAL_OVER = -1


@helper
def measure(row: Floats, loss: float) -> float:
    if row[UNIT] and row[TRIAL] != _TRIAL_OVER:
        _try_unit(row, loss)
    if not row[SEEN]:
        row[ORIGIN] = loss
    if not row[UNIT]:
        row[UNIT] = abs(loss - row[ORIGIN])
    own, reach = (loss - row[ORIGIN]) / (row[UNIT] or 1.0), _REACH * _width(row)
    return float(min(max(own, row[LOW] - reach, -_FARTHEST), row[HIGH] + reach, _FARTHEST))


@helper
def widen(row: Floats, own: float) -> None:
    """Take a loss for one of the usual."""
    row[SEEN] += 1
    row[USUAL] += (own - row[USUAL]) / min(row[SEEN], MEMORY)
    row[LOW] = min(own, row[LOW] + (row[USUAL] - row[LOW]) / _RANGE_MEMORY)
    row[HIGH] = max(own, row[HIGH] + (row[USUAL] - row[HIGH]) / _RANGE_MEMORY)


@inlined
def narrow(row: Floats, worst: float) -> None:
    """After an outage, whose losses were not usual after all."""
    row[HIGH] = max(min(row[HIGH], worst), row[LOW])
    row[USUAL] = min(row[USUAL], row[HIGH])


@helper
def failure(row: Floats) -> tuple[float, float]:
    """What one counts as, in the learner's units and in the sender's."""
    own = row[HIGH] + _width(row)
    return own, row[ORIGIN] + own * (row[UNIT] or abs(row[ORIGIN]) or 1.0)


@inlined
def _width(row: Floats) -> float:
    return float(max(row[HIGH] - row[LOW], 1.0))


@helper
def _try_unit(row: Floats, loss: float) -> None:
    """Nothing could cap the two losses that set the unit. If the next are far closer together, start again, once."""
    row[TRIAL_LOW] = min(loss, row[TRIAL_LOW]) if row[TRIAL] else loss
    row[TRIAL_HIGH] = max(loss, row[TRIAL_HIGH]) if row[TRIAL] else loss
    row[TRIAL] += 1
    if row[TRIAL] >= _TRIAL_LOSSES and row[TRIAL_HIGH] > row[TRIAL_LOW]:
        row[TRIAL] = _TRIAL_OVER
        if row[UNIT] > _OUTLIER * (row[TRIAL_HIGH] - row[TRIAL_LOW]):
            state.forget(row)
