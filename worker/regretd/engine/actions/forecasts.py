"""`forecasts` and `outcome`, together or apart."""

import math

from regretd.contract.events import Parsed
from regretd.engine.actions.requests import remember
from regretd.engine.actions.routing import pack_number
from regretd.engine.actions.served import remembered, served_fields, settle, unknown_id
from regretd.engine.admission import admit, shape_of
from regretd.engine.forms import Move
from regretd.engine.workbench import Learner, Workbench
from regretd.learning import layout as at

FORECASTS = Move("forecasts", at.FORECAST, lone_arguments=1, expert_axes=1)
SERVED_FORECAST = Move("forecasts", at.OUTCOME, lone_arguments=1)
OUTCOME = Move("outcome", at.OUTCOME, lone_arguments=1)


def forecasts(bench: Workbench, learner: Learner, event: Parsed) -> None:
    given, observed = event["forecasts"], event.get("outcome")
    profile = admit(bench, learner, event, at.FORECASTS, shape_of(given))
    packed = profile.pack("forecasts", given)
    if observed is None:
        memo = remember(bench, learner, profile, event) if "id" in event else at.NO_MEMO
        bench.play(learner, profile, FORECASTS, pack_number(math.nan) + packed, memo)
        return

    profile.check_range("outcome", observed)
    if len(event) == 2:
        bench.play(learner, profile, FORECASTS, pack_number(observed) + packed)
        return
    blend = None
    if served := served_fields(event, "forecasts"):
        blend = served["forecast"]
    elif (memo_before := remembered(bench, learner, event)) is not None:
        earlier = bench.tape.read_memo(memo_before)
        blend = earlier[at.BLEND] if earlier[at.CHOICE] == at.NOT_DRAWN else None
    settle(bench, learner, profile, event, None)
    if blend is None:
        bench.play(learner, profile, FORECASTS, pack_number(observed) + packed)
    else:
        bench.play(
            learner, profile, SERVED_FORECAST, pack_number(observed), bench.tape.place_memo(packed, chance=blend)
        )


def outcome(bench: Workbench, learner: Learner, event: Parsed) -> None:
    if learner.profile:
        profile = admit(bench, learner, event, at.FORECASTS, None)
    memo = remembered(bench, learner, event)
    if memo is None or bench.tape.peek(memo + at.CHOICE) != at.NOT_DRAWN:
        raise unknown_id(event, "outcome", "forecasts event", "the forecasts")
    profile.check_range("outcome", event["outcome"])
    if served := served_fields(event, "forecasts"):
        memo = bench.tape.place_memo(bench.tape.read_memo(memo)[at.MEMO_HEADER :].tobytes(), chance=served["forecast"])
    bench.play(learner, profile, OUTCOME, pack_number(event["outcome"]), settle(bench, learner, profile, event, memo))
