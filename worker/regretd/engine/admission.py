"""Whether the event in hand suits its learner. What only a change to the learner would mend, Python is asked for."""

import math

from regretd.contract.state import Damaged
from regretd.engine import entries, records, text
from regretd.engine import events as e
from regretd.engine.records import MISFIT
from regretd.engine.text import NOWHERE
from regretd.engine.work import ANY, Needs, Work, form, names, numbers, spare, spare_floats, string
from regretd.errors import Unfit
from regretd.jit import Floats, Octets, helper, inlined
from regretd.jit.memory import integers, item, lowest_bit, part, put
from regretd.learning import core
from regretd.learning import layout as at
from regretd.learning.layout import Plan

_LARGEST_SIZE = 1e18
_PLAN_BYTES = at.PLAN.itemsize


@helper
def action_of(work: Work) -> int:
    actions = work.events.heads[work.event].actions
    if actions == 1 << e.FORECASTS | 1 << e.OUTCOME:
        return e.FORECASTS
    if not actions or actions & actions - 1:
        raise Unfit("malformed", "the event has {actions}")
    return lowest_bit(actions)


@helper
def state_wants(work: Work, action: int) -> None:
    """Set the kind, size and names that the event wants of its learner. UNDECIDED stands for any scalar kind."""
    shape, given = form(work, e.VALUES), numbers(work, e.VALUES)
    work.kind, work.size, work.names = ANY, ANY, e.VALUES if shape == e.NAMED else ANY
    if action in (e.LOSSES, e.FORECASTS):
        work.kind = at.EXPERTS if action == e.LOSSES else at.FORECASTS
        work.size = len(given) if shape == e.PLAIN else ANY
    elif action in (e.MATRIX, e.VECTOR):
        if shape == e.ODD:
            raise Unfit("wrong_shape", "{action} has another shape; send {entries}, or that in both re and im")
        work.kind, work.size = at.MATRIX, len(given) // (2 if shape == e.COMPLEX else 1)
        work.size = int(math.sqrt(work.size)) if action == e.MATRIX else work.size
    elif action == e.OUTCOME:
        work.kind = at.FORECASTS
    elif action in (e.LOSS, e.FAILURE):
        work.kind = at.BANDIT
        if form(work, e.SERVED):
            _check_draw(work)
    elif action == e.ASK and shape != e.ALL:
        if shape == e.ODD:
            raise Unfit(
                "malformed", 'ask is {question}; send true, a list of experts, {"experts": n} or {"dimension": n}'
            )
        if (shape == e.PLAIN or len(given)) and not core.extremes(given)[2]:
            raise Unfit("wrong_shape", "ask offers no expert; offer at least one")
        work.kind = at.MATRIX if shape == e.DIMENSION else at.UNDECIDED
        work.size = int(min(given[0], _LARGEST_SIZE)) if shape >= e.EXPERTS else ANY
        work.size = len(given) if shape == e.PRESENT else work.size


@helper
def _check_draw(work: Work) -> None:
    check_served(work, 1 << e.CHOICE | 1 << e.PROBABILITY, 1 << e.DISTRIBUTION | 1 << e.OFFERED)
    named, offered = form(work, e.CHOICE) == e.NAMED, form(work, e.OFFERED)
    work.names = ANY if not named else e.OFFERED if offered else e.CHOICE
    found = not offered
    if offered == form(work, e.CHOICE):
        found = named and text.position_of(names(work, e.OFFERED), string(work, e.CHOICE)) != NOWHERE
        for i in range(len(numbers(work, e.OFFERED))):
            found |= numbers(work, e.OFFERED)[i] == numbers(work, e.CHOICE)[0]
    if not found:
        raise Unfit("wrong_shape", "served.choice is {choice}, which served.offered lacks; add it")


@helper
def check_served(work: Work, needed: int, optional: int) -> None:
    if served_fields(work) & ~optional != needed:
        raise Unfit("malformed", "served has {served}")


@helper
def served_fields(work: Work) -> int:
    """A bit for each one's column."""
    present = 0
    for column in range(e.DISTRIBUTION, e.COLUMNS):
        present |= (form(work, column) != e.ABSENT) << column
    return present


@helper
def admit(work: Work) -> Plan:
    """Check the learner's kind, settings and size, and return its plan."""
    head = records.head_of(work.record)
    if work.kind not in (ANY, head.kind + 0):
        if at.MATRIX in (work.kind, head.kind + 0) or at.UNDECIDED not in (work.kind, head.kind + 0):
            raise Unfit("wrong_kind", "this learner's kind is {kind}; send it {feedback}, or use another key")
        if work.kind != at.UNDECIDED:
            raise Needs("kind")
    slot = entries.find(work.plans, plan_key(work))
    if slot == NOWHERE:
        raise Needs("plan")
    planned, n = entries.value_of(work.plans, slot), head.size + 0
    plan, work.shares = item(planned, at.PLAN), part(planned, _PLAN_BYTES, len(planned) - _PLAN_BYTES)
    if head.numbers != plan.numbers + plan.parts * n * (plan.vectors + n * plan.matrices):
        raise Damaged(MISFIT)
    if (work.size != ANY and (work.size != n or head.name_bytes)) or (work.names != ANY and not head.name_bytes):
        raise Unfit("wrong_shape", "the event has {given}, but this learner has {held}; match it, or use another key")
    return plan


@helper
def plan_key(work: Work) -> Octets:
    """A plan is found by all that it depends on. That includes any settings that the event repeats, once checked."""
    profile, settings = records.profile_of(work.record), names(work, e.SETTINGS)
    repeats = form(work, e.SETTINGS) != e.ABSENT and not work.prepared
    work.scratch_used = 0  # Python finds the key here.
    key = spare(work, 8 + len(profile) + repeats * (8 + len(settings)))
    head = records.head_of(work.record)
    integers(key, 0, 1)[0] = head.kind | head.parts << 8
    end = put(key, 8, profile)
    if repeats:
        integers(key, end, 1)[0] = head.seed
        put(key, end + 8, settings)
    work.key_bytes = len(key)
    return key


@helper
def aligned(work: Work, column: int) -> tuple[Floats, int]:
    """A named column's numbers, or zeros, in the learner's order with NaN for the rest; and how many are unknown."""
    given, wanted, known = numbers(work, column), names(work, column), records.names_of(work.record)
    if len(given) and text.same(wanted, known):
        return given, 0
    result = spare_floats(work, work.round.size)
    if text.same(wanted, known):
        core.fill(result, 0.0)
        return result, 0
    core.fill(result, math.nan)
    length = text.index_length(len(result))
    index, seed = integers(spare(work, 8 * length), 0, length), work.table.seed
    text.make_index(known, index, seed)
    start = i = unknown = 0
    while start < len(wanted):
        end = text.end_of(wanted, start) + 1
        position = index[text.look_up(known, index, seed, part(wanted, start, end - start))]
        if position == NOWHERE:
            unknown += 1
        else:
            result[position] = given[i] if len(given) else 0.0
        start, i = end, i + 1
    return result, unknown


@helper
def experts_in(work: Work, column: int, may_join: bool) -> Floats:
    """A subset, as 0 for each expert in it and NaN for the others."""
    if form(work, column) == e.NAMED:
        offered, unknown = aligned(work, column)
        if unknown and may_join:
            raise Needs("names")
        return offered
    offered, positions = spare_floats(work, work.round.size), numbers(work, column)
    core.fill(offered, math.nan)
    for i in range(len(positions)):
        if positions[i] >= len(offered) or records.head_of(work.record).name_bytes:
            work.round.fault, work.round.column = positions[i], column
            raise Unfit("wrong_shape", "{stranger}; use this learner's experts, {known}")
        offered[int(positions[i])] = 0.0
    return offered


@helper
def per_expert(work: Work, plan: Plan) -> Floats:
    """The event's losses or forecasts."""
    given = numbers(work, e.VALUES)
    if form(work, e.VALUES) == e.NAMED:
        given = experts_in(work, e.VALUES, not work.prepared)
    low, high, present = core.extremes(given)
    if not present:
        raise Unfit("wrong_shape", "{action} has no expert present; give at least one a number")
    if low < plan.low or high > plan.high:
        raise Unfit("out_of_range", "{stray}, {outside}")
    return given


@inlined
def lone(work: Work, plan: Plan) -> float:
    """The event's loss or outcome, or NaN."""
    number = float(numbers(work, e.LONE)[0]) if form(work, e.LONE) else math.nan
    if number < plan.low or number > plan.high:
        raise Unfit("out_of_range", "{lone}, {outside}")
    return number


@helper
def served_shares(work: Work) -> Floats:
    """It may name experts that have retired since."""
    check_served(work, 1 << e.DISTRIBUTION, 1 << e.CHOICE | 1 << e.PROBABILITY | 1 << e.OFFERED)
    shares, named = numbers(work, e.DISTRIBUTION), records.head_of(work.record).name_bytes > 0
    if form(work, e.DISTRIBUTION) != (e.NAMED if named else e.PLAIN) or not (named or len(shares) == work.round.size):
        raise Unfit("wrong_shape", "served.distribution has another shape than losses; give it the same one")
    total = 0.0
    for i in range(len(shares)):
        total += -math.inf if shares[i] < 0 else 0.0 if math.isnan(shares[i]) else shares[i]
    if abs(total - 1) > core.SUM_TOLERANCE:
        raise Unfit(
            "out_of_range", "served.distribution sums to {total}; send probabilities that are at least 0 and sum to 1"
        )
    return aligned(work, e.DISTRIBUTION)[0] if named else shares
