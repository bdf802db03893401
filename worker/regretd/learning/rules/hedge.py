"""Hedge and AdaHedge: every expert's loss is seen."""

import math

from regretd.jit import Floats, kernel
from regretd.learning import core, losses, temperature
from regretd.learning import layout as at
from regretd.learning.layout import Plan, Round
from regretd.learning.rule import Rule
from regretd.learning.temperature import TAU


def start(row: Floats, n: int, epsilon: float, width: float) -> None:
    row[TAU] = width / -math.log1p(-epsilon)


@kernel
def learn(row: Floats, plan: Plan, round: Round, p: Floats) -> None:
    """R += p . l - l"""
    regrets = core.vector(row, plan, len(p), 0)
    low, high, present = core.extremes(round.losses)
    psi = core.softmax(regrets, row[TAU], regrets, p)
    if present < len(p):
        core.softmax(regrets, row[TAU], round.losses, p)
        row[at.THEOREM] = max(row[at.THEOREM], at.GENERAL)
    losses.score(row, round, low, regrets, p)
    temperature.tune(row, plan, regrets, psi, high - low, p)


RULES = [
    Rule(
        name="hedge",
        kind=at.EXPERTS,
        numbers=temperature.NUMBERS,
        vectors=("regrets",),
        start=start,
        serve=temperature.serve,
        learn=learn,
        bound=temperature.fixed_bound,
    ),
    Rule(
        name="adahedge",
        kind=at.EXPERTS,
        numbers=temperature.NUMBERS,
        vectors=("regrets",),
        join=temperature.join,
        serve=temperature.serve,
        learn=learn,
        bound=temperature.self_tuned_bound,
    ),
]
