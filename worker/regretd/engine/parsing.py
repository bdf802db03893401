"""From an event's bytes to a valid event, or to its rejection."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from pydantic_core import from_json

from regretd.contract.events import Parsed, event_adapter
from regretd.contract.rejections import Rejection, too_large
from regretd.contract.settings import Limits
from regretd.errors import BadEvent

_SMALL_BYTES = 100_000
_CONTAINER_WEIGHT = 8  # Parsing a list or an object takes the memory of this many numbers.


class Parser(NamedTuple):
    """`quick` serves values up to a length, and `careful` the longer and the empty ones."""

    quick: Callable[[Any], Parsed]
    careful: Callable[[Any], Parsed]
    quick_length: int = 0


def json_parser(limits: Limits) -> Parser:
    validate = event_adapter(limits.max_magnitude).validator.validate_json
    return Parser(validate, partial(_measure_first, validate, limits), min(limits.max_record_bytes, _SMALL_BYTES))


def _measure_first(validate: Callable[[bytes], Parsed], limits: Limits, value: bytes | None) -> Parsed:
    """Refuse what is too large before parsing it, which can take thirty times its bytes."""
    if value is None:
        raise BadEvent("malformed", 'the record has no value; to delete a learner, send {"delete": true}')
    if len(value) > limits.max_record_bytes:
        raise too_large(limits, f"the event has {len(value)} bytes", "max_record_bytes")
    # The largest valid event has a complex matrix and the rho that was served, or three values for each expert.
    most_values = max(4 * limits.max_dimension**2, 3 * limits.max_experts) + _SMALL_BYTES
    numbers, containers = value.count(b","), value.count(b"[") + value.count(b"{")
    if numbers + _CONTAINER_WEIGHT * containers > most_values:
        raise too_large(limits, f"the event has about {numbers + containers} values", "max_experts")
    return validate(value)


def rejection_of(
    fault: BadEvent, key: bytes | None, value: bytes | None, default_key: bytes | None, limits: Limits
) -> Rejection:
    """With as much of the event's key and id as can be made out."""
    fields = {}
    if value and len(value) <= 10 * _SMALL_BYTES:
        with contextlib.suppress(ValueError, AttributeError):
            fields = {name: text for name, text in from_json(value).items() if isinstance(text, str)}
    name = _text(key) or fields.get("key") or _text(default_key)
    return Rejection(
        reason=fault.reason,
        message=str(fault),
        key=name and name[: limits.max_name_bytes],
        id=fields["id"][: limits.max_name_bytes] if "id" in fields else None,
        event=_text(value and value[: limits.max_record_bytes]),
        truncated=len(value or b"") > limits.max_record_bytes,
    )


def _text(octets: bytes | None) -> str | None:
    return None if octets is None else octets.decode(errors="replace")
