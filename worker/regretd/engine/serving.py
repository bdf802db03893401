"""The one way from a learner's numbers to the distribution that it serves."""

from regretd.engine import records, text
from regretd.engine.text import NOWHERE
from regretd.engine.work import Work, spare_floats
from regretd.errors import Unfit
from regretd.jit import Floats, Octets, helper, inlined, kernel
from regretd.jit.memory import floats, part, put
from regretd.learning import core, shares
from regretd.learning.layout import Plan
from regretd.learning.shares import BOUND, POSITION


@inlined
def everyone(plan: Plan, row: Floats, n: int) -> Floats:
    """A row has no NaN in its vectors, so one stands for all its experts being on offer."""
    return core.vector(row, plan, n, 0)


@helper
def serve(work: Work, plan: Plan, offered: Floats, context: Floats, p: Floats, to_draw: bool) -> None:
    if not plan.shares:
        shares.serve(records.row_of(work.record), plan, offered, context, p)
        return
    work.spent += plan.shares * len(work.record)
    spare = spare_floats(work, BOUND * plan.shares + 2 * len(p))
    if not serve_record(work.record, plan, work.shares, offered, context, spare, p) and to_draw:
        raise Unfit(
            "settings_conflict", "every expert on offer has a max share of 0; offer another, or configure shares"
        )


@kernel
def serve_record(
    record: Octets, plan: Plan, listed: Octets, offered: Floats, context: Floats, spare: Floats, p: Floats
) -> bool:
    """`listed` is what follows the plan: a bound for each of its shares, and then their names."""
    bounds, known = floats(listed, 0, BOUND * plan.shares), records.names_of(record)
    start, found = 8 * len(bounds), 0
    for at in range(0, len(bounds), BOUND):
        end = text.end_of(listed, start)
        position = (
            text.position_of(known, part(listed, start, end - start)) if len(known) else int(bounds[at + POSITION])
        )
        if position != NOWHERE and position < len(p):
            put(spare, found, part(bounds, at, BOUND))
            spare[found + POSITION], found = position, found + BOUND
        start = end + 1
    row, rest = records.row_of(record), part(spare, len(bounds), 2 * len(p))
    return shares.serve_within(row, plan, offered, context, part(spare, 0, found), rest, p)
