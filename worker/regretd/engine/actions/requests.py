"""`ask`: a draw without learning. Also the remembering of requests, which forecasts share."""

import numpy as np

from regretd.contract.events import Parsed
from regretd.contract.rejections import shown
from regretd.engine.actions.routing import evict
from regretd.engine.actions.served import remembered
from regretd.engine.admission import admit, admit_existing, names_in
from regretd.engine.forms import Move, form_of
from regretd.engine.profile import Profile
from regretd.engine.workbench import Learner, Workbench
from regretd.errors import BadEvent
from regretd.learning import layout as at

ASK = Move("ask", at.ASK)
ASK_AMONG = Move("ask", at.ASK, expert_axes=1)
REPEAT = Move("ask", at.REPEAT)


def ask(bench: Workbench, learner: Learner, event: Parsed) -> None:
    profile, offered = _question(bench, learner, event)
    memo = at.NO_MEMO
    if "id" in event and profile.kind != at.FORECASTS:  # A draw is no use to an outcome.
        if (earlier := remembered(bench, learner, event)) is not None:
            _repeat(bench, learner, event, earlier)
            return
        memo = remember(bench, learner, profile, event)
        profile = learner.profile or profile  # An eviction may have been its first loss.
    if offered is None:
        bench.play(learner, profile, ASK, memo=memo)
    else:
        bench.adopt(learner, profile)
        bench.tape.queue(form_of(profile, ASK_AMONG, offered), learner.row, profile.offer(offered), memo)


def _question(bench: Workbench, learner: Learner, event: Parsed) -> tuple[Profile, tuple[int, ...] | None]:
    """The learner's next profile, and the positions on offer unless all are."""
    question = event["ask"]
    if question is True:
        return admit_existing(bench, learner, event), None
    if isinstance(question, list):
        if not question:
            raise BadEvent("wrong_shape", "ask offers no expert; offer at least one")
        profile = admit(bench, learner, event, at.UNDECIDED, names := names_in(question))
        if names and len(names) == profile.size:
            return profile, None
        offered = tuple(sorted(set(profile.locate("ask", question))))
        return profile, offered if len(offered) < profile.size else None
    if not question or len(question) > 1:
        remedy = 'send true, a list of experts, {"experts": n} or {"dimension": n}'
        raise BadEvent("malformed", f"ask is {shown(question)}; {remedy}")
    [(measure, size)] = question.items()
    return admit(bench, learner, event, at.MATRIX if measure == "dimension" else at.UNDECIDED, size), None


def _repeat(bench: Workbench, learner: Learner, event: Parsed, memo: int) -> None:
    profile, offered = learner.profile, None
    assert profile
    if profile.kind != at.MATRIX:
        numbers = bench.tape.read_memo(memo)
        if numbers[at.CHOICE] == at.RETIRED:
            raise BadEvent("unknown_id", f"the choice for {shown(event['id'])} has retired; ask under a new id")
        offered = tuple(np.flatnonzero(~np.isnan(numbers[at.MEMO_HEADER :])).tolist())
    bench.tape.queue(form_of(profile, REPEAT, offered), learner.row, b"", memo)


def remember(bench: Workbench, learner: Learner, profile: Profile, event: Parsed) -> int:
    """Make an empty memo under the event's id, in place of any earlier one, for the next step to fill."""
    memos, request = bench.memos(learner), event["id"].encode()
    size = 8 * profile.memo_length
    bench.check_room(memos.overhead_bytes + len(request) + 8 * at.MEMO_HEADER + size)
    if profile is not learner.profile:
        bench.adopt(learner, profile)
    memos.spend(request)
    if memos.count >= profile.settings.max_pending:
        evict(bench, learner, profile.settings.max_pending - 1)
    memo = bench.tape.place_memo(bytes(size), 0 if "ask" in event else at.NOT_DRAWN)
    memos.add(request, memo, 8 * at.MEMO_HEADER + size)
    return memo
