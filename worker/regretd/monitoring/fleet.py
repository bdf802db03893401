"""A census of the committed learners. It runs beside the worker, on demand, within a small share of the CPU."""

import heapq
import math
import threading
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from regretd.contract.state import Damaged
from regretd.engine import summary
from regretd.engine.column import Column
from regretd.engine.records import Record
from regretd.engine.table import Table
from regretd.jit import Floats, Integers
from regretd.learning.layout import KINDS

SHOWN_KEYS = 50
SHOWN_EXPERTS = 5
RATIO_EDGES = (0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 1, math.inf)

_CPU_SHARE = 0.02
_QUICK_LEARNERS, _QUICK_S = 20_000, 0.05  # A census this small is worth a scrape's wait, and needs no rest.
_YOUNG_ROUNDS = 100


@dataclass(frozen=True)
class Shown:
    """One of the learners that have series of their own."""

    key: str
    figures: Mapping[str, float]
    entropy: float
    leaders: Mapping[str, float]


@dataclass
class Census:
    """Of one partition."""

    version: int
    kinds: Integers
    over_bound: int
    to_bound: Integers  # Learners by RATIO_EDGES, not cumulative
    to_loss: Integers
    candidates: list[tuple[float, bytes, bytes]]  # Concern, key and record


class Fleet:
    def __init__(self, watched: Collection[str]) -> None:
        self._watched = {key.encode(errors="replace") for key in watched}
        self._latest: tuple[dict[Table, Census], list[tuple[Table, Shown]]] = ({}, [])
        self._thread: threading.Thread | None = None
        self._rested_at = 0.0
        self._lock = threading.Lock()

    def look(self, tables: Collection[Table]) -> tuple[list[Census], list[Shown]]:
        """The latest figures for these tables. If they are stale, a new census begins."""
        with self._lock:
            censuses = self._latest[0]
            stale = len(tables) != len(censuses) or any(_changed(table, censuses.get(table)) for table in tables)
            if stale and time.monotonic() >= self._rested_at and not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._count, args=(tables,), name="census", daemon=True)
                self._thread.start()
                if sum(table.committed.learners for table in tables) <= _QUICK_LEARNERS:
                    self._thread.join(5 * _QUICK_S)
        censuses, shown = self._latest
        return [censuses[s] for s in tables if s in censuses], [learner for s, learner in shown if s in tables]

    def _count(self, tables: Collection[Table]) -> None:
        began, known = time.thread_time(), self._latest[0]
        censuses = {s: _census(s, self._watched) if _changed(s, known.get(s)) else known[s] for s in tables}
        candidates = [(*candidate, table) for table, census in censuses.items() for candidate in census.candidates]
        watched = sum(key in self._watched for _, key, _, _ in candidates)
        chosen = heapq.nlargest(max(SHOWN_KEYS, watched + SHOWN_KEYS // 2), candidates, key=lambda each: each[:2])
        shown = []
        for _, key, record, table in chosen:
            with suppress(Damaged):  # The worker refuses as soon as it needs that learner.
                shown.append((table, _shown(key, record)))
        self._latest = censuses, shown
        if (cost_s := time.thread_time() - began) > _QUICK_S:
            self._rested_at = time.monotonic() + cost_s / _CPU_SHARE


def _changed(table: Table, census: Census | None) -> bool:
    return census is None or census.version != table.committed.version


def _census(table: Table, watched: Collection[bytes]) -> Census:
    with table.lock:  # The worker waits for some milliseconds.
        return _census_of(table.committed.version, table.committed_owners(), watched)


def _census_of(version: int, parts: list[tuple[Column, Column]], watched: Collection[bytes]) -> Census:
    figures = np.concatenate([summary.figures(records) for _, records in parts])
    regrets, bounds = figures["regret"], figures["bound"]
    to_bound, to_loss = summary.ratio(regrets, bounds), summary.ratio(regrets, figures["total_loss"])
    over = regrets > bounds * (1 + 1e-9) + 1e-12 * np.abs(figures["total_loss"])

    # Any learner's first rounds are mostly regret, so those count for little.
    concern = np.fmax(to_bound, to_loss * figures["rounds"] / (figures["rounds"] + _YOUNG_ROUNDS)) + 1e9 * over
    for key in watched:
        concern[np.concatenate([keys.equals(key) for keys, _ in parts])] = math.inf
    most = SHOWN_KEYS + len(watched)
    worst = np.argpartition(-concern, most)[:most] if len(concern) > most else np.arange(len(concern))
    candidates, first = [], 0
    for keys, records in parts:
        for index in (worst[(first <= worst) & (worst < first + len(keys))] - first).tolist():
            candidates.append((float(concern[first + index]), keys[index] or b"", records[index] or b""))
        first += len(keys)
    kinds = np.bincount(figures["kind"], minlength=len(KINDS))[: len(KINDS)]
    return Census(version, kinds, int(over.sum()), _histogram(to_bound), _histogram(to_loss), candidates)


def _histogram(ratios: Floats) -> Integers:
    return np.bincount(np.searchsorted(RATIO_EDGES, ratios[~np.isnan(ratios)]), minlength=len(RATIO_EDGES))


def _shown(key: bytes, record: bytes) -> Shown:
    [figures], weights = summary.figures(Column.of([record])), summary.weights(Record.decode(record))
    entropy = -sum(p * math.log(p) for p in weights.values() if p > 0) + 0.0
    leaders = dict(islice(weights.items(), SHOWN_EXPERTS))
    return Shown(key.decode(), {name: float(figures[name]) for name in figures.dtype.names}, entropy, leaders)
