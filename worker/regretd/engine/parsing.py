"""From an event's bytes to a valid event, or to its rejection. pydantic is the one judge."""

import contextlib
import logging

from pydantic import ValidationError
from pydantic_core import from_json

from regretd.contract.events import Parsed, event_adapter
from regretd.contract.rejections import Rejection, explain, shown, too_large
from regretd.contract.settings import Limits
from regretd.errors import BadEvent, Refusal

logger = logging.getLogger(__name__)

SMALL_BYTES = 100_000  # An event of this size needs no measuring.
_CONTAINER_WEIGHT = 8  # Parsing a list or an object takes the memory of this many numbers.


class Parser:
    def __init__(self, limits: Limits) -> None:
        self.limits, self.small_bytes = limits, min(limits.max_record_bytes, SMALL_BYTES)
        self._validate = event_adapter(limits.max_magnitude).validator.validate_json

    def parse(self, value: bytes | None, measured: bool = False) -> Parsed:
        if value is None:
            raise BadEvent("malformed", 'the record has no value; to delete a learner, send {"delete": true}')
        if len(value) > self.small_bytes and not measured and (fault := self._oversize(value)):
            raise fault
        try:
            event: Parsed = self._validate(value)
        except ValidationError as error:
            raise explain(error) from None
        return event

    def apparent_key(self, on_record: bytes | None, value: bytes | None) -> bytes:
        """Of an event that may be bad. It is empty if none can be made out."""
        return on_record or self._envelope(value).get("key", "").encode()

    def _envelope(self, value: bytes | None) -> dict[str, str]:
        """The key and id of an event that may be bad, as far as they can be made out."""
        if value and (len(value) <= 10 * SMALL_BYTES or not self._oversize(value)):
            with contextlib.suppress(ValueError, AttributeError):
                return {name: text for name, text in from_json(value).items() if isinstance(text, str)}
        return {}

    def rejection(self, fault: BadEvent, key: bytes | None, value: bytes | None) -> Rejection:
        request, limits = self._envelope(value).get("id") if b'"id"' in (value or b"") else None, self.limits
        return Rejection(
            reason=fault.reason,
            message=str(fault),
            key=key.decode(errors="replace")[: limits.max_name_bytes] if key else None,
            id=request and request[: limits.max_name_bytes],
            event=None if value is None else value[: limits.max_record_bytes].decode(errors="replace"),
            truncated=len(value or b"") > limits.max_record_bytes,
        )

    def _oversize(self, value: bytes) -> BadEvent | None:
        """Judged without parsing, which can take thirty times the bytes."""
        limits = self.limits
        if len(value) > limits.max_record_bytes:
            return too_large(limits, f"the event has {len(value)} bytes", "max_record_bytes")
        # The largest valid event has a complex matrix and the rho that was served, or three values for each expert.
        most_values = max(4 * limits.max_dimension**2, 3 * limits.max_experts) + SMALL_BYTES
        numbers, containers = value.count(b","), value.count(b"[") + value.count(b"{")
        if numbers + _CONTAINER_WEIGHT * containers > most_values:
            return too_large(limits, f"the event has about {numbers + containers} values", "max_experts")
        return None


def key_of(on_record: bytes | None, in_event: str | None, default: bytes | None) -> bytes:
    if on_record and in_event and in_event.encode() != on_record:
        fact = f"key is {shown(in_event)}, but the record's key is {shown(on_record.decode(errors='replace'))}"
        raise BadEvent("malformed", f"{fact}; make them agree, or leave one out")
    if key := on_record or (in_event or "").encode() or default:
        return key
    raise BadEvent("missing_key", 'the event names no learner; give the record a key, or add "key" to the event')


def blame(error: Exception, key: bytes | None) -> BadEvent:
    """Why an event failed. Errors that are nothing to do with it are raised again, so that it is not consumed."""
    if isinstance(error, BadEvent):
        return error
    if isinstance(error, MemoryError | OSError | Refusal):
        raise error
    logger.error("Failed on an event for the key %s", shown((key or b"").decode(errors="replace")), exc_info=error)
    return BadEvent("internal", f"regretd failed on this event ({type(error).__name__}); please report it with the log")
