"""From what is believed of each expert to its share of the traffic."""

import math

from regretd.jit import Floats, inlined, kernel
from regretd.learning import core
from regretd.learning import layout as at
from regretd.learning.router import context, means, silence, state
from regretd.learning.router.state import NOISE, vector

_SHARP = 3.1
_FLOOR = 0.35
_OWN_VARIANCE = 0.45  # The share of a noisier expert's doubt that goes by its own variance, not the leader's
_PROBE_EVERY, _PROBE_SLOWING = 50, 200  # Requests; and how many more must pass to add one to that
_ALL_PROBES, _EAGEREST_PROBE = 0.25, 0.2
_ROLL_CALL = 3  # Over an overdue leader's count of unanswered asks, the share that goes to the others
_UNDERFLOW = 700


@inlined
def estimate(row: Floats, fields: Floats, n: int, i: int) -> tuple[float, float, float]:
    """An expert's expected loss in this context, the variance of that, and the context's part in it."""
    (mean, count), variance = means.believed(row, i), means.variance(row, i)
    correction, doubt = context.correction(fields, n, i, variance, row[NOISE])
    return mean + correction, variance / (count + 0.5) + doubt, correction


@kernel
def route(row: Floats, offered: Floats, fields: Floats, p: Floats) -> None:
    """Maillard sampling: a weight falls with the square of the gap to the leader, over the doubt in that gap."""
    n, leader, on_offer = len(p), -1, 0
    for i in range(n):
        if not math.isnan(offered[i]):
            p[i], on_offer = estimate(row, fields, n, i)[0], on_offer + 1
            if leader < 0 or (silence.silent(row, i), p[i]) < (silence.silent(row, leader), p[leader]):
                leader = i
    least, least_doubt, _ = estimate(row, fields, n, max(leader, 0))
    leader_variance, total = means.variance(row, max(leader, 0)), 0.0
    for i in range(n):
        if math.isnan(offered[i]) or silence.silent(row, i) > silence.silent(row, leader):
            p[i] = 0.0
        elif row[NOISE]:
            noisier = max(1 - leader_variance / means.variance(row, i), 0.0)
            doubt = estimate(row, fields, n, i)[1] * (1 - (1 - _OWN_VARIANCE) * noisier)
            exponent = _SHARP * (p[i] - least) ** 2 / (2 * (doubt + least_doubt))
            p[i] = math.exp(-min(exponent, _UNDERFLOW)) * doubt / (doubt + least_doubt)
        else:
            p[i] = 1.0
        total += p[i]

    worth_probing, scale, total = least + 2 * math.sqrt(least_doubt), 1 / total, 0.0
    for i in range(n):
        if not math.isnan(offered[i]):
            p[i] = max(p[i] * scale, _floor(row, fields, i, leader, on_offer, worth_probing))
            total += p[i]
    core.scale(p, 1 / total)


@inlined
def _floor(row: Floats, fields: Floats, i: int, leader: int, on_offer: int, worth_probing: float) -> float:
    """An expert's least share: more if it may be about to lead again, or if its answer would show a silent leader."""
    since_change, overdue_at = row[at.ROUNDS] - vector(row, state.CHANGED_AT)[i], vector(row, state.OVERDUE_AT)
    floor = _FLOOR / on_offer / math.sqrt(min(since_change, means.OLD) + 16)
    if silence.silent(row, i):
        return max(floor, _probe(row[at.DRAWS] - overdue_at[i], on_offer))
    if overdue_at[leader]:
        floor = max(floor, _ROLL_CALL / max(on_offer - 1, 1) / vector(row, state.UNANSWERED)[leader])
    as_it_was = vector(row, state.OLD_MEAN)[i]
    if vector(row, state.OLD_COUNT)[i] and as_it_was + estimate(row, fields, len(overdue_at), i)[2] < worth_probing:
        floor = max(floor, min(_probe(since_change, on_offer) * math.exp(vector(row, state.ODDS)[i]), _EAGEREST_PROBE))
    return floor


@inlined
def _probe(since: float, on_offer: int) -> float:
    return min(1 / (_PROBE_EVERY + since / _PROBE_SLOWING), _ALL_PROBES / on_offer)
