"""Every action, for a matrix learner."""

import math

from regretd.contract.state import Damaged
from regretd.engine import admission, answers, requests, transcript
from regretd.engine import events as e
from regretd.engine.records import CHANCE, MISFIT, SERVED
from regretd.engine.text import NOWHERE
from regretd.engine.work import Needs, Work, form, numbers, spare_floats
from regretd.errors import Unfit
from regretd.jit import Floats, helper, inlined, kernel
from regretd.jit.memory import part, put
from regretd.jit.structs import call
from regretd.learning import core
from regretd.learning import layout as at
from regretd.learning.layout import Plan

_NEVER_THREADED = 16  # A dimension


@kernel
def any_action(work: Work, plan: Plan, row: Floats, p: Floats, request: int) -> None:
    round, n = work.round, work.round.size
    learns, asks = work.action in (e.MATRIX, e.VECTOR), work.action == e.ASK
    if n > _NEVER_THREADED and not work.one_thread:
        raise Needs("one_thread")
    round.losses = round.vector = round.distribution = round.memo = part(row, 0, 0)
    if learns:
        _take_feedback(work, plan)
    round.draws, round.probability = learns or (asks and request == NOWHERE), 0.0
    remembers = asks and form(work, e.ID) != e.ABSENT and request == NOWHERE
    if remembers:
        requests.make_room(work, plan, NOWHERE)
        round.memo = spare_floats(work, plan.parts * n * (n + 1))
    elif request != NOWHERE and (learns or asks):
        _recall(work, plan, request)

    leaders = min(plan.top, n)
    count = plan.parts * n + (leaders * (plan.parts * n + 2) if leaders else plan.parts * n * n)
    count += leaders > 0 and work.action == e.VECTOR
    answer = answers.begin(work, work.action, at.ANSWER_HEADER + count, leaders)
    round.notes, before = spare_floats(work, plan.parts * n * n * learns * transcript.is_kept(work)), row[at.LOSS]
    call(plan.step, row, plan, round, answer)
    if learns and form(work, e.SERVED):  # Only now, so that a fault in the matrix itself is named first.
        _check_served(work)
    total = 0.0
    for i in range(at.ANSWER_HEADER, len(answer)):
        is_share = leaders and (i + 1 - at.ANSWER_HEADER - plan.parts * n) % (plan.parts * n + 2) == 0
        total += 0.0 if is_share else answer[i]
    core.require_finite(total)
    answers.finish(work, plan, answer, at.NOT_DRAWN, round.probability)
    work.spent += plan.parts**2 * n**3 // 8
    if remembers:
        requests.store(work, round.memo, 0.0, round.probability)
        transcript.request(work)
    elif learns:
        variance = round.variance if work.action == e.VECTOR else math.nan
        transcript.feedback(work, plan, round.notes, requests.serial_of(work, request), before, 0.0, variance)
        requests.spend(work, request)


@helper
def _take_feedback(work: Work, plan: Plan) -> None:
    """Put the matrix or vector in the round, with the rho that was served if that has the right shape."""
    round, rho, rho_parts = work.round, numbers(work, e.DISTRIBUTION), _parts(work, e.DISTRIBUTION)
    fits = _is_square(work) and len(rho) == round.size**2 * rho_parts
    if max(_parts(work, e.VALUES), fits * rho_parts) > plan.parts:
        raise Needs("complex")
    given = _interleaved(work, numbers(work, e.VALUES), _parts(work, e.VALUES), plan.parts)
    if work.action == e.MATRIX:
        round.losses = given
    else:
        round.vector = given
    if fits and admission.served_fields(work) == 1 << e.DISTRIBUTION:
        round.distribution = _interleaved(work, rho, rho_parts, plan.parts)


@helper
def _check_served(work: Work) -> None:
    admission.check_served(work, 1 << e.DISTRIBUTION, 0)
    if not _is_square(work):
        raise Unfit("wrong_shape", "served.distribution has another shape; send {square}, or that in both re and im")
    if not len(work.round.distribution):
        raise Unfit("wrong_shape", "served.distribution has dimension {served_size}; send {size}")


@helper
def _recall(work: Work, plan: Plan, request: int) -> None:
    round, memo, n = work.round, requests.numbers_in(work, request), work.round.size
    round.probability, round.memo = memo[CHANCE], part(memo, SERVED, len(memo) - SERVED)
    if len(round.memo) == n * (n + 1):  # The learner may have been real when it served this.
        round.memo = _interleaved(work, round.memo, 1, plan.parts)
    elif len(round.memo) != plan.parts * n * (n + 1):
        raise Damaged(MISFIT)


@inlined
def _is_square(work: Work) -> bool:
    return form(work, e.DISTRIBUTION) in (e.SQUARE, e.COMPLEX)


@inlined
def _parts(work: Work, column: int) -> int:
    return 2 if form(work, column) == e.COMPLEX else 1


@helper
def _interleaved(work: Work, entries: Floats, given_parts: int, parts: int) -> Floats:
    """A copy in which each real part is followed by its imaginary one, if the learner is complex."""
    count = len(entries) // given_parts
    copy = spare_floats(work, parts * count)
    if parts == 1:
        put(copy, 0, entries)
    for i in range(count if parts == 2 else 0):
        copy[2 * i], copy[2 * i + 1] = entries[i], entries[count + i] + 0.0 if given_parts == 2 else 0.0
    return copy
