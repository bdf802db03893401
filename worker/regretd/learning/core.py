"""What every rule shares: a regret vector R, a temperature tau, and a draw.

For matrix learners the same functions apply to the eigenvalues of R.
"""

import math

import numpy as np

from regretd.jit import Floats, leaf
from regretd.learning import layout as at
from regretd.learning.layout import Form

SAME_DISTRIBUTION = 1e-12
_COLDEST = 1e-6  # Of R's spread: any colder, and a forgetting learner's weights are rounding noise.
_FORGOTTEN = 1e-100


@leaf
def extremes(values: Floats) -> tuple[float, float, int]:
    """The least and greatest of the values that are not NaN, and how many those are."""
    low, high, count = math.inf, -math.inf, 0
    for value in values:
        low = value if value < low else low
        high = value if value > high else high
        count += value == value
    return low, high, count


@leaf
def scale(values: Floats, factor: float) -> None:
    for i in range(len(values)):
        values[i] *= factor


@leaf
def softmax(regrets: Floats, tau: float, present: Floats, p: Floats) -> float:
    """Set p to softmax(R / tau) where `present` is not NaN, and return psi(R) = tau ln mean exp(R / tau)."""
    top, total = -math.inf, 0.0
    for i in range(len(p)):
        top = regrets[i] if regrets[i] > top and present[i] == present[i] else top
    for i in range(len(p)):
        if math.isnan(present[i]):
            p[i] = 0.0
        elif tau > 0:
            p[i] = math.exp((regrets[i] - top) / tau)
        else:
            p[i] = regrets[i] == top
        total += p[i]
    for i in range(len(p)):
        p[i] /= total
    return top + tau * math.log(total / len(p))


@leaf
def tune(row: Floats, form: Form, regrets: Floats, psi_before: float, spread: float, p: Floats) -> tuple[float, float]:
    """Finish a round whose regrets r are already in R: set tau, forget, and leave the next distribution in p.

    Self-tuning is AdaHedge (de Rooij, van Erven, Gruenwald and Koolen 2014): G += psi(R + r) - psi(R), and
    tau = max(tau, G / ln n). Returns the new psi, and the factor by which R was forgotten.
    """
    tau, kept = row[at.TAU], 1.0
    psi = softmax(regrets, tau, regrets, p)
    if form.epsilon == 0 and len(p) > 1:
        row[at.GAP] += psi - psi_before
        row[at.TAU] = max(tau, row[at.GAP] / math.log(len(p)))
    row[at.SQUARES] += spread * spread
    row[at.SPREAD] = max(row[at.SPREAD], spread)
    if form.decay < 1:
        kept = _forget(row, form, regrets)
    if kept < 1 or row[at.TAU] != tau:
        psi = softmax(regrets, row[at.TAU], regrets, p)
    return psi, kept


@leaf
def _forget(row: Floats, form: Form, regrets: Floats) -> float:
    kept: float = form.decay
    if form.epsilon == 0:
        if row[at.SPREAD] * kept < _FORGOTTEN:
            kept = 0.0
        low, high, _ = extremes(regrets)
        row[at.TAU] = kept * max(row[at.TAU], _COLDEST * (high - low))
        row[at.GAP] *= kept
        row[at.SPREAD] *= kept
        row[at.SQUARES] *= kept
    row[at.SQUARES] *= kept
    scale(regrets, kept)
    return kept


@leaf
def _bound(row: Floats, form: Form) -> float:
    if row[at.THEOREM] == at.VOID or form.kind == at.BANDIT or form.kind == at.FORECASTS:
        return math.nan
    ln_n = math.log(form.experts)
    if form.epsilon == 0:
        bound = math.sqrt(row[at.SQUARES] * ln_n) + row[at.SPREAD] * (4 / 3 * ln_n + 2)
    elif row[at.THEOREM] == at.GENERAL or form.decay < 1:
        bound = row[at.TAU] * ln_n + row[at.SQUARES] / (8 * row[at.TAU])
    else:
        best = max(row[at.LOSS] - row[at.ROUNDS] * form.low - row[at.REGRET], 0.0)
        bound = form.epsilon * best + (form.high - form.low) * ln_n / form.epsilon
        if form.kind == at.MATRIX:
            bound /= 1 - form.epsilon
    return float(bound)


@leaf
def report(row: Floats, form: Form, answer: Floats) -> None:
    """Bring the row's bound up to date, and copy its figures into the answer."""
    row[at.BOUND] = _bound(row, form)
    total = row[at.LOSS] + row[at.REGRET] + row[at.TAU] + row[at.GAP] + row[at.SQUARES] + row[at.PSI]
    if not math.isfinite(total) or math.isinf(row[at.BOUND]):
        raise FloatingPointError
    answer[at.ANSWER_ROUND] = row[at.ROUNDS] + 1
    answer[at.ANSWER_LOSS] = row[at.LOSS]
    answer[at.ANSWER_REGRET] = row[at.REGRET]
    answer[at.ANSWER_BOUND] = row[at.BOUND]


@leaf
def draw(row: Floats, p: Floats) -> int:
    """Sample from p with the learner's next random number, a pure function of its stream and count (SplitMix64)."""
    row[at.DRAWS] += 1
    z = np.uint64(row[at.STREAM]) + np.uint64(row[at.DRAWS]) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return pick(p, float((z ^ (z >> np.uint64(31))) >> np.uint64(11)) / 2.0**53)


@leaf
def pick(p: Floats, uniform: float) -> int:
    """Invert the cumulative distribution. Whatever the rounding, an expert of probability 0 is never picked."""
    choice = 0
    for i in range(len(p)):
        choice = i if p[i] > 0 and uniform >= 0 else choice
        uniform -= p[i]
    return choice
