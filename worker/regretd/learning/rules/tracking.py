"""AdaHedge with a floor under the weights, to follow a new leader, and a cap on the losses, to survive an outlier.

The weights come from scores, which are regrets but for the floor and the cap. docs/rules.md proves the bound.
"""

import math

from regretd.jit import Floats, helper, inlined, kernel
from regretd.jit.memory import part
from regretd.learning import core, losses, temperature
from regretd.learning import layout as at
from regretd.learning.layout import Plan, Round
from regretd.learning.rule import Rule
from regretd.learning.temperature import GAP, TAU

CUT = GAP + 1  # C: what the cap cut off, and what G left out
WIDEST = CUT + 1  # W: the largest spread of a round's capped losses
ROOT = WIDEST + 1  # The root of Q, those spreads' summed squares. It equals W until a second round has had a spread.

GROWTH = 4  # Of W in a round, at most
WHILE_AHEAD = 0.1  # Of psi's growth, G counts this much while the learner is ahead of every expert.


@kernel
def learn(row: Floats, plan: Plan, round: Round, p: Floats) -> None:
    n = len(p)
    scores, regrets = core.vector(row, plan, n, 0), core.vector(row, plan, n, 1)
    low, high, present = core.extremes(round.losses)
    psi = core.softmax(scores, row[TAU], scores, p)
    if present < n:
        core.softmax(scores, row[TAU], round.losses, p)
    if row[ROOT] == row[WIDEST] > GROWTH * (high - low) > 0:
        _start_afresh(row, scores)
        psi = 0.0

    cap = GROWTH * row[WIDEST] if row[WIDEST] else math.inf
    losses.add_regrets(scores, round.losses, low, cap, p)
    for i in range(n if high - low > cap else 0):
        if round.losses[i] - low > cap:
            row[CUT] += p[i] * (round.losses[i] - low - cap)
    spread = min(high - low, cap)
    row[WIDEST], row[ROOT] = max(row[WIDEST], spread), math.hypot(row[ROOT], spread)
    losses.score(row, round, low, regrets, p)

    # Each change of leader raises psi. Counted in full, a hundred changes would make the next ten times as slow.
    gap = max(core.softmax(scores, row[TAU], scores, p) - psi, 0.0)
    counted = gap * WHILE_AHEAD if row[at.REGRET] < 0 and plan.decay == 1 else gap
    row[GAP] += counted
    row[CUT] += gap - counted
    complexity = _complexity(row, plan, n)
    row[TAU] = max(row[TAU], row[GAP] / complexity)
    if plan.decay < 1:  # Forgetting does the floor's job. It also keeps tau small, and the floor would be too near.
        core.scale(part(row, TAU, len(row) - TAU), plan.decay)
    else:
        floor = core.extremes(scores)[1] - 2 * row[TAU] * complexity
        for i in range(n):
            scores[i] = max(scores[i], floor)
    core.softmax(scores, row[TAU], scores, p)


@helper
def _start_afresh(row: Floats, scores: Floats) -> None:
    """Nothing could cap the first spread. Now the second shows it to have been an outlier."""
    row[CUT] += max(core.extremes(scores)[1], 0.0)
    row[TAU] = row[GAP] = row[WIDEST] = row[ROOT] = 0.0
    core.fill(scores, 0.0)


@inlined
def _complexity(row: Floats, plan: Plan, n: int) -> float:
    """L, in place of AdaHedge's ln n. The floor is at exp(-2 L) of the leader's weight."""
    return math.log(max(n, 2)) if plan.decay < 1 else math.log(n * (row[at.ROUNDS] + 1) ** 2) / 2


@kernel
def bound(row: Floats, plan: Plan, n: int) -> None:
    """sqrt(Q L) / 2 + W + tau (ln n + 1) + 2 C"""
    most_gap = row[ROOT] * math.sqrt(_complexity(row, plan, n)) / 2 + row[WIDEST]
    row[at.BOUND] = most_gap + row[TAU] * (math.log(n) + 1) + 2 * row[CUT]


RULES = [
    Rule(
        name="tracking",
        kind=at.EXPERTS,
        default=True,
        numbers=("tau", "gap", "cut", "widest", "root"),
        vectors=("scores", "regrets"),
        serve=temperature.serve,
        learn=learn,
        bound=bound,
    )
]
