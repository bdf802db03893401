"""What feedback is scored against: `served`, else the decision remembered under `id`, else the latest one."""

from collections.abc import Collection

from regretd.contract.events import Parsed
from regretd.contract.rejections import shown
from regretd.engine.profile import Profile
from regretd.engine.workbench import Learner, Workbench
from regretd.errors import BadEvent
from regretd.learning import layout as at

SUM_TOLERANCE = 1e-2  # Senders round their probabilities.


def served_fields(event: Parsed, action: str, needed: Collection[str], optional: Collection[str] = ()) -> Parsed | None:
    if "served" not in event:
        return None
    served = {field: value for field, value in event["served"].items() if value is not None}
    if not {*needed} <= served.keys() <= {*needed, *optional}:
        raise BadEvent("malformed", f"served has {sorted(served)}; beside {action} it takes {' and '.join(needed)}")
    return served


def remembered(bench: Workbench, learner: Learner, event: Parsed) -> int | None:
    return bench.memos(learner).find(event["id"].encode()) if "id" in event else None


def settle(bench: Workbench, learner: Learner, profile: Profile, event: Parsed, served: int | None) -> int:
    """Give the learner its profile and spend the event's id. Returns the memo to score against."""
    if profile is not learner.profile:
        bench.adopt(learner, profile)
    memo = remembered(bench, learner, event)
    if memo is not None:
        bench.memos(learner).spend(event["id"].encode(), memo)
    return served if served is not None else memo if memo is not None else at.NO_MEMO


def unknown_id(event: Parsed, action: str, request: str, instead: str) -> BadEvent:
    if "id" not in event:
        return BadEvent("malformed", f"{action} needs the id of its {request}; add it, or send {instead} too")
    fact = f"no {request} is waiting under the id {shown(event['id'])}: it was never sent, already answered, or evicted"
    return BadEvent("unknown_id", f"{fact}; send {instead} too, or raise max_pending")
