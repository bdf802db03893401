"""What every rule shares: weights from regrets, the reported figures, and a draw."""

import math

import numpy as np

from regretd.errors import Unfit
from regretd.jit import Floats, helper, inlined
from regretd.jit.memory import part
from regretd.learning import layout as at
from regretd.learning.layout import Plan

SAME_DISTRIBUTION = 1e-12
SUM_TOLERANCE = 1e-2  # Senders round their probabilities.
_UNDERFLOW = -746  # Below it exp gives 0, but slowly.


@inlined
def vector(row: Floats, plan: Plan, n: int, which: int) -> Floats:
    return part(row, plan.numbers + which * n, n)


@helper
def extremes(values: Floats) -> tuple[float, float, int]:
    """The least and greatest of the values that are not NaN, and how many those are."""
    low, high, count = math.inf, -math.inf, 0
    for i in range(len(values)):
        value = values[i]
        low = value if value < low else low
        high = value if value > high else high
        count += value == value
    return low, high, count


@helper
def scale(values: Floats, factor: float) -> None:
    for i in range(len(values)):
        values[i] *= factor


@helper
def fill(values: Floats, value: float) -> None:
    for i in range(len(values)):
        values[i] = value


@helper
def add_evenly(offered: Floats, share: float, p: Floats) -> None:
    each = share / extremes(offered)[2]
    for i in range(len(p)):
        p[i] += 0.0 if math.isnan(offered[i]) else each


@helper
def ranked(values: Floats, rank: int) -> float:
    """The value that has `rank` others before it, leaving out NaN. It halves their range, so it need not move them."""
    low, high, _ = extremes(values)
    while low < high:
        middle, below, above, count = (low + high) / 2, low, high, 0
        middle = middle if middle < high else low
        for i in range(len(values)):
            value = values[i]
            below = value if below < value <= middle else below
            above = value if middle < value < above else above
            count += value <= middle
        low, high = (low, below) if count > rank else (above, high)
    return low


@helper
def softmax(regrets: Floats, tau: float, present: Floats, p: Floats) -> float:
    """Set p to softmax(R / tau) where `present` is not NaN, and return psi(R) = tau ln mean exp(R / tau)."""
    top, total = -math.inf, 0.0
    for i in range(len(p)):
        top = regrets[i] if regrets[i] > top and present[i] == present[i] else top
    for i in range(len(p)):
        if present[i] != present[i]:
            p[i] = 0.0
        elif tau > 0:
            exponent = (regrets[i] - top) / tau
            p[i] = 0.0 if exponent < _UNDERFLOW else math.exp(exponent)
        else:
            p[i] = regrets[i] == top
        total += p[i]
    for i in range(len(p)):
        p[i] /= total
    return top + tau * math.log(total / len(p))


@helper
def report(row: Floats, plan: Plan, answer: Floats) -> None:
    """Copy the row's figures into the answer."""
    total = 0.0 if math.isnan(row[at.BOUND]) else row[at.BOUND]
    for i in range(plan.numbers):
        total += 0.0 if i == at.BOUND else row[i]
    require_finite(total)
    answer[at.ANSWER_ROUND] = row[at.ROUNDS] + 1
    answer[at.ANSWER_LOSS] = row[at.LOSS]
    answer[at.ANSWER_REGRET] = row[at.REGRET]
    answer[at.ANSWER_BOUND] = row[at.BOUND]


@inlined
def require_finite(total: float) -> None:
    if not math.isfinite(total):
        raise Unfit("out_of_range", "the event's result is not finite; send smaller numbers")


@helper
def draw(row: Floats, p: Floats) -> int:
    """Sample from p with the learner's next random number, a pure function of its stream and count (SplitMix64)."""
    row[at.DRAWS] += 1
    z = np.uint64(row[at.STREAM]) + np.uint64(row[at.DRAWS]) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return pick(p, float((z ^ (z >> np.uint64(31))) >> np.uint64(11)) / 2.0**53)


@inlined
def pick(p: Floats, uniform: float) -> int:
    """Invert the cumulative distribution. Whatever the rounding, an expert of probability 0 is never picked."""
    choice = 0
    for i in range(len(p)):
        choice = i if (p[i] > 0) & (uniform >= 0) else choice
        uniform -= p[i]
    return choice
