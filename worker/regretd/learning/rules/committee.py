"""A blend that tunes its own memory. Its members are ML-Poly, exponential weights that soon forget, and the mean.

Each member votes with a blend of its own, and has a say that follows how well its votes have done.
"""

import math

from regretd.jit import Floats, helper, inlined, kernel
from regretd.jit.memory import part
from regretd.learning import core, forecasts, guard
from regretd.learning import layout as at
from regretd.learning.layout import Plan, Round
from regretd.learning.rule import Rule
from regretd.learning.rules import mlpol

LONG, SHORT, MEAN, MEMBERS = range(4)

PEAKS = guard.NEXT  # ML-Poly's B, for LONG and SHORT
LOSSES = PEAKS + 2  # Each member's, in usual errors
RUN = LOSSES + MEMBERS  # The blend's loss since it last blended. Outcomes that come together are one piece of evidence.
SQUARES = RUN + 1  # Of the earlier runs, summed

VOTES = guard.NOTES  # In a request's notes

_SHORT_DECAY, _SAY_DECAY = 2 ** (-1 / 30), 2 ** (-1 / 3000)
_WORST_VOTE = 100.0  # Usual errors


@kernel
def screen(row: Floats, plan: Plan, round: Round, p: Floats) -> None:
    guard.screen(row, round)
    for member in range(MEMBERS):
        _mix(row, plan, round.offered, 1.0 * (member == LONG), 1.0 * (member == SHORT), 1.0 * (member == MEAN), p)
        round.notes[VOTES + member] = forecasts.blend(round.offered, p)
    if row[RUN]:
        row[SQUARES], row[RUN] = row[SQUARES] + row[RUN] ** 2, 0.0
        _forget_says(row, _SAY_DECAY)


@kernel
def serve(row: Floats, plan: Plan, offered: Floats, p: Floats) -> None:
    """A member's say is in proportion to exp(-its loss / tau), where tau is twice the root of the runs' squares."""
    losses, tau = part(row, LOSSES, MEMBERS), max(2 * math.sqrt(row[SQUARES] + row[RUN] ** 2), 1e-100)
    least = core.extremes(losses)[0]
    long, short = math.exp((least - losses[LONG]) / tau), math.exp((least - losses[SHORT]) / tau)
    mean = math.exp((least - losses[MEAN]) / tau)
    total = long + short + mean
    _mix(row, plan, offered, long / total, short / total, mean / total, p)


@helper
def _mix(row: Floats, plan: Plan, offered: Floats, long: float, short: float, mean: float, p: Floats) -> None:
    """The members' weights, by their says. ML-Poly would not do for SHORT: it lurches once its regrets have faded."""
    core.fill(p, 0.0)
    if short:
        (regrets, squares), total = _vectors(row, plan, len(p), SHORT), 0.0
        for i in range(len(p)):
            if not math.isnan(offered[i]):
                scale = row[PEAKS + SHORT] + squares[i]
                p[i] = math.exp(2 * regrets[i] / math.sqrt(scale)) if scale else 1.0
                total += p[i]
        core.scale(p, short / total)
    if long:
        regrets, squares = _vectors(row, plan, len(p), LONG)
        mlpol.add_weights(regrets, squares, row[PEAKS + LONG], offered, long, p)
    if mean:
        core.add_evenly(offered, mean, p)


@inlined
def _vectors(row: Floats, plan: Plan, n: int, member: int) -> tuple[Floats, Floats]:
    return core.vector(row, plan, n, 2 * member), core.vector(row, plan, n, 2 * member + 1)


@kernel
def learn(row: Floats, plan: Plan, round: Round, p: Floats) -> None:
    forecasts.score(row, plan, round)
    if guard.hear(row, round):  # Forget all but the real regrets.
        core.fill(part(row, PEAKS, len(row) - PEAKS - len(p)), 0.0)
    outcome = guard.tamed_outcome(row, plan, round)
    if not guard.in_disarray(row, round):
        _teach(row, plan, round, outcome)
    serve(row, plan, core.vector(row, plan, len(p), 0), p)


@helper
def _teach(row: Floats, plan: Plan, round: Round, outcome: float) -> None:
    """Each member learns from the vote that it cast at the time."""
    for member in range(MEMBERS):
        vote = round.notes[VOTES + member]
        row[LOSSES + member] += _relative_loss(row, plan, vote - outcome)
        if member != MEAN:
            regrets, squares = _vectors(row, plan, round.size, member)
            slope = forecasts.loss_and_slope(plan, vote, outcome)[1]
            decay = plan.decay * (_SHORT_DECAY if member == SHORT else 1.0)
            row[PEAKS + member] = mlpol.update(regrets, squares, row[PEAKS + member], round.offered, vote, slope, decay)
    row[RUN] += _relative_loss(row, plan, round.blend - outcome)
    _forget_says(row, plan.decay)


@helper
def _relative_loss(row: Floats, plan: Plan, error: float) -> float:
    """So that a stormy spell does not outweigh the calm after it."""
    relative = min(max(error / row[guard.ERROR], -_WORST_VOTE), _WORST_VOTE) if row[guard.ERROR] else 0.0
    return forecasts.loss_and_slope(plan, relative, 0.0)[0]


@inlined
def _forget_says(row: Floats, decay: float) -> None:
    core.scale(part(row, LOSSES, MEMBERS + 1), decay)
    row[SQUARES] *= decay * decay


RULES = [
    Rule(
        name="committee",
        kind=at.FORECASTS,
        default=True,
        numbers=(*guard.NUMBERS, *["peak"] * 2, *["loss"] * MEMBERS, "run", "squares"),
        vectors=(*["regrets", "squares"] * 2, "real_regrets"),
        notes=VOTES + MEMBERS,
        screen=screen,
        serve=serve,
        learn=learn,
    )
]
