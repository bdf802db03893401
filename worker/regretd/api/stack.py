"""Whole arrays of rounds, as events."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from pydantic_core import to_json

from regretd.api import arrays, values
from regretd.api.arrays import Names
from regretd.api.decisions import Array
from regretd.contract.events import Parsed
from regretd.contract.rejections import shown
from regretd.engine import events as e
from regretd.engine.column import Column
from regretd.engine.events import Events
from regretd.engine.parsing import Parser
from regretd.errors import BadEvent
from regretd.jit import Integers

Validate = Callable[[str, Parsed], Parsed]  # Judges a part of an event, for an action

_NUMBERS_AT_ONCE, _ROUNDS_AT_ONCE = 2**17, 4096  # So that their events stay in the processor's cache
_VALUE_TYPES = {str, int, type(None)}


def at_index(index: int, fault: BadEvent) -> BadEvent:
    return BadEvent(fault.reason, f"at index {index}, {fault}")


@dataclass
class Stack:
    """Rounds along the first axis of an array."""

    action: str
    cells: Array
    experts: Names | None = None
    outcomes: Array | None = None
    context: dict[str, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.action == "matrix" and self.cells.shape[1] != self.cells.shape[2]:
            raise BadEvent("wrong_shape", f"matrix has the shape {self.cells.shape[1:]}; give square ones")

    @classmethod
    def of_experts(cls, action: str, table: Any, validate: Validate, outcomes: Any = None, context: Any = None) -> Self:
        cells, experts, lines = arrays.labelled(action, table, 2)
        validate("losses", {"losses": dict.fromkeys(experts or ())})
        if action == "forecasts":
            outcomes = arrays.numbers("outcomes", arrays.paired("outcomes", outcomes, lines), 1)
            if len(outcomes) != len(cells):
                fact = f"there are {len(cells)} rounds and {len(outcomes)} outcomes"
                raise BadEvent("wrong_shape", f"{fact}; give one each")
        columns = {} if context is None else _context(context, len(cells), lines, validate)
        return cls(action, cells, experts, outcomes, columns)

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def rounds_at_once(self) -> int:
        return min(_NUMBERS_AT_ONCE * len(self) // self.cells.size + 1, _ROUNDS_AT_ONCE)

    def events(self, rounds: Integers, envelope: Parsed, parser: Parser, ids: Column | None = None) -> Events:
        """One for each of these rounds."""
        cells, has_gaps = self.cells.take(rounds, 0), self.action in ("losses", "forecasts")
        model = self._event(0) if has_gaps else {self.action: arrays.in_parts(cells[0])}
        columns: dict[int, Any] = {e.VALUES: np.stack((cells.real, cells.imag), 1) if cells.dtype == complex else cells}
        if self.outcomes is not None:
            columns[e.LONE] = self.outcomes[rounds]
        if self.context:
            some = {name: column[rounds].tolist() for name, column in self.context.items()}
            model["context"], columns[e.CONTEXT] = {}, e.context_column(some)
        if ids is not None:
            model["id"], columns[e.ID] = "", ids
        events = Events.of_table(model | envelope, columns, lambda index: to_json(self._event(rounds.item(index))))
        events.vet_table(columns, parser, has_gaps)
        for index, fault in events.faults.items():
            raise at_index(rounds.item(index), fault)
        return events

    def _event(self, index: int) -> Parsed:
        if self.action in ("vector", "matrix"):
            return {self.action: arrays.in_lists(self.cells[index])}
        cells = values.row(self.action, self.cells[index])
        event = {self.action: dict(zip(self.experts, cells, strict=True)) if self.experts else cells}
        if self.outcomes is None:
            return event
        return event | {"outcome": 0 if np.isnan(outcome := self.outcomes.item(index)) else outcome}


def _context(given: Any, rounds: int, lines: Any, validate: Validate) -> dict[str, Array]:
    """Columns of text, integers and None, which leaves the field out."""
    if not hasattr(given, "keys"):
        raise BadEvent("malformed", "context has no names; give a column of values under the name of each field")
    columns = values.named("context", given)
    lines = arrays.first_index(*columns.values()) if lines is None else lines
    for name in validate("ask", {"context": dict.fromkeys(columns)})["context"]:
        place = f"context[{shown(name)}]"
        column = arrays.paired(place, columns[name], lines)
        column = np.asarray(column.tolist() if hasattr(column, "tolist") else column, object)
        if column.shape != (rounds,):
            fact = f"there are {rounds} rounds, and {place} has the shape {column.shape}"
            raise BadEvent("wrong_shape", f"{fact}; give one value for each round")
        if {*map(type, column)} - _VALUE_TYPES:
            valid = (validate("ask", {"context": {name: values.number(value)}})["context"][name] for value in column)
            column = np.fromiter(valid, object)
        for value in {*column}:
            validate("ask", {"context": {name: value}})
        columns[name] = column
    return dict(columns)
