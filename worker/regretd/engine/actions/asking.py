"""Serving without learning. A row has no NaN in its vectors, so one stands for all its experts being on offer."""

import math

from regretd.engine import admission, answers, records, requests
from regretd.engine import events as e
from regretd.engine.text import NOWHERE
from regretd.engine.work import Work, form, spare_floats
from regretd.errors import Unfit
from regretd.jit import Floats, helper, kernel
from regretd.jit.structs import call
from regretd.learning import core
from regretd.learning import layout as at
from regretd.learning.layout import Plan


@kernel
def ask(work: Work, plan: Plan, row: Floats, p: Floats, request: int) -> None:
    remembers = form(work, e.ID) and records.head_of(work.record).kind != at.FORECASTS  # An outcome needs no draw.
    repeats, offered = remembers and request != NOWHERE, core.vector(row, plan, len(p), 0)
    if form(work, e.VALUES) in (e.PLAIN, e.NAMED):
        offered = admission.experts_in(work, e.VALUES, not repeats)
    if repeats:
        _repeat(work, plan, p, request)
        return
    if remembers:
        requests.make_room(work, plan, NOWHERE)
    call(plan.serve, row, plan, offered, p)
    choice = core.draw(row, p)
    answers.scalar(work, plan, e.ASK, p, offered, choice, p[choice])
    if remembers:
        for i in range(len(p)):
            p[i] = math.nan if math.isnan(offered[i]) else p[i]
        requests.remember(work, p, choice, p[choice])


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
    call(plan.serve, row, plan, core.vector(row, plan, len(p), 0), p)
    answers.scalar(work, plan, work.action, p, p, at.NOT_DRAWN, 0.0)
