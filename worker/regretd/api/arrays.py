"""Whole arrays of rounds, as events."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from pydantic_core import to_json

from regretd.api.decisions import Array
from regretd.contract.events import Parsed
from regretd.contract.rejections import shown
from regretd.engine import events as e
from regretd.engine.events import Events
from regretd.engine.parsing import Parser
from regretd.errors import BadEvent

_NUMBERS_AT_ONCE, _ROUNDS_AT_ONCE = 2**17, 4096  # So that their events stay in the processor's cache
_VALUE_TYPES = {str, int, type(None)}


def numbers(field: str, given: Any, axes: int, kinds: str = "iuf") -> Array:
    try:
        array = np.asarray(given)
    except ValueError:
        raise BadEvent("wrong_shape", f"{field} is ragged; give each line one length") from None
    if array.dtype.kind not in kinds:
        raise BadEvent("malformed", f"{field} holds {array.dtype}; give numbers, with NaN for an absent expert")
    if array.ndim != axes or not array.size:
        raise BadEvent("wrong_shape", f"{field} has the shape {array.shape}; give {axes} axes, none of them empty")
    return array.astype(complex if array.dtype.kind == "c" else float, order="C", copy=False)


def in_parts(entries: Array) -> Any:
    """A vector or a matrix, as events give it."""
    return {"re": entries.real, "im": entries.imag} if entries.dtype == complex else entries


def listed(entries: Array) -> Any:
    return {"re": entries.real.tolist(), "im": entries.imag.tolist()} if entries.dtype == complex else entries.tolist()


def _context(given: Any, rounds: int, validate: Callable[[Parsed], Parsed]) -> dict[str, list[Any]]:
    """Named columns, in which None or NaN leaves the field out."""
    if not hasattr(given, "keys"):
        raise BadEvent("malformed", "context has no names; give a column of values under the name of each field")
    columns = {}
    for field in validate({"context": dict.fromkeys(given)})["context"]:
        values = np.asarray(given[field], object)
        if values.shape != (rounds,):
            fact = f"there are {rounds} rounds, and context[{shown(field)}] has the shape {values.shape}"
            raise BadEvent("wrong_shape", f"{fact}; give one value for each round")
        columns[field] = values.tolist()
        if {*map(type, columns[field])} - _VALUE_TYPES:
            columns[field] = [validate({"context": {field: _plain(value)}})["context"][field] for value in values]
        for value in {*columns[field]}:
            validate({"context": {field: value}})
    return columns


def _plain(value: Any) -> Any:
    if isinstance(value, float) and value != value:
        return None
    return value.item() if isinstance(value, np.generic) else value


class Stack:
    """Rounds along the first axis of an array. `validate` judges a part of an event, for an action."""

    def __init__(
        self, action: str, given: Any, outcomes: Any, context: Any, validate: Callable[[str, Parsed], Parsed]
    ) -> None:
        self._action, self._field = action, action.replace("backtest", "losses")
        self._names: list[str] | None = None
        self._has_gaps = action not in ("vector", "matrix")
        if not self._has_gaps:
            self._cells = numbers(action, given, 2 if action == "vector" else 3, "iufc")
            if self._cells.shape[1] != self._cells.shape[-1]:
                raise BadEvent("wrong_shape", f"{action} has the shape {self._cells.shape[1:]}; give square ones")
        elif hasattr(given, "keys"):  # Named columns, in a dict or a data frame
            self._names = [*validate("losses", {"losses": dict.fromkeys(given)})["losses"]]
            self._cells = numbers(self._field, [given[name] for name in self._names], 2).T
        else:
            self._cells = numbers(self._field, given, 2)
        self._outcomes = numbers("outcomes", outcomes, 1) if action == "forecasts" else None
        if self._outcomes is not None and len(self._outcomes) != len(self):
            fact = f"there are {len(self)} rounds and {len(self._outcomes)} outcomes"
            raise BadEvent("wrong_shape", f"{fact}; give one each")
        self._context = {} if context is None else _context(context, len(self), partial(validate, "ask"))

    def __len__(self) -> int:
        return len(self._cells)

    def events(self, envelope: Parsed, parser: Parser) -> Iterator[Events]:
        """A bounded number at a time."""
        model = self._event(0)
        model[self._action] = model.pop(self._field)
        if self._context:
            model["context"] = {}
        if not self._has_gaps:
            model[self._action] = in_parts(self._cells[0])
        step = min(_NUMBERS_AT_ONCE // self._cells[0].size + 1, _ROUNDS_AT_ONCE)
        for first in range(0, len(self), step):
            cells = self._cells[first : first + step]
            columns: dict[int, Any] = {
                e.VALUES: np.stack((cells.real, cells.imag), 1) if cells.dtype == complex else cells
            }
            if self._outcomes is not None:
                columns[e.LONE] = self._outcomes[first : first + step]
            if self._context:
                some = {field: values[first : first + step] for field, values in self._context.items()}
                columns[e.CONTEXT] = e.context_column(some)
            events = Events.of_table(model | envelope, columns, partial(self._sent, first))
            events.vet_table(columns, parser, self._has_gaps)
            yield events

    def _sent(self, first: int, index: int) -> bytes:
        return to_json(self._event(first + index))

    def _event(self, index: int) -> Parsed:
        if not self._has_gaps:
            return {self._field: listed(self._cells[index])}
        cells = [None if cell != cell else cell for cell in self._cells[index].tolist()]
        event = {self._field: cells if self._names is None else dict(zip(self._names, cells, strict=True))}
        if self._outcomes is None:
            return event
        return event | {"outcome": 0 if np.isnan(outcome := self._outcomes.item(index)) else outcome}
