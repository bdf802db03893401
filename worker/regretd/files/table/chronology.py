"""A table that is played in the order of its rows must not contradict its own dates."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np

from regretd.files.options import FileOptions
from regretd.files.rounds import Texts, numbered
from regretd.jit import Floats, Integers


class Dates(NamedTuple):
    """One way to read a column's cells."""

    position: int
    name: str  # As a flag would give it
    order: str
    times: Floats


class Chronology:
    """Follows each key's dates from row to row, and from file to file."""

    def __init__(self, options: FileOptions) -> None:
        self._delay = options.delay
        self._may_repeat = options.delay is not None or options.action in ("vector", "loss")
        self._marks: defaultdict[tuple[str, str], dict[bytes, Any]] = defaultdict(dict)
        self._fallen: set[tuple[str, str]] = set()

    def fault(self, keys: Texts, readings: list[Dates]) -> tuple[int, int, str] | None:
        """A row and a column, and what is wrong there. One column that keeps rising is enough."""
        if not readings:
            return None
        distinct, numbers = numbered(keys)
        fall = None
        for dates in readings:
            steps = dates.times - self._floors(distinct, numbers, dates)
            for row in np.flatnonzero(steps == 0)[:1] if not self._may_repeat else ():
                return row, dates.position, _repeated(numbers, dates)
            for row in np.flatnonzero(steps < 0)[:1]:
                self._fallen.add((dates.name, dates.order))
                fall = fall or (row, dates)
        if not fall or any((dates.name, dates.order) not in self._fallen for dates in readings):
            return None
        row, dates = fall
        if not self._may_repeat and _most_alike(numbers, dates) > 1:
            return row, dates.position, _repeated(numbers, dates)
        advice = f"To sort the rows, add --made-column {dates.name}{' --delay 0' * (self._delay is None)}."
        return (
            row,
            dates.position,
            f"is earlier than a date before it: the dates descend, or are out of order. {advice}",
        )

    def _floors(self, keys: list[bytes], numbers: Integers, dates: Dates) -> Floats:
        """For each row, the latest date of its key whose outcome has been learnt; until there is one, its first."""
        marks, floors = self._marks[dates.name, dates.order], np.full(len(numbers), np.nan)
        rows = np.flatnonzero(~np.isnan(dates.times))
        rows = rows[np.argsort(numbers[rows], kind="stable")]
        if not len(rows):
            return floors
        times, starts = dates.times[rows], np.flatnonzero(np.diff(numbers[rows], prepend=-1))
        present, ends = [keys[number] for number in numbers[rows[starts]].tolist()], np.append(starts[1:], len(rows))
        if not self._delay:  # The date in the row before, for all keys at once
            floors[rows[1:]], floors[rows[starts]] = times[:-1], [marks.get(key, np.nan) for key in present]
            marks.update(zip(present, times[ends - 1].tolist(), strict=True))
            return floors
        for key, start, end in zip(present, starts.tolist(), ends.tolist(), strict=True):
            latest = np.maximum.accumulate(np.append(marks.get(key, []), times[start:end]))
            places = np.arange(len(latest) - (end - start), len(latest)) - self._delay - 1
            floors[rows[start:end]], marks[key] = latest[places.clip(0)], latest[-self._delay - 1 :].copy()
        return floors


def _most_alike(keys: Integers, dates: Dates) -> int:
    return max(Counter(zip(keys.tolist(), dates.times.tolist(), strict=True)).values())


def _repeated(keys: Integers, dates: Dates) -> str:
    return (
        "is a date that repeats, so an outcome may not have been known before the next row was made. Say when it was, "
        "with --made-column and --known-column, or with --delay N, where N more rows come first "
        f"(--delay {max(_most_alike(keys, dates) - 1, 1)} if a date's rows were made at once; 0 if one after another). "
        "If the rows are separate series, give --key-column; if each is one model's, --model-column and --value-column."
    )
