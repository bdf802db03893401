"""A learner's history, thinned to what a plot can show."""

import functools
import heapq
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

LEADERS_KEPT = 128

Json = dict[str, Any]
Name = str | int  # an expert of a list learner is its position


class Point(NamedTuple):
    round: int
    regret: float
    bound: float | None
    leaders: tuple[Name, ...]  # for a matrix learner, the ranks of rho's eigenvalues
    weights: NDArray[np.float32]
    forecast: float | None
    outcome: float | None


class Trace:
    """Keeps every stride-th round and the last. The stride doubles whenever there would be too many points."""

    def __init__(self) -> None:
        self.rounds = 0
        self.stride = 1
        self._regular: list[Point] = []
        self._last: list[Point] = []

    @property
    def points(self) -> list[Point]:
        return self._regular + self._last

    def extend(self, count: int, point_at: Callable[[int], Point], most_points: int) -> None:
        """Take `count` more rounds. Points are made only for the rounds that are kept."""
        while self.rounds + count > self.stride * most_points:
            self.stride *= 2
            del self._regular[1::2]
        kept = range(-self.rounds % self.stride, count, self.stride)
        self._regular += map(point_at, kept)
        self._last = [] if count - 1 in kept else [point_at(count - 1)]
        self.rounds += count


def by_name(values: list[Any] | Json) -> dict[Any, Any]:
    return values if isinstance(values, dict) else dict(enumerate(values))


def as_array(entries: list[Any] | Json) -> NDArray[Any]:
    """A real or complex vector or matrix, from the form that it has in events."""
    if isinstance(entries, dict):
        return np.asarray(np.array(entries["re"]) + 1j * np.array(entries["im"]))
    return np.array(entries, dtype=np.float64)


@functools.lru_cache
def _shared(names: tuple[Name, ...]) -> tuple[Name, ...]:
    """Most points have the same names, and can hold one copy of them."""
    return names


def make_point(decision: Json, is_matrix: bool, forecast: float | None, outcome: float | None) -> Point:
    if "top" in decision:
        top = enumerate(decision["top"])
        weights = {rank if is_matrix else leader["expert"]: leader["probability"] for rank, leader in top}
    elif is_matrix:
        weights = by_name(np.linalg.eigvalsh(as_array(decision["distribution"]))[::-1].tolist())
    else:
        weights = by_name(decision["distribution"])
    too_many = len(weights) > LEADERS_KEPT
    leaders = _shared(tuple(heapq.nlargest(LEADERS_KEPT, weights, key=weights.__getitem__) if too_many else weights))
    kept = np.array([weights[name] for name in leaders], dtype=np.float32)
    return Point(decision["round"] - 1, decision["regret"], decision.get("bound"), leaders, kept, forecast, outcome)
