"""`loss`: the chosen expert's loss alone."""

import struct

from regretd.contract.events import Parsed
from regretd.contract.rejections import shown
from regretd.engine.actions.served import served_fields, settle, unknown_id
from regretd.engine.admission import admit
from regretd.engine.forms import Move
from regretd.engine.workbench import Learner, Workbench
from regretd.errors import BadEvent
from regretd.learning import layout as at

LOSS = Move("loss", at.LOSS_OF_CHOICE, lone_arguments=1)
MISSING_LOSS = Move(None, at.LOSS_OF_CHOICE, lone_arguments=1)

pack_number = struct.Struct("d").pack


def loss(bench: Workbench, learner: Learner, event: Parsed) -> None:
    if served := served_fields(event, "loss"):
        choice, offered = served["choice"], served.get("offered")
        if offered is not None and choice not in offered:
            raise BadEvent("wrong_shape", f"served.choice is {shown(choice)}, which served.offered lacks; add it")
        names = dict.fromkeys(offered or [choice]).keys() if type(choice) is str else None
        profile = admit(bench, learner, event, at.BANDIT, names)
        if not offered or (names and len(names) == profile.size):
            numbers = bytes(8 * profile.size)
        else:
            numbers = profile.offer(profile.locate("served.offered", offered))
        memo = bench.tape.place_memo(numbers, profile.position("served.choice", choice), served["probability"])
    else:
        if learner.profile:
            profile = admit(bench, learner, event, at.BANDIT, None)
        if "id" not in event or event["id"].encode() not in bench.memos(learner):
            raise unknown_id(event, "loss", "ask", "served")
        memo = None
    profile.check_range("loss", event["loss"])
    bench.play(learner, profile, LOSS, pack_number(event["loss"]), settle(bench, learner, profile, event, memo))


def evict(bench: Workbench, learner: Learner, keep: int) -> None:
    """Forget the oldest requests. With `missing_loss`, a routed one counts as that loss, or a hang is never blamed."""
    memos = bench.memos(learner)
    while memos.count > keep:
        memo = memos.spend(memos.oldest())
        bench.evicted += 1
        profile = learner.profile
        assert profile
        missing_loss = profile.settings.missing_loss
        self_tuned = not any(getattr(profile.asked, name) not in (None, "adahedge") for name in profile.chosen)
        if missing_loss is not None and profile.kind in (at.UNDECIDED, at.BANDIT) and self_tuned:
            routing = profile if profile.kind == at.BANDIT else profile.but(kind=at.BANDIT)
            bench.play(learner, routing, MISSING_LOSS, pack_number(missing_loss), memo)
