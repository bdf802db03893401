"""Files through the engine, with no broker."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import orjson

from regretd.contract.rejections import Rejection
from regretd.contract.settings import LearnerSettings, Limits
from regretd.engine.column import Column
from regretd.engine.engine import Engine
from regretd.engine.events import Events
from regretd.files.batch import Batch
from regretd.files.options import FileOptions
from regretd.files.rounds import Rounds
from regretd.files.timing import Schedule


class Placed(NamedTuple):
    events: Events
    place: Callable[[int], tuple[str, int]]  # An event's file and line


class Replay:
    """`complain` is given each rejection."""

    def __init__(
        self,
        settings: LearnerSettings,
        limits: Limits,
        options: FileOptions,
        bandit: bool,
        complain: Callable[[dict[str, Any]], None] = lambda _: None,
    ) -> None:
        self.settings, self.options, self.bandit = settings, options, bandit
        self.engine = Engine(settings, limits)
        self._schedule, self._complain = Schedule(options, bandit, settings.max_pending), complain
        self.rejected: Counter[str] = Counter()  # by reason
        self._unanswerable: set[tuple[str, int]] = set()

    def decisions(self, part: Batch | Rounds) -> Iterator[Column]:
        for placed in self.events(part):
            for results in self.engine.apply(placed.events):
                self.conclude(placed, results.rejections)
                yield results.decisions

    def events(self, part: Batch | Rounds) -> Iterator[Placed]:
        decoder = self.engine.decoder
        for steps in self._schedule.add(part) if isinstance(part, Rounds) else self._schedule.finish():
            yield Placed(steps.events(decoder.parser), steps.place)
        if isinstance(part, Batch):
            self._unanswerable.clear()
            keys, first = Column.of([None] * len(part.values)), 0
            for events in decoder.decode(keys, Column.of(part.values), (self.options.key or "").encode()):
                yield Placed(events, lambda index, first=first: (part.file, part.lines[first + index]))  # type: ignore[misc]
                first += len(events)

    def conclude(self, placed: Placed, rejections: list[tuple[int, Rejection]]) -> None:
        """End a slice. A row is rejected once, though its feedback fails along with its request."""
        self.engine.table.commit()
        for index, rejection in rejections:
            file, line = place = placed.place(index)
            if place in self._unanswerable:
                self._unanswerable.remove(place)
                continue
            if placed.events[index].actions in (("ask",), ("forecasts",)):
                self._unanswerable.add(place)
            self.rejected[rejection.reason] += 1
            fields = orjson.loads(rejection.encode(self.engine.limits.max_record_bytes))
            del fields["partition"], fields["offset"]
            self._complain({"file": file, "line": line, **fields})
