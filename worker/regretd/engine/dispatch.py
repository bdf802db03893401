"""What all events share: one action, a key, an id, a seq."""

from collections.abc import Callable, Iterable
from typing import Any

import orjson
from pydantic import ValidationError

from regretd.contract.events import ACTIONS, Parsed
from regretd.contract.rejections import explain, shown
from regretd.engine.actions import forecasts, losses, matrices, requests, routing, upkeep
from regretd.engine.parsing import Parser
from regretd.engine.profile import INCOMPLETE
from regretd.engine.workbench import Learner, Workbench
from regretd.errors import BadEvent

WORK_PER_SLICE = 26 * 2**20  # Roughly bytes of decisions and rows: some 80 milliseconds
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


def apply_all(
    bench: Workbench,
    keys: Iterable[bytes | None],
    values: Iterable[Any],
    parser: Parser,
    default_key: bytes | None = None,
) -> tuple[list[bytes], list[tuple[int, BadEvent]]]:
    """Queue the events' steps, until they come to a slice's worth of work.

    Returns each accepted event's label, which is its key and any id as JSON, and each other one's index and fault.
    This loop is the worker's hottest code.
    """
    learners, tape, steps, routine_work = bench.learners, bench.tape, bench.tape.steps, 0
    quick, careful, quick_length = parser
    labels: list[bytes] = []
    faults: list[tuple[int, BadEvent]] = []
    for key, value in zip(keys, values):  # noqa: B905
        try:
            event = quick(value) if value and len(value) <= quick_length else careful(value)
            if not key or "key" in event:
                key = _key(key, event.pop("key", None), default_key)
            learner = learners.get(key) or bench.open(key)
            if learner.routine and len(event) == 1:
                header, pack, work = learner.routine
                try:
                    steps += header + pack(event["losses"])
                except INCOMPLETE:
                    learner.routine = None
                else:
                    labels.append(learner.label)
                    routine_work += work
                    if routine_work + tape.work > WORK_PER_SLICE:
                        break
                    continue
            labels.append(_apply(bench, learner, event))
        except (BadEvent, ValidationError) as error:
            faults.append((len(labels) + len(faults), error if isinstance(error, BadEvent) else explain(error)))
        if routine_work + tape.work > WORK_PER_SLICE:
            break
    tape.work += routine_work
    return labels, faults


def _apply(bench: Workbench, learner: Learner, event: Parsed) -> bytes:
    action, label = None, learner.label
    for field, value in event.items():
        if value is None:
            return _apply(bench, learner, {field: value for field, value in event.items() if value is not None})
        if field in HANDLERS:
            action = _one_action(event) if action else field
    handler = HANDLERS[action or _one_action(event)]
    if "id" in event:
        label += b',"id":' + orjson.dumps(event["id"])
        if len(label) > bench.limits.max_name_bytes:
            bench.check_name("the id", event["id"])
    if "seq" in event:
        _check_seq(bench, learner, event.get("source", ""), event["seq"])
    handler(bench, learner, event)
    if "seq" in event and learner.profile:
        bench.set_sources(learner, _advanced(learner.sources, event.get("source", ""), event["seq"]))
    return label


def _key(on_record: bytes | None, in_event: str | None, default: bytes | None) -> bytes:
    if in_event and not on_record:
        return in_event.encode()
    if on_record and in_event and in_event.encode() != on_record:
        fact = f"key is {shown(in_event)}, but the record's key is {shown(on_record.decode(errors='replace'))}"
        raise BadEvent("malformed", f"{fact}; make them agree, or leave one out")
    if key := on_record or default:
        return key
    raise BadEvent("missing_key", 'the event names no learner; give the record a key, or add "key" to the event')


def _one_action(event: Parsed) -> str:
    """For an event with none, or several."""
    actions = [field for field in event if field in HANDLERS and event[field] is not None]
    if len(actions) == 2 and "forecasts" in actions and "outcome" in actions:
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
