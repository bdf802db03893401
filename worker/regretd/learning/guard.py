"""Keeping wild forecasts out of a blend, and wild outcomes out of what it learns."""

import math

from regretd.jit import Floats, helper, inlined
from regretd.learning import core
from regretd.learning import layout as at
from regretd.learning.layout import Plan, Round

NUMBERS = ("count", "width", "error", "reach", "blend")
COUNT = at.COMMON  # Rounds that had a width
WIDTH = COUNT + 1  # The usual distance from the least to the greatest of a round's forecasts and its outcome
ERROR = COUNT + 2  # The blend's usual one
REACH = COUNT + 3  # How far from the blend a forecast has been set aside, and then proved right
BLEND = COUNT + 4  # The last that had its outcome
NEXT = COUNT + 5

LOW, HIGH, NOTES = range(3)  # A request's notes start with the least and the greatest forecast that the blend took in.

_WILD_FORECAST, _WILD_OUTCOME = 20, 10  # Times what is usual
_MEMORY = 100  # Rounds


@helper
def screen(row: Floats, round: Round) -> None:
    """Leave in `offered` the forecasts that are not wild."""
    forecasts, offered = round.forecasts, round.offered
    low, high, present = core.extremes(forecasts)
    if high - low > _limit(row, 0.0):
        # Between the two middle ones of an even number, the last blend decides.
        lower, upper = core.ranked(forecasts, present - 1 >> 1), core.ranked(forecasts, present >> 1)
        median = min(max(row[BLEND], lower), upper) if row[COUNT] else (lower + upper) / 2
        for i in range(len(forecasts)):
            offered[i] = abs(forecasts[i] - median)
        limit = _limit(row, core.ranked(offered, present - 1 >> 1))
        for i in range(len(forecasts)):
            offered[i] = math.nan if offered[i] > limit > 0 else forecasts[i]
        low, high, _ = core.extremes(offered)
    round.notes[LOW], round.notes[HIGH] = low, high


@helper
def _limit(row: Floats, median_distance: float) -> float:
    wild = _WILD_FORECAST * (1 + 9 / (row[COUNT] + 1))  # Less is known at first of what is usual.
    return float(max(wild * max(row[WIDTH], median_distance), 4 * row[REACH]))


@inlined
def set_aside(round: Round, expert: int) -> bool:
    return bool(round.forecasts[expert] < round.notes[LOW] or round.forecasts[expert] > round.notes[HIGH])


@helper
def hear(row: Floats, round: Round) -> bool:
    """Leave in `offered` the forecasts to learn from: those blended, and those set aside that proved right.

    Nothing could judge the first round. Returns whether this second one shows it to have been wild.
    """
    forecasts, outcome = round.forecasts, round.outcome
    for i in range(len(forecasts)):
        round.offered[i] = forecasts[i]
        if set_aside(round, i):
            if abs(forecasts[i] - outcome) < abs(round.blend - outcome) / 2:
                row[REACH] = max(row[REACH], abs(forecasts[i] - round.blend))
            else:
                round.offered[i] = math.nan
    low, high, _ = core.extremes(round.offered)
    width = max(high, outcome) - min(low, outcome)
    afresh = bool(row[COUNT] == 1 and row[WIDTH] > _WILD_FORECAST * width > 0)
    if afresh:
        row[COUNT] = row[WIDTH] = row[ERROR] = 0.0
    row[COUNT] += width > 0
    row[BLEND] = round.blend
    _accustom(row, WIDTH, width, 5)
    return afresh


@helper
def in_disarray(row: Floats, round: Round) -> bool:
    """Whether so many forecasts were wild that none could be set aside."""
    low, high, _ = core.extremes(round.offered)
    return high - low > 2 * _limit(row, 0.0)


@helper
def tamed_outcome(row: Floats, plan: Plan, round: Round) -> float:
    """Only under the square loss does it matter how far off an outcome is."""
    error = round.outcome - round.blend
    tamed = _accustom(row, ERROR, abs(error), _WILD_OUTCOME)
    if plan.loss_function != at.SQUARE or abs(error) <= max(tamed, row[REACH]):
        return round.outcome
    return round.blend + math.copysign(max(tamed, row[REACH]), error)


@helper
def _accustom(row: Floats, usual: int, size: float, most: float) -> float:
    """Move a usual size towards this one, cut to `most` times itself. Returns it as cut."""
    size = min(size, most * row[usual]) if row[usual] else size
    if size:  # Or a quiet spell would make all that follows it wild.
        row[usual] += (size - row[usual]) / min(max(row[COUNT], 1.0), _MEMORY)
    return size
