"""Rejections, and how pydantic's complaints become one."""

import math
import reprlib
from typing import Literal

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import ErrorDetails, to_json

from regretd.contract.events import TAG_MARK
from regretd.contract.settings import Limits
from regretd.errors import BadEvent

Reason = Literal[
    "malformed",
    "missing_key",
    "wrong_shape",
    "out_of_range",
    "not_hermitian",
    "wrong_kind",
    "settings_conflict",
    "duplicate",
    "unknown_id",
    "unknown_learner",
    "too_large",
    "internal",
]

_BOUNDS = {
    "greater_than": "above {gt:g}",
    "greater_than_equal": "at least {ge:g}",
    "less_than": "below {lt:g}",
    "less_than_equal": "at most {le:g}",
}

_MOST_FAULTS = 5000

_brief = reprlib.Repr()
_brief.maxstring = 60
shown = _brief.repr  # Users' values as messages quote them: short, and with control characters escaped.


class Rejection(BaseModel):
    """An event that changed nothing, and why."""

    reason: Reason
    message: str = Field(description="The field, its value and the remedy.")
    key: str | None
    id: str | None
    partition: int | None = Field(None, description="Where the event stood on the input topic.")
    offset: int | None = None
    event: str | None = Field(description="The event's text; null if the record had no value.")
    truncated: bool = Field(False, description="Whether `event` was cut to fit the record.")

    def encode(self, max_bytes: int) -> bytes:
        """As JSON of at most `max_bytes`, cutting the event if need be."""
        if len(text := self.__pydantic_serializer__.to_json(self)) <= max_bytes:
            return text
        fields = self.model_dump()
        while (excess := len(text := to_json(fields)) - max_bytes) > 0:
            if fields["event"]:
                kept = len(fields["event"]) * max_bytes // len(text)
                fields.update(
                    event=fields["event"][: min(kept, len(fields["event"]) - excess // 6 - 1)], truncated=True
                )
            elif fields["key"] or fields["id"]:
                fields.update(key=None, id=None)
            else:
                fields.update(message=fields["message"][: len(fields["message"]) // 2])
        return text


def too_large(limits: Limits, fact: str, limit: str, remedy: str = "send less") -> BadEvent:
    fact = f"{fact}, and the limit is {getattr(limits, limit)}"
    return BadEvent("too_large", f"{fact}; {remedy}, or raise {limits.spelled(limit)}")


def explain(error: ValidationError) -> BadEvent:
    """Each member of a union complains. The one that got deepest into the value is the one the sender meant."""
    if error.error_count() > _MOST_FAULTS:  # Listing them could take a gigabyte.
        return BadEvent("malformed", f"the event has {error.error_count()} faults; leave out unknown nested fields")
    fault = max(error.errors(include_url=False), key=lambda fault: (len(_path(fault)), "_type" not in fault["type"]))
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{shown(part)[1:-1]}" for part in _path(fault))[1:]
    kind, value = fault["type"], fault["input"]
    if kind == "json_invalid":
        return BadEvent("malformed", f"{fault['msg']}; send one JSON object, in UTF-8")
    if not field:
        return BadEvent("malformed", f"the event is {shown(value)}; send a JSON object")
    if kind == "missing":
        return BadEvent("malformed", f"{field} is missing; add it")
    if kind == "extra_forbidden":
        return BadEvent("malformed", f"{field} is not a known field; check its spelling, or leave it out")
    if isinstance(value, float) and math.isnan(value):
        return BadEvent("malformed", f"{field} is NaN; send a number, or null for an absent expert")
    if kind in _BOUNDS:
        return BadEvent("out_of_range", f"{field} is {shown(value)}; it must be {_BOUNDS[kind].format(**fault['ctx'])}")
    advice = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return BadEvent("malformed", f"{field} is {shown(value)}; {advice}")


def _path(fault: ErrorDetails) -> list[int | str]:
    return [part for part in fault["loc"] if not str(part).startswith(TAG_MARK)]
