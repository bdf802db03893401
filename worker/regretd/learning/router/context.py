"""What a request's context adds to the experts' means: a correction for each field, shrunk towards none.

How far to shrink is learnt for each field, so one that tells nothing costs little.
"""

import math

from regretd.jit import Floats, helper, inlined
from regretd.jit.memory import part
from regretd.learning.layout import CELL, CONTEXT_HEAD
from regretd.learning.router import alarms

# A field's numbers: the variance between its values, as a weighted sum; and the value's losses, whatever the expert.
_PRODUCTS, _WEIGHTS, _COMMON_COUNT, _COMMON_SUM = range(CONTEXT_HEAD)
# Then a cell for each expert: its losses with this value, less what was expected without it.
_COUNT, _SUM, _SURPRISE = range(CELL)

_PRIOR, _PRIOR_WEIGHT = 0.03, 5  # A field's variance before any evidence, in that of a loss
_COMMON_PRIOR = 30  # Losses
_EXPLORED = 0.38  # Of the doubt in a correction
_REGULAR = 5  # Visits. Exploring for a value pays only if it comes back.
_FIELD_KEPT = 1 - 1e-5
_KEPT = 1 - 1 / 1500  # Of a value's evidence, each time that it comes up
_SLACK, _ALARM, _AFTER_ALARM = 0.5, 15, 5  # Standard deviations, twice; and losses


@inlined
def _cell(context: Floats, start: int, i: int) -> Floats:
    return part(context, start + CONTEXT_HEAD + CELL * i, CELL)


@inlined
def _shrink(context: Floats, start: int, i: int, variance: float, noise: float) -> float:
    between = max(context[start + _PRODUCTS] + _PRIOR_WEIGHT * _PRIOR * noise, 0.0)
    return float(
        between / (_cell(context, start, i)[_COUNT] * between + variance * (context[start + _WEIGHTS] + _PRIOR_WEIGHT))
    )


@inlined
def _common(context: Floats, start: int) -> float:
    return float(context[start + _COMMON_SUM] / (context[start + _COMMON_COUNT] + _COMMON_PRIOR))


@inlined
def correction(context: Floats, n: int, i: int, variance: float, noise: float) -> tuple[float, float]:
    """For one expert, and the doubt that it adds."""
    total = doubt = 0.0
    for start in range(0, len(context), CONTEXT_HEAD + CELL * n):
        shrink = _shrink(context, start, i, variance, noise)
        total += shrink * _cell(context, start, i)[_SUM]
        visits = context[start + _COMMON_COUNT]
        doubt += _EXPLORED * shrink * variance * visits / (visits + _REGULAR)
    return total, doubt


@helper
def common(context: Floats, n: int) -> float:
    """What it adds to all alike. That changes no choice, but would pass for noise."""
    total = 0.0
    for start in range(0, len(context), CONTEXT_HEAD + CELL * n):
        total += _common(context, start)
    return total


@helper
def learn(
    context: Floats, n: int, i: int, error: float, variance: float, noise: float, known: bool, decay: float
) -> None:
    """`error` is what is left after every correction, and `known` whether the expert's own mean is to be trusted."""
    kept = min(decay, _KEPT)
    for start in range(0, len(context), CONTEXT_HEAD + CELL * n):
        cell, field = _cell(context, start, i), part(context, start, CONTEXT_HEAD)
        own, shared = error + _shrink(context, start, i, variance, noise) * cell[_SUM], error + _common(context, start)
        if known:  # Two losses with one value covary by the variance between values.
            weight = 1 / (cell[_COUNT] + 10) / (1 + cell[_COUNT] / 30)
            field[_PRODUCTS] = _FIELD_KEPT * field[_PRODUCTS] + weight * own * cell[_SUM]
            field[_WEIGHTS] = _FIELD_KEPT * field[_WEIGHTS] + weight * cell[_COUNT]
        for j in range(n):
            _fade(_cell(context, start, j), kept)
        field[_COMMON_COUNT], field[_COMMON_SUM] = kept * field[_COMMON_COUNT] + 1, kept * field[_COMMON_SUM] + shared
        cell[_COUNT] += 1
        cell[_SUM] += own
        cell[_SURPRISE] = alarms.cusum(cell[_SURPRISE], error / math.sqrt(variance), _SLACK)
        if abs(cell[_SURPRISE]) > _ALARM:
            cell[_SURPRISE] = 0.0
            _fade(cell, min(_AFTER_ALARM / cell[_COUNT], 1.0))


@inlined
def _fade(cell: Floats, kept: float) -> None:
    cell[_COUNT] *= kept
    cell[_SUM] *= kept
