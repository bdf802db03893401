"""AdaHedge on estimates: only the chosen expert's loss is seen."""

import math

import numpy as np

from regretd.jit import Floats, kernel
from regretd.learning import core, temperature
from regretd.learning import layout as at
from regretd.learning.layout import Plan, Round
from regretd.learning.rule import Rule

COUNT = temperature.NEXT  # Losses seen, discounted
BASELINE = COUNT + 1  # Their mean
_FAILURE = 4


def join(numbers: Floats, vectors: Floats, before: int) -> None:
    """A new expert starts level with the leader, or it would never be tried."""
    vectors[:, before:] = vectors[:, :before].max()
    temperature.join(numbers, vectors, before)


@kernel
def serve(row: Floats, plan: Plan, offered: Floats, p: Floats) -> None:
    """p = (1 - 1 / sqrt(t)) softmax(R / tau) + 1 / (n sqrt(t))"""
    temperature.serve(row, plan, offered, p)
    share = 1 / math.sqrt(row[COUNT] + 1)  # Without it, bad luck can starve the best expert for good.
    core.scale(p, 1 - share)
    core.add_evenly(offered, share, p)


@kernel
def learn(row: Floats, plan: Plan, round: Round, p: Floats) -> None:
    """Play a round in which the choice loses (loss - mean loss) / probability, and the others on offer nothing."""
    regrets, offered = core.vector(row, plan, len(p), 0), round.offered
    on_offer = core.extremes(offered)[2]
    psi = core.softmax(regrets, row[temperature.TAU], regrets, p)

    floor = 4 / (max(on_offer, 1) * math.sqrt(row[COUNT] + 1))  # Or one unlikely draw would outweigh all the rest.
    unscored = math.isnan(round.loss)
    if unscored:  # The largest estimate so far, times the floor, is about the largest distance from the mean.
        round.loss = row[BASELINE] + (_FAILURE * row[temperature.SPREAD] * floor or abs(row[BASELINE]) or 1.0)
    elif not row[COUNT]:
        row[BASELINE] = round.loss

    estimate = 0.0
    if round.choice != at.RETIRED and on_offer > 1:
        # Rounded, or last-bit differences between CPUs would grow into different choices.
        chance = float(np.float32(round.probability))
        estimate = (round.loss - row[BASELINE]) / max(chance, floor)
        for i in range(len(p)):
            if not math.isnan(offered[i]):
                regrets[i] += chance * estimate
        regrets[round.choice] -= estimate

    if not unscored:
        row[BASELINE] += (round.loss - row[BASELINE]) / (row[COUNT] + 1)
    row[COUNT] = (row[COUNT] + 1) * plan.decay
    row[at.LOSS] += round.loss
    row[at.ROUNDS] += 1
    temperature.tune(row, plan, regrets, psi, 0.0 if unscored else abs(estimate), p)


RULES = [
    Rule(
        name="adahedge",
        kind=at.BANDIT,
        numbers=(*temperature.NUMBERS, "count", "baseline"),
        vectors=("regrets",),
        join=join,
        serve=serve,
        learn=learn,
    )
]
