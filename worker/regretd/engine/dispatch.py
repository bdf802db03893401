"""What all events share: one action, a key, an id, a seq."""

from collections.abc import Callable

import orjson

from regretd.contract.events import ACTIONS, Parsed
from regretd.contract.rejections import shown
from regretd.engine.actions import forecasts, losses, matrices, requests, routing, upkeep
from regretd.engine.workbench import Learner, Workbench
from regretd.errors import BadEvent

MAX_SOURCES = 1000  # Of one learner. The one that has been silent longest is forgotten.

HANDLERS: dict[str, Callable[[Workbench, Learner, Parsed], None]] = {
    "losses": losses.losses,
    "matrix": matrices.matrix,
    "vector": matrices.vector,
    "loss": routing.loss,
    "forecasts": forecasts.forecasts,
    "outcome": forecasts.outcome,
    "ask": requests.ask,
    "retire": upkeep.retire,
    "configure": upkeep.configure,
    "restore": upkeep.restore,
    "delete": upkeep.delete,
}


def apply(bench: Workbench, key: bytes | None, event: Parsed, default_key: bytes | None = None) -> bytes:
    """Queue an event's steps, or raise BadEvent. Returns its decision's label: the key, and any id, as JSON."""
    if "key" in event or not key:
        key = _key(key, event.pop("key", None), default_key)
    learner = bench.learners.get(key) or bench.open(key)
    if len(event) == 1:  # The usual case: an action, and nothing else to attend to.
        [field] = event
        if (handler := HANDLERS.get(field)) and event[field] is not None:
            handler(bench, learner, event)
            return learner.label

    for value in event.values():
        if value is None:
            event = {field: value for field, value in event.items() if value is not None}
            break
    handler, label = HANDLERS[_action(event)], learner.label
    if "id" in event:
        bench.check_name("the id", event["id"])
        label = b'%b,"id":%b' % (label, orjson.dumps(event["id"]))
    if "seq" in event:
        _check_seq(bench, learner, event.get("source", ""), event["seq"])
    handler(bench, learner, event)
    if "seq" in event and learner.profile:
        bench.set_sources(learner, _advanced(learner.sources, event.get("source", ""), event["seq"]))
    return label


def _key(on_record: bytes | None, in_event: str | None, default: bytes | None) -> bytes:
    if on_record and in_event and in_event.encode() != on_record:
        fact = f"key is {shown(in_event)}, but the record's key is {shown(on_record.decode(errors='replace'))}"
        raise BadEvent("malformed", f"{fact}; make them agree, or leave one out")
    if key := on_record or (in_event.encode() if in_event else default):
        return key
    raise BadEvent("missing_key", 'the event names no learner; give the record a key, or add "key" to the event')


def _action(event: Parsed) -> str:
    actions = HANDLERS.keys() & event
    if len(actions) == 1:
        return actions.pop()
    if actions == {"forecasts", "outcome"}:
        return "forecasts"
    fact = f"the event has the actions {' and '.join(sorted(actions))}" if actions else "the event has no action"
    raise BadEvent("malformed", f"{fact}; give exactly one of {', '.join(ACTIONS)}")


def _check_seq(bench: Workbench, learner: Learner, source: str, seq: int) -> None:
    bench.check_name("the source", source)
    last = orjson.loads(learner.sources or b"{}").get(source)
    if last is not None and seq <= last:
        fact = f"seq is {seq}, but {f'the source {shown(source)}' if source else 'this key'} has reached {last}"
        raise BadEvent("duplicate", f"{fact}; if the event is new, give it a higher seq or another source")


def _advanced(sources: bytes, source: str, seq: int) -> bytes:
    last_seqs = orjson.loads(sources or b"{}")
    last_seqs.pop(source, None)
    if len(last_seqs) >= MAX_SOURCES:
        del last_seqs[next(iter(last_seqs))]
    last_seqs[source] = seq
    return orjson.dumps(last_seqs)
