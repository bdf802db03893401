"""Each expert's mean loss, by two Kalman filters: one for steady experts, and one for experts that drift."""

import math

from regretd.jit import Floats, helper, inlined
from regretd.learning import layout as at
from regretd.learning.router.state import COUNT, DRIFT, LEARNT, NOISE, RECENT_COUNT, REPORTS, USUAL, VARIANCE, vector

OLD = 40_000  # Rounds, after which a learner explores no less than it did
MEMORY = 2000  # Losses, for variances and the usual loss

_YOUNG, _FADE = 3000, 0.55  # Past its youth, a learner's evidence fades in proportion to its age.
_WANDER = 1e-5  # The variance that drift adds to a mean in one round, in that of a loss
_DRIFT_ODDS = 10  # Log-odds either way, at most
_POOLED = 25  # Losses that the variance of all experts is worth, in that of one
_FAR = 10  # Standard deviations
_LEAST_VARIANCE = 1e-12


@inlined
def believed(row: Floats, i: int) -> tuple[float, float]:
    """The mean, which is the usual loss until there is more to go on, and how many losses it is worth."""
    which = RECENT_COUNT if row[DRIFT] > _DRIFT_ODDS else COUNT
    count, prior = vector(row, which)[i], 1 / (2 + vector(row, REPORTS)[i])
    return (count * vector(row, which + 1)[i] + prior * row[USUAL]) / (count + prior), count


@inlined
def variance(row: Floats, i: int) -> float:
    """Of one of its losses."""
    own = min(vector(row, COUNT)[i], MEMORY)
    return float((own * vector(row, VARIANCE)[i] + _POOLED * row[NOISE]) / (own + _POOLED) + _LEAST_VARIANCE)


@helper
def worst(row: Floats) -> float:
    """A loss that is well beyond what is expected of any expert."""
    found = -math.inf
    for i in range(len(vector(row, COUNT))):
        found = max(found, believed(row, i)[0] + _FAR * math.sqrt(variance(row, i)))
    return found


@helper
def pool(row: Floats, i: int, loss: float) -> None:
    """Learn what holds for all experts, before this one's means learn the loss."""
    if believed(row, i)[1] > 3 and row[NOISE]:
        evidence = _misfit(row, COUNT, i, loss) - _misfit(row, RECENT_COUNT, i, loss)
        row[DRIFT] = min(max(row[DRIFT] + evidence, 0.0), 2.0 * _DRIFT_ODDS)
    row[NOISE] += (_square(row, i, loss) - row[NOISE]) / min(max(row[LEARNT], 1.0), MEMORY)
    row[LEARNT] += 1


@inlined
def _square(row: Floats, i: int, loss: float) -> float:
    """The squared error, less the part that is the mean's own."""
    mean, count = believed(row, i)
    return (loss - mean) ** 2 / (1 + 1 / (count + 1))


@helper
def learn(row: Floats, i: int, loss: float, decay: float) -> None:
    rounds, variances, steady, recent = (
        row[at.ROUNDS],
        vector(row, VARIANCE),
        vector(row, COUNT),
        vector(row, RECENT_COUNT),
    )
    variances[i] += (_square(row, i, loss) - variances[i]) / min(steady[i] + 1, MEMORY)
    fade = _FADE / min(rounds, OLD) if rounds > _YOUNG else 0.0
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
    return float(square + math.log(spread)) / 2


@helper
def replace(row: Floats, i: int, mean: float, count: float, age: float) -> None:
    """With evidence from `age` rounds ago."""
    vector(row, VARIANCE)[i] = row[NOISE]
    vector(row, COUNT)[i], vector(row, RECENT_COUNT)[i] = count, count / (1 + _WANDER * age * count)
    vector(row, COUNT + 1)[i] = vector(row, RECENT_COUNT + 1)[i] = mean
