"""Exponential weights: a regret vector R and a temperature tau, fixed or self-tuned, and the bounds that they give.

For matrix learners the same functions apply to the eigenvalues of R.
"""

import math

from regretd.jit import Floats, helper, inlined, kernel
from regretd.learning import core
from regretd.learning import layout as at
from regretd.learning.layout import Plan

NUMBERS = ("tau", "gap", "squares", "spread")
TAU = at.COMMON  # In the sender's units
GAP = TAU + 1  # G: the summed growth of psi
SQUARES = TAU + 2  # Q: the summed squares of each round's spread, in the unit that S calls for
SPREAD = TAU + 3  # S: the largest spread
NEXT = TAU + 4

TINY, TINY_UNIT = 2.0**-450, 2.0**-600  # Spreads below the first count in the second, or their squares would vanish.
_COLDEST = 1e-6  # Of R's spread: any colder, and a forgetting learner's weights are rounding noise.
_FORGOTTEN = 1e-100


def join(numbers: Floats, vectors: Floats, before: int) -> None:
    """A self-tuned bound holds for more experts if Q and S grow with ln n."""
    if before > 1:
        growth, tiny = math.log(vectors.shape[1]) / math.log(before), numbers[SPREAD] < TINY
        numbers[SPREAD] *= growth
        numbers[SQUARES] *= growth
        if tiny and numbers[SPREAD] >= TINY:
            numbers[SQUARES] = numbers[SQUARES] * TINY_UNIT * TINY_UNIT


@kernel
def serve(row: Floats, plan: Plan, offered: Floats, p: Floats) -> None:
    """p = softmax(R / tau)"""
    core.softmax(core.vector(row, plan, len(p), 0), row[TAU], offered, p)


@helper
def tune(row: Floats, plan: Plan, regrets: Floats, psi_before: float, spread: float, p: Floats) -> tuple[float, float]:
    """Finish a round whose regrets r are already in R: set tau, forget, and leave the next distribution in p.

    Self-tuning is AdaHedge (de Rooij, van Erven, Gruenwald and Koolen 2014): G += psi(R + r) - psi(R), and
    tau = max(tau, G / ln n). Returns the new psi, and the factor by which R was forgotten.
    """
    tau, kept = row[TAU], 1.0
    psi = core.softmax(regrets, tau, regrets, p)
    if plan.epsilon == 0 and len(p) > 1:
        row[GAP] += psi - psi_before
        row[TAU] = max(tau, row[GAP] / math.log(len(p)))
    if row[SPREAD] < TINY <= spread:
        row[SQUARES] = row[SQUARES] * TINY_UNIT * TINY_UNIT
    row[SPREAD] = max(row[SPREAD], spread)
    spread /= _unit(row)
    row[SQUARES] += spread * spread
    if plan.decay < 1:
        kept = _forget(row, plan, regrets)
    if kept < 1 or row[TAU] != tau:
        psi = core.softmax(regrets, row[TAU], regrets, p)
    return psi, kept


@inlined
def _unit(row: Floats) -> float:
    return TINY_UNIT if row[SPREAD] < TINY else 1.0


@helper
def _forget(row: Floats, plan: Plan, regrets: Floats) -> float:
    kept: float = plan.decay
    if plan.epsilon == 0:
        if row[SPREAD] * kept < _FORGOTTEN:
            kept = 0.0
        low, high, _ = core.extremes(regrets)
        row[TAU] = kept * max(row[TAU], _COLDEST * (high - low))
        row[GAP] *= kept
        row[SPREAD] *= kept
        row[SQUARES] *= kept
    row[SQUARES] *= kept
    core.scale(regrets, kept)
    return kept


@kernel
def self_tuned_bound(row: Floats, plan: Plan, n: int) -> None:
    """sqrt(Q ln n) + S (4/3 ln n + 2)"""
    ln_n = math.log(n)
    row[at.BOUND] = math.sqrt(row[SQUARES] * ln_n) * _unit(row) + row[SPREAD] * (4 / 3 * ln_n + 2)


@kernel
def fixed_bound(row: Floats, plan: Plan, n: int) -> None:
    """epsilon L + ln n / epsilon; or tau ln n + Q / 8 tau, after forgetting or an absent or new expert."""
    ln_n = math.log(n)
    if row[at.THEOREM] == at.GENERAL or plan.decay < 1:
        row[at.BOUND] = row[TAU] * ln_n + row[SQUARES] * _unit(row) / (8 * row[TAU]) * _unit(row)
    else:
        best = max(row[at.LOSS] - row[at.ROUNDS] * plan.low - row[at.REGRET], 0.0)
        row[at.BOUND] = plan.epsilon * best + (plan.high - plan.low) * ln_n / plan.epsilon
        if plan.matrices:
            row[at.BOUND] /= 1 - plan.epsilon
