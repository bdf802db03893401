"""Files through the engine, with no broker."""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from math import isnan
from typing import Any

import orjson

from regretd.contract.events import Parsed
from regretd.contract.rejections import Rejection
from regretd.contract.settings import LearnerSettings, Limits
from regretd.contract.state import SEPARATOR
from regretd.engine import events as e
from regretd.engine.column import Column
from regretd.engine.engine import Engine, Results
from regretd.engine.events import Events
from regretd.files.batch import Batch
from regretd.files.rounds import Rounds
from regretd.jit import Integers


@dataclass(frozen=True)
class Played:
    """Some events, and what came of them. There is a decision for each accepted one."""

    event: Callable[[int], bytes]  # As JSON, by its index
    accepted: Integers
    decisions: Column
    rejections: list[dict[str, Any]]


class Replay:
    def __init__(self, defaults: LearnerSettings, limits: Limits, default_key: str | None, bandit: bool) -> None:
        self.engine = Engine(defaults, limits)
        self._limits = limits
        self._default_key = default_key.encode() if default_key else None
        self._bandit = bandit

    def play(self, part: Batch | Rounds) -> Iterator[Played]:
        if isinstance(part, Batch):
            slices = self.engine.process(Column.of(part.keys), Column.of(part.values), default_key=self._default_key)
            yield from self._played(self._committed(slices), part, part.values.__getitem__)
        elif self._bandit:
            yield from self._backtest(part)
        else:
            written = functools.cache(part.events)  # Only a rejection or a report needs it.

            def sent(row: int) -> bytes:
                return written().values[row]

            yield from self._played(self._committed(self.engine.apply(self._events(part, sent))), part, sent)

    def _played(
        self, slices: Iterable[Results], part: Batch | Rounds, event: Callable[[int], bytes]
    ) -> Iterator[Played]:
        for results in slices:
            rejections = [self._placed(rejection, part.file, part.lines[at]) for at, rejection in results.rejections]
            yield Played(event, results.accepted, results.decisions, rejections)

    def _events(self, rounds: Rounds, sent: Callable[[int], bytes]) -> Events:
        is_vector = rounds.action == "vector"
        model = {"key": "", "id": "", rounds.action: rounds.cells[0] if is_vector else dict.fromkeys(rounds.experts)}
        columns: dict[int, Any] = {e.VALUES: rounds.cells, e.KEY: Column.of([key + SEPARATOR for key in rounds.keys])}
        ids = rounds.ids or [""] * len(rounds.keys)
        columns[e.ID] = Column.of([given.encode() + SEPARATOR if given else None for given in ids])
        if rounds.outcomes is not None:
            model["outcome"], columns[e.LONE] = 0, rounds.outcomes
        events = Events.of_table(model, columns, sent)
        events.vet_table(columns, self.engine.decoder.parser, has_gaps=not is_vector)
        return events

    def _backtest(self, rounds: Rounds) -> Iterator[Played]:
        """Each row is an ask, then a loss that reveals the drawn expert's cell. Until then the largest stands in."""
        steps: list[Parsed] = []
        ids = rounds.ids or [""] * len(rounds.lines)
        for key, given, line, cells in zip(rounds.keys, ids, rounds.lines, rounds.cells.tolist(), strict=True):
            row = {expert: cell for expert, cell in zip(rounds.experts, cells, strict=True) if not isnan(cell)}
            request, largest = {"key": key, "id": given or f"line {line}"}, max(row.values(), key=abs, default=0)
            steps += {"ask": [*row], **request}, {"loss": largest, "cells": row, **request}

        def sent(step: int) -> bytes:
            action = {"loss": events[step].numbers(e.LONE).item()} if step % 2 else {"ask": steps[step]["ask"]}
            return orjson.dumps(action | {"id": steps[step]["id"]})

        def with_whole_row(step: int) -> bytes:
            return orjson.dumps({"losses": steps[step]["cells"], "id": steps[step]["id"]}) if step % 2 else sent(step)

        events = Events.of(steps, sent)
        events.vet_table({e.VALUES: rounds.cells.repeat(2, axis=0)}, self.engine.decoder.parser, has_gaps=True)
        for results in self._committed(self.engine.apply(events)):
            rejections = [
                self._placed(rejection, rounds.file, rounds.lines[step // 2])
                for step, rejection in results.rejections
                if not (step % 2 and step - 1 in events.faults)  # A rejected ask leaves nothing to reveal.
            ]
            yield Played(with_whole_row, results.accepted, results.decisions, rejections)

    def _committed(self, slices: Iterable[Results]) -> Iterator[Results]:
        for results in slices:
            self.engine.table.commit()
            yield results

    def _placed(self, rejection: Rejection, file: str, line: int) -> dict[str, Any]:
        fields = orjson.loads(rejection.encode(self._limits.max_record_bytes))
        del fields["partition"], fields["offset"]
        return {"file": file, "line": line, **fields}
