"""What feedback is scored against: `served`, else the decision remembered under `id`, else the latest one."""

from regretd.contract.events import Parsed
from regretd.contract.rejections import shown
from regretd.engine.profile import Profile
from regretd.engine.workbench import Learner, Workbench
from regretd.errors import BadEvent
from regretd.learning import layout as at

SUM_TOLERANCE = 1e-2  # Senders round their probabilities.

# The fields that `served` needs beside each action, and all that it may have.
_DRAW = {"distribution", "choice", "probability", "offered"}
_SERVED = {
    "losses": ({"distribution"}, _DRAW),
    "matrix": ({"distribution"}, {"distribution"}),
    "vector": ({"distribution"}, {"distribution"}),
    "loss": ({"choice", "probability"}, _DRAW),
    "forecasts": ({"forecast"}, {"forecast"}),
}


def served_fields(event: Parsed, action: str) -> Parsed | None:
    if "served" not in event:
        return None
    served: Parsed = event["served"]
    if None in served.values():
        served = {field: value for field, value in served.items() if value is not None}
    needed, allowed = _SERVED[action]
    if not needed <= served.keys() <= allowed:
        takes = " and ".join(sorted(needed))
        raise BadEvent("malformed", f"served has {sorted(served)}; beside {action} it takes {takes}")
    return served


def remembered(bench: Workbench, learner: Learner, event: Parsed) -> int | None:
    """Where the memo under the event's id is, if there is one."""
    if "id" not in event:
        return None
    memos, request = bench.memos(learner), event["id"].encode()
    return memos.find(request) if request in memos else None


def settle(bench: Workbench, learner: Learner, profile: Profile, event: Parsed, served: int | None) -> int:
    """Give the learner its profile and spend the event's id. Returns the memo to score against."""
    if profile is not learner.profile:
        bench.adopt(learner, profile)
    memo = bench.memos(learner).spend(event["id"].encode()) if "id" in event else at.NO_MEMO
    return memo if served is None else served


def unknown_id(event: Parsed, action: str, request: str, instead: str) -> BadEvent:
    if "id" not in event:
        return BadEvent("malformed", f"{action} needs the id of its {request}; add it, or send {instead} too")
    fact = f"no {request} is waiting under the id {shown(event['id'])}: it was never sent, already answered, or evicted"
    return BadEvent("unknown_id", f"{fact}; send {instead} too, or raise max_pending")
