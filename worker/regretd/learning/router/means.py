"""Each expert's mean loss, by two Kalman filters: one for steady experts, and one for experts that drift."""

import math

from regretd.jit import Floats, helper, inlined
from regretd.learning import layout as at
from regretd.learning.router.state import COUNT, DRIFT, LEARNT, NOISE, RECENT_COUNT, REPORTS, USUAL, VARIANCE, vector

OLD = 40_000  # Rounds, after which a learner explores no less than it did
MEMORY = 2000  # Losses, for variances and the usual loss

_YOUNG, _FADE = 3000, 0.6  # Past its youth, a learner's evidence fades in proportion to its age.
_WANDER = 1e-5  # The variance that drift adds to a mean in one round, in that of a loss
_DRIFT_ODDS = 10  # Log-odds either way, at most
_POOLED = 40  # Losses that the variance of all experts is worth, in that of one
_LEAST_VARIANCE = 1e-12
_WILDEST = 25.0  # A squared error, in variances


@inlined
def believed(row: Floats, i: int) -> tuple[float, float]:
    """The mean, which is the usual loss until there is more to go on, and how many losses it is worth."""
    which = RECENT_COUNT if row[DRIFT] > _DRIFT_ODDS else COUNT
    count, prior = vector(row, which)[i], 1 / (2 + vector(row, REPORTS)[i])
    return (count * vector(row, which + 1)[i] + prior * row[USUAL]) / (count + prior), count


@inlined
def variance(row: Floats, i: int) -> float:
    """Of one of its losses."""
    own = min(vector(row, REPORTS)[i], row[LEARNT], MEMORY)
    return float((own * vector(row, VARIANCE)[i] + _POOLED * row[NOISE]) / (own + _POOLED) + _LEAST_VARIANCE)


@helper
def learn(row: Floats, i: int, loss: float, decay: float) -> None:
    mean, count = believed(row, i)
    if count > 3 and row[NOISE]:
        evidence = _misfit(row, COUNT, i, loss) - _misfit(row, RECENT_COUNT, i, loss)
        row[DRIFT] = min(max(row[DRIFT] + evidence, 0.0), 2.0 * _DRIFT_ODDS)

    square, rounds = (loss - mean) ** 2 / (1 + 1 / (count + 1)), row[at.ROUNDS]
    row[NOISE] += (square - row[NOISE]) / min(max(row[LEARNT], 1.0), MEMORY)
    row[LEARNT] += 1
    vector(row, VARIANCE)[i] += (square - vector(row, VARIANCE)[i]) / min(vector(row, REPORTS)[i] + 1, MEMORY)

    fade, steady, recent = (
        _FADE / min(rounds, OLD) if rounds > _YOUNG else 0.0,
        vector(row, COUNT),
        vector(row, RECENT_COUNT),
    )
    for j in range(len(steady)):
        steady[j] *= decay * (1 - fade)
        recent[j] *= decay / (1 + fade + _WANDER * recent[j])
    for which in (COUNT, RECENT_COUNT):
        vector(row, which)[i] += 1
        vector(row, which + 1)[i] += (loss - vector(row, which + 1)[i]) / vector(row, which)[i]


@inlined
def _misfit(row: Floats, which: int, i: int, loss: float) -> float:
    """How unlikely one of the filters found this loss."""
    spread = 1 + 1 / (vector(row, which)[i] + 0.5)
    square = (loss - vector(row, which + 1)[i]) ** 2 / (spread * variance(row, i))
    return float(min(square, _WILDEST) + math.log(spread)) / 2


@helper
def replace(row: Floats, i: int, mean: float, count: float, age: float) -> None:
    """With evidence from `age` rounds ago."""
    vector(row, COUNT)[i], vector(row, RECENT_COUNT)[i] = count, count / (1 + _WANDER * age * count)
    vector(row, COUNT + 1)[i] = vector(row, RECENT_COUNT + 1)[i] = mean
