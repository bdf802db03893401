"""Routing: only the chosen expert's loss is seen."""

import math

import numpy as np

from regretd.jit import Floats, leaf
from regretd.learning import core
from regretd.learning import layout as at
from regretd.learning.layout import Form


@leaf
def explore(row: Floats, offered: Floats, p: Floats) -> None:
    """Spread 1 / sqrt(t) of p evenly over the experts on offer. Without it, bad luck can starve the best for good."""
    share = 1 / math.sqrt(row[at.COUNT] + 1)
    each = share / core.extremes(offered)[2]
    for i in range(len(p)):
        if not math.isnan(offered[i]):
            p[i] = (1 - share) * p[i] + each


@leaf
def learn(row: Floats, form: Form, loss: float, memo: Floats, p: Floats) -> None:
    """Play a round in which the choice loses (loss - mean loss) / probability, and the others on offer nothing."""
    regrets, offered = row[at.HEADER : at.HEADER + len(p)], memo[at.MEMO_HEADER :]
    choice, on_offer = int(memo[at.CHOICE]), core.extremes(offered)[2]
    psi = core.softmax(regrets, row[at.TAU], regrets, p)

    estimate = 0.0
    if choice != at.RETIRED and on_offer > 1:
        # Rounded, or last-bit differences between CPUs would grow into different choices.
        chance = float(np.float32(memo[at.CHANCE]))
        # The floor keeps one unlikely draw from outweighing all the rest.
        estimate = (loss - row[at.BASELINE]) / max(chance, 4 / (on_offer * math.sqrt(row[at.COUNT] + 1)))
        for i in range(len(offered)):
            if not math.isnan(offered[i]):
                regrets[i] += chance * estimate
        regrets[choice] -= estimate

    row[at.BASELINE] += (loss - row[at.BASELINE]) / (row[at.COUNT] + 1)
    row[at.COUNT] = (row[at.COUNT] + 1) * form.decay
    row[at.LOSS] += loss
    row[at.ROUNDS] += 1
    core.tune(row, form, regrets, psi, abs(estimate), p)
