"""What a learner serves: its rule's distribution, within the least and greatest shares that were set."""

import math

from regretd.jit import Floats, helper, inlined, kernel
from regretd.jit.memory import part
from regretd.jit.structs import call
from regretd.learning import core
from regretd.learning.layout import Plan

POSITION, LEAST, MOST, BOUND = range(4)  # A bound's numbers, and how many


@inlined
def serve(row: Floats, plan: Plan, offered: Floats, context: Floats, p: Floats) -> None:
    if plan.route:
        call(plan.route, row, offered, context, p)
    else:
        call(plan.serve, row, plan, offered, p)


@kernel
def serve_within(
    row: Floats, plan: Plan, offered: Floats, context: Floats, bounds: Floats, spare: Floats, p: Floats
) -> bool:
    """Hold experts to their bounds, and let the rule share the rest among the others, so it goes to the next best.

    Each pass holds those over or those under, whichever are further out in all. `spare` has
    two numbers for each expert. Returns False, with the bounds ignored, if all that are on offer are blocked.
    """
    free, q, left = part(spare, 0, len(p)), part(spare, len(p), len(p)), 1.0
    for i in range(len(p)):
        free[i], p[i] = offered[i], 0.0
    for at in range(0, len(bounds), BOUND):
        if not bounds[at + MOST]:
            free[int(bounds[at + POSITION])] = math.nan
    if not core.extremes(free)[2]:
        serve(row, plan, offered, context, p)
        return False

    while core.extremes(free)[2]:
        serve(row, plan, free, context, q)
        core.scale(q, max(left, 0.0))
        over, under = _beyond(bounds, free, q)
        if not over + under > 0:
            for i in range(len(p)):
                p[i] += q[i]
            return True
        for at in range(0, len(bounds), BOUND):
            i, limit = int(bounds[at + POSITION]), bounds[at + (MOST if over >= under else LEAST)]
            if not math.isnan(free[i]) and (q[i] > limit if over >= under else q[i] < limit):
                free[i], p[i], left = math.nan, limit, left - limit
    core.scale(p, 1 / p.sum())  # The caps leave some of the traffic over, and it has to go somewhere.
    return True


@helper
def _beyond(bounds: Floats, free: Floats, q: Floats) -> tuple[float, float]:
    over = under = 0.0
    for at in range(0, len(bounds), BOUND):
        i = int(bounds[at + POSITION])
        if not math.isnan(free[i]):
            over, under = over + max(q[i] - bounds[at + MOST], 0.0), under + max(bounds[at + LEAST] - q[i], 0.0)
    return over, under
