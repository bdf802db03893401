"""`losses`: every expert's loss is seen."""

from regretd.engine import admission, answers, requests, transcript
from regretd.engine import events as e
from regretd.engine.text import NOWHERE
from regretd.engine.work import Work, form, spare_floats
from regretd.jit import Floats, kernel
from regretd.jit.memory import part
from regretd.jit.structs import call
from regretd.learning import core
from regretd.learning import layout as at
from regretd.learning.layout import Plan


@kernel
def losses(work: Work, plan: Plan, row: Floats, p: Floats, request: int) -> None:
    """Scored against `served`, else against what was served under the id, else against the latest distribution."""
    round = work.round
    round.losses, round.distribution = admission.per_expert(work, plan), part(p, 0, 0)
    if form(work, e.SERVED):
        round.distribution = admission.served_shares(work)
    elif request != NOWHERE:
        round.distribution = spare_floats(work, len(p))
        requests.recall(work, request, round.distribution)
    serial, before = requests.serial_of(work, request), row[at.LOSS]
    requests.spend(work, request)
    call(plan.learn, row, plan, round, p)
    transcript.feedback(work, plan, round.losses, serial, before, 0.0, 0.0)
    choice = core.draw(row, p)
    answers.scalar(work, plan, e.LOSSES, p, p, choice, p[choice])
