"""A client's events: how they are written, and what became of them."""

import secrets
from collections.abc import Callable
from typing import Any

import orjson
import pydantic_core
from pydantic import ValidationError

from regretd.api import values
from regretd.api.timeouts import Timeouts
from regretd.api.tokens import Draw
from regretd.contract.events import Parsed, event_adapter
from regretd.contract.rejections import explain, shown
from regretd.contract.settings import Limits
from regretd.errors import BadEvent, RegretdError
from regretd.streaming.kafka.sender import Event, Sender
from regretd.streaming.log import Records
from regretd.streaming.mishaps import Mishaps
from regretd.streaming.settings import Connection, Topics

OnUnsent = Callable[[list[Parsed], RegretdError], None]

_MAX_MAGNITUDE = Limits().max_magnitude


class Outbox:
    """Each event has this process's random mark as `client`, a field that the daemon ignores and rejections quote."""

    def __init__(self, connection: Connection, topics: Topics, on_unsent: OnUnsent | None) -> None:
        self._connection, self._topics, self._on_unsent = connection, topics, on_unsent
        self.missing_loss: float | None = None
        self.renew()

    def renew(self) -> None:
        """In a forked child, what was under way stays the parent's."""
        self._mark = secrets.token_hex(6)
        self.sender = Sender(self._connection, self._topics, on_unsent=self._hand_back)
        self.timeouts = Timeouts()
        self.rejected = Mishaps("Events that the daemon rejected")

    def send(self, key: str, event: Parsed) -> None:
        if not isinstance(key, str) or not key:
            raise BadEvent("missing_key", f"the key is {shown(key)}; give the learner's name, as text")
        mark = {"client": self._mark}  # First, since a rejection may quote only an event's start.
        text = _as_json(mark | event | mark if isinstance(event, dict) else event)
        _validated(text)
        self.sender.send(key.encode(), text)

    def report(self, draw: Draw, loss: float | None) -> None:
        """The loss has been checked. None stands for a failure."""
        key, offered, position, probability, context = draw
        served = {"choice": offered[position], "probability": probability, "offered": offered}
        event: Parsed = {"client": self._mark, "served": served}
        if loss is None and self.missing_loss is None:
            event["failure"] = True
        else:
            event["loss"] = self.missing_loss if loss is None else loss
        if context:
            event["context"] = context
        self.sender.send(key.encode(), orjson.dumps(event))

    def note_rejections(self, records: Records) -> None:
        mark = self._mark.encode()
        if ours := [text for text in records.values.tolist() if text and mark in text]:
            last = orjson.loads(ours[-1])
            self.rejected.add(len(ours), f"The latest, for {shown(last['key'])}: {last['reason']}: {last['message']}")

    def _hand_back(self, events: list[Event], error: RegretdError) -> None:
        if self._on_unsent:
            parsed = [orjson.loads(text) | {"key": key and key.decode()} for key, text in events]
            for event in parsed:
                del event["client"]
            self._on_unsent(parsed, error)


def checked_loss(loss: Any) -> float:
    """Only an unusual one, such as numpy's, is worth a call of the validator."""
    if type(loss) in (float, int) and -_MAX_MAGNITUDE <= loss <= _MAX_MAGNITUDE:
        return float(loss)
    if (checked := _validated(_as_json(values.tidy({"loss": loss})))["loss"]) is None:
        raise BadEvent("malformed", "loss is None; give a number, or report a failure")
    return float(checked)


def _as_json(value: object) -> bytes:
    try:
        return pydantic_core.to_json(value, fallback=lambda array: array.tolist())  # orjson would turn NaN into null.
    except (AttributeError, ValueError) as error:
        raise BadEvent("malformed", f"{shown(value)} cannot be written as JSON: {error}") from None


def _validated(text: bytes) -> Parsed:
    try:
        return event_adapter(_MAX_MAGNITUDE).validate_json(text)
    except ValidationError as error:
        raise explain(error) from None
