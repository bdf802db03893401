"""A table's rounds, and the events that they stand for."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from regretd.contract.events import Parsed
from regretd.engine import backtest, text
from regretd.engine import events as e
from regretd.engine.column import Column
from regretd.engine.events import Events, Ragged
from regretd.engine.parsing import Parser
from regretd.files.options import Action
from regretd.jit import Floats, Integers

Texts = NDArray[np.object_]  # Of bytes, each a list of names as the engine keeps them


class Rounds(NamedTuple):
    """Arrays with an entry for each round. What a round lacks is empty, or NaN."""

    files: Texts  # A plain name
    lines: Integers
    keys: Texts
    ids: Texts
    contexts: Texts
    experts: Texts
    cells: Texts  # A float64 for each expert, which is NaN if it is absent. A log has none.
    outcomes: Floats  # For a log, the choice's loss
    choices: Texts
    probabilities: Floats
    made: Floats
    known: Floats
    ranks: Floats  # The id as a time or a number, by which a long table is sorted

    @property
    def size(self) -> int:
        return len(self.lines)

    def take(self, which: Integers | backtest.Mask | slice) -> Rounds:
        return Rounds._make(array[which] for array in self)

    def place(self, index: int) -> tuple[str, int]:
        return self.files[index].decode(), self.lines.item(index)

    def event(self, action: Action, index: int) -> Parsed:
        names, cells = text.listed(self.experts[index]), np.frombuffer(self.cells[index]).tolist()
        event: Parsed
        if action == "loss":
            served = {"choice": self.choices[index][:-1].decode(), "probability": self.probabilities.item(index)}
            event = {"loss": self.outcomes.item(index), "served": served}
        else:
            event = {action: cells if action == "vector" else dict(zip(names, cells, strict=True))}
        if action == "forecasts" and not np.isnan(self.outcomes[index]):
            event["outcome"] = self.outcomes.item(index)
        if self.ids[index]:
            event["id"] = self.ids[index][:-1].decode()
        if pairs := text.listed(self.contexts[index]):
            event["context"] = dict(zip(pairs[::2], pairs[1::2], strict=True))
        return event

    def json(self, action: Action, index: int) -> bytes:
        return orjson.dumps(self.event(action, index))

    def events(self, action: Action, parser: Parser) -> Events:
        cells = _column(self.cells)
        values = Ragged(cells.data.view(np.float64), cells.lengths.clip(0) // 8, _column(self.experts))
        columns: dict[int, Any] = {e.KEY: _column(self.keys), e.ID: _column(self.ids), e.VALUES: values}
        model: Parsed = {"key": "", "id": "", "losses" if action == "loss" else action: {}}
        if action == "vector":
            model[action] = [0]
        if action in ("forecasts", "loss"):
            model["outcome"], columns[e.LONE] = 0, self.outcomes
        if action == "loss":
            model["served"] = {"choice": "", "probability": 1}
            columns |= {e.CHOICE: _column(self.choices), e.PROBABILITY: self.probabilities}
        if any(self.contexts):
            model["context"], columns[e.CONTEXT] = {}, _column(self.contexts)
        events = Events.of_table(model, columns, partial(self.json, action))
        if action == "loss":  # Its experts are only for an ask.
            events.arrays.heads["actions"] = 1 << e.LOSS
        events.vet_table(columns, parser, has_gaps=True)
        return events


class Steps(NamedTuple):
    """Rounds in the order of real life: each as one event, or else as a request and, later, its feedback."""

    rounds: Rounds
    action: Action
    order: Integers  # Each step's round
    is_request: backtest.Mask | None = None
    routes: bool = False

    def events(self, parser: Parser) -> Events:
        whole = self.rounds.events(self.action, parser)
        return whole if self.is_request is None else backtest.steps(whole, self.order, self.is_request, self.routes)

    def place(self, step: int) -> tuple[str, int]:
        return self.rounds.place(self.order[step])

    def records(self) -> Iterable[tuple[bytes, bytes]]:
        """Keys and events for the daemon. It need not be asked for choices that a log has made."""
        for step, index in enumerate(self.order.tolist()):
            event = self.rounds.event(self.action, index)
            if self.is_request is not None and self.action == "forecasts":
                event.pop("outcome" if self.is_request[step] else "forecasts", None)
            elif self.is_request is not None and self.is_request[step]:
                if self.action == "loss":
                    continue
                event["ask"] = [name for name, loss in event.pop("losses").items() if loss == loss]
            yield self.rounds.keys[index][:-1], orjson.dumps(event)


def joined(parts: Sequence[Rounds]) -> Rounds:
    return Rounds(*map(np.concatenate, zip(*parts, strict=True)))


def texts(items: Iterable[bytes]) -> Texts:
    return np.fromiter(items, object)


def numbered(items: Texts) -> tuple[list[bytes], Integers]:
    """The distinct items, and each item's place among them."""
    listed = items.tolist()
    places = {item: place for place, item in enumerate(dict.fromkeys(listed))}
    return [*places], np.fromiter(map(places.__getitem__, listed), np.int64, len(listed))


def _column(items: Texts) -> Column:
    """An empty item is left out of its event."""
    listed = items.tolist()
    lengths = np.fromiter(map(len, listed), np.int64, len(listed))
    return Column(np.frombuffer(b"".join(listed), np.uint8), lengths.cumsum() - lengths, lengths - (lengths == 0))
