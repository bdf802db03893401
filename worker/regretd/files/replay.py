"""Files through the engine, with no broker."""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import orjson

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
        else:
            written, steps = functools.cache(part.events), 1 + self._bandit  # Only a rejection or a report needs it.
            events = self._events(part, lambda row: written().values[row])
            slices = self._committed(self.engine.apply(events.asked_first() if self._bandit else events))
            yield from self._played(slices, part, lambda step: written().values[step // steps], steps)

    def _played(
        self, slices: Iterable[Results], part: Batch | Rounds, event: Callable[[int], bytes], steps: int = 1
    ) -> Iterator[Played]:
        """Each line is this many events. It is rejected at most once, since a rejected ask leaves nothing to reveal."""
        last = -1
        for results in slices:
            rejections = []
            for step, rejection in results.rejections:
                if last < (last := step // steps):
                    rejections.append(self._placed(rejection, part.file, part.lines[last]))
            yield Played(event, results.accepted, results.decisions, rejections)

    def _events(self, rounds: Rounds, sent: Callable[[int], bytes]) -> Events:
        is_vector = rounds.action == "vector"
        model = {"key": "", "id": "", rounds.action: rounds.cells[0] if is_vector else dict.fromkeys(rounds.experts)}
        columns: dict[int, Any] = {e.VALUES: rounds.cells, e.KEY: Column.of([key + SEPARATOR for key in rounds.keys])}
        ids = rounds.ids or [""] * len(rounds.keys)
        if self._bandit:
            ids = [given or f"line {line}" for given, line in zip(ids, rounds.lines, strict=True)]
        columns[e.ID] = Column.of([given.encode() + SEPARATOR if given else None for given in ids])
        if rounds.outcomes is not None:
            model["outcome"], columns[e.LONE] = 0, rounds.outcomes
        if rounds.context:
            model["context"], columns[e.CONTEXT] = {}, e.context_column(rounds.context)
        events = Events.of_table(model, columns, sent)
        events.vet_table(columns, self.engine.decoder.parser, has_gaps=not is_vector)
        return events

    def _committed(self, slices: Iterable[Results]) -> Iterator[Results]:
        for results in slices:
            self.engine.table.commit()
            yield results

    def _placed(self, rejection: Rejection, file: str, line: int) -> dict[str, Any]:
        fields = orjson.loads(rejection.encode(self._limits.max_record_bytes))
        del fields["partition"], fields["offset"]
        return {"file": file, "line": line, **fields}
