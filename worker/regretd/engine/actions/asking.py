"""Serving without learning."""

import math

from regretd.engine import admission, answers, contexts, records, requests, serving, transcript
from regretd.engine import events as e
from regretd.engine.text import NOWHERE
from regretd.engine.work import Work, form, numbers, spare_floats
from regretd.errors import Unfit
from regretd.jit import Floats, helper, kernel
from regretd.jit.memory import part
from regretd.jit.structs import call
from regretd.learning import core
from regretd.learning import layout as at
from regretd.learning.layout import Plan


@kernel
def ask(work: Work, plan: Plan, row: Floats, p: Floats, request: int) -> None:
    kind, context = records.head_of(work.record).kind, contexts.of_event(work)
    remembers = form(work, e.ID) and kind != at.FORECASTS  # An outcome needs no draw.
    repeats, offered = remembers and request != NOWHERE, serving.everyone(plan, row, len(p))
    if form(work, e.VALUES) in (e.PLAIN, e.NAMED):
        offered = admission.experts_in(work, e.VALUES, not repeats)
    elif form(work, e.VALUES) == e.PRESENT:
        offered = numbers(work, e.VALUES)
    if repeats:
        _repeat(work, plan, p, request)
        return
    if remembers:
        requests.make_room(work, plan, NOWHERE)
    serving.serve(work, plan, offered, contexts.gather(work, plan, context), p, True)
    choice = core.pick(p, work.uniform) if work.uniform else core.draw(row, p)
    answers.scalar(work, plan, e.ASK, p, offered, choice, p[choice])
    if remembers:
        for i in range(len(p)):
            p[i] = math.nan if math.isnan(offered[i]) else p[i]
        wanted = plan.route or kind == at.UNDECIDED
        requests.remember(
            work, p, choice, p[choice], requests.as_notes(work, context if wanted else part(context, 0, 0))
        )
        if plan.asked and not form(work, e.LONE):  # A log will answer for its own choice, not for this one.
            call(plan.asked, row, choice)
        transcript.request(work)


@helper
def _repeat(work: Work, plan: Plan, p: Floats, request: int) -> None:
    """The same answer again. Experts that have retired since leave their shares to the others."""
    served, total = spare_floats(work, len(p)), 0.0
    intact, choice = requests.recall(work, request, served), work.round.choice
    if choice < 0:
        raise Unfit("unknown_id", "the choice for {id} has retired; ask under a new id")
    for i in range(len(p)):
        p[i] = 0.0 if math.isnan(served[i]) else served[i]
        total += p[i]
    core.scale(p, 1.0 if intact else 1 / total)
    answers.scalar(work, plan, e.ASK, p, served, choice, p[choice])


@kernel
def report(work: Work, plan: Plan, row: Floats, p: Floats, request: int) -> None:
    """What `retire`, `configure` and `restore` answer."""
    serving.serve(work, plan, serving.everyone(plan, row, len(p)), part(p, 0, 0), p, False)
    answers.scalar(work, plan, work.action, p, p, at.NOT_DRAWN, 0.0)
