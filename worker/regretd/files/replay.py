"""Files through the engine, with no broker."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import isnan
from typing import Any

import numpy as np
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
            yield from self._played(self._process(part.keys, part.values), part, part.values.__getitem__)
        elif self._bandit:
            yield self._backtest(part)
        else:
            written = functools.cache(part.events)  # Only a rejection or a report needs it.
            events = self._events(part, lambda row: written().values[row])
            yield from self._played(self._committed(self.engine.apply(events)), part, lambda row: written().values[row])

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

    def _backtest(self, rounds: Rounds) -> Played:
        """Ask, then reveal the drawn expert's loss alone. The loss's decision is paired with the whole row."""
        ids = rounds.ids or [""] * len(rounds.lines)
        ids = [given or f"line {line}" for given, line in zip(ids, rounds.lines, strict=True)]
        rows = [dict(zip(rounds.experts, cells, strict=True)) for cells in rounds.cells.tolist()]
        asks = [
            orjson.dumps({"ask": [expert for expert, loss in row.items() if not isnan(loss)], "id": id_})
            for row, id_ in zip(rows, ids, strict=True)
        ]
        # Step 2 r is the ask of row r, and step 2 r + 1 its loss. One call takes a wave's losses and the next's asks.
        decisions: dict[int, bytes] = {}
        rejections: dict[int, Rejection] = {}
        steps: dict[int, bytes] = {}
        for wave in [*_waves(rounds.keys), []]:
            steps |= {2 * row: asks[row] for row in wave}
            order, values, steps = list(steps), list(steps.values()), {}
            for results in self._process([rounds.keys[step // 2] for step in order], values):
                rejections |= {order[at]: rejection for at, rejection in results.rejections}
                for at, decision in zip(results.accepted.tolist(), results.decisions.lines().splitlines(), strict=True):
                    decisions[order[at]] = decision
                    row, is_loss = divmod(order[at], 2)
                    if not is_loss:
                        loss = rows[row][orjson.loads(decision)["choice"]]
                        steps[2 * row + 1] = orjson.dumps({"loss": loss, "id": ids[row]})
        accepted = sorted(decisions)
        return Played(
            [event for pair in zip(asks, rounds.events().values, strict=True) for event in pair].__getitem__,
            np.array(accepted, dtype=np.int64),
            Column.of([decisions[step] for step in accepted]),
            [self._placed(rejections[step], rounds.file, rounds.lines[step // 2]) for step in sorted(rejections)],
        )

    def _process(self, keys: Sequence[bytes | None], values: Sequence[bytes]) -> Iterator[Results]:
        return self._committed(self.engine.process(Column.of(keys), Column.of(values), default_key=self._default_key))

    def _committed(self, slices: Iterable[Results]) -> Iterator[Results]:
        for results in slices:
            self.engine.table.commit()
            yield results

    def _placed(self, rejection: Rejection, file: str, line: int) -> dict[str, Any]:
        fields = orjson.loads(rejection.encode(self._limits.max_record_bytes))
        del fields["partition"], fields["offset"]
        return {"file": file, "line": line, **fields}


def _waves(keys: list[bytes]) -> list[list[int]]:
    """Group the rows into every key's first, every key's second, and so on."""
    waves: list[list[int]] = []
    seen: Counter[bytes] = Counter()
    for row, key in enumerate(keys):
        if seen[key] == len(waves):
            waves.append([])
        waves[seen[key]].append(row)
        seen[key] += 1
    return waves
