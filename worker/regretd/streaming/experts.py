"""A worker's totals for each expert's name, over all its routers."""

import threading
from collections import Counter

import numpy as np

from regretd.engine.reports import SUMS, Reports

NAMED_EXPERTS = 50
OTHER = "(other)"

_REVIEW_EVERY = 10_000  # Reports
_ADVANTAGE = 2  # A name must be this many times as busy as another to take its place.


class ExpertTotals:
    """The busiest names have totals of their own, from when they got them. The rest are counted as OTHER."""

    def __init__(self) -> None:
        self._rows: dict[bytes | None, int] = {}
        self._sums = np.zeros((1 + NAMED_EXPERTS, len(SUMS)))  # OTHER comes first.
        self._recent: Counter[bytes | None] = Counter()
        self._unreviewed = 0
        self._lock = threading.Lock()

    def add(self, reports: Reports) -> None:
        counts = dict(zip(reports.experts, reports.sums[:, 0].astype(int).tolist(), strict=True))
        self._recent.update(counts)
        self._unreviewed += sum(counts.values())
        with self._lock:
            has_room = len(self._rows) < NAMED_EXPERTS
            if self._unreviewed >= _REVIEW_EVERY or (has_room and counts.keys() - self._rows.keys()):
                self._seat_the_busiest()
            np.add.at(self._sums, [self._rows.get(name, 0) for name in reports.experts], reports.sums)

    def by_name(self) -> dict[str, dict[str, float]]:
        """For another thread."""
        with self._lock:
            rows = {OTHER: 0} | {(name or b"").decode(): row for name, row in self._rows.items()}
            return {name: dict(zip(SUMS, self._sums[row].tolist(), strict=True)) for name, row in rows.items()}

    def _seat_the_busiest(self) -> None:
        claims, self._recent, self._unreviewed = self._recent, Counter(), 0
        del claims[None], claims[OTHER.encode()]
        for name in self._rows:
            claims[name] = _ADVANTAGE * (claims[name] + 1)
        busiest = dict(claims.most_common(NAMED_EXPERTS))
        self._rows = {name: row for name, row in self._rows.items() if name in busiest}
        free = {*range(1, len(self._sums))} - {*self._rows.values()}
        for name, row in zip(busiest.keys() - self._rows.keys(), free, strict=False):
            self._rows[name], self._sums[row] = row, 0
