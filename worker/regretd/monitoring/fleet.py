"""The census of each partition, and the keys with series of their own. It runs on demand, on a small share of CPU."""

import heapq
import math
import threading
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from regretd.contract.state import Damaged
from regretd.engine import summary
from regretd.engine.column import Column
from regretd.engine.records import Record
from regretd.engine.table import Table
from regretd.monitoring.census import BUSIEST_KEYS, OUTAGE_KEYS, SHOWN_KEYS, WORST_KEYS, Census, take_census

SHOWN_EXPERTS = 5
ROUTED_EXPERTS = 10

_CPU_SHARE = 0.02
_QUICK_LEARNERS, _QUICK_S = 20_000, 0.05  # A census this small is worth a scrape's wait, and needs no rest.


@dataclass(frozen=True)
class Shown:
    """One of the learners that have series of their own."""

    key: str
    figures: Mapping[str, float]
    entropy: float
    leaders: Mapping[str, float]
    experts: Mapping[str, summary.Expert]


class Fleet:
    def __init__(self, watched: Collection[str]) -> None:
        self._watched = [key.encode(errors="replace") for key in watched]
        self._chosen: list[bytes] = []  # Those that earned their series last come first.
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
        began, now_s = time.thread_time(), time.monotonic()
        censuses = {table: self._census(table, now_s) for table in tables}
        self._chosen, shown = self._choose(censuses.values(), now_s), []
        for table, census in censuses.items():
            for key in filter(census.candidates.__contains__, self._chosen):
                with suppress(Damaged):  # The worker refuses as soon as it needs that learner.
                    shown.append((table, _shown(key, census.candidates[key].record)))
        self._latest = censuses, shown
        if (cost_s := time.thread_time() - began) > _QUICK_S:
            self._rested_at = time.monotonic() + cost_s / _CPU_SHARE

    def _census(self, table: Table, now_s: float) -> Census:
        before = self._latest[0].get(table)
        if before and not _changed(table, before):
            return before
        with table.lock:  # The worker waits meanwhile.
            return take_census(table, before, self._watched + self._chosen, now_s)

    def _choose(self, censuses: Iterable[Census], now_s: float) -> list[bytes]:
        """A key keeps its series until one that has earned them since needs the room, so that graphs have few gaps."""
        traffic, concern, with_outages = {}, {}, []
        for census in censuses:
            for key, candidate in census.candidates.items():
                traffic[key], concern[key] = candidate.traffic * census.traffic.fading(now_s), candidate.concern
                with_outages += [key] * bool(candidate.outages)
        watched = traffic.keys() & self._watched
        worst = heapq.nlargest(SHOWN_KEYS + len(watched), concern, concern.__getitem__)
        claims = (
            *watched,
            *heapq.nlargest(BUSIEST_KEYS, traffic, traffic.__getitem__),
            *heapq.nlargest(OUTAGE_KEYS, with_outages, traffic.__getitem__),
            *worst[:WORST_KEYS],
            *filter(traffic.__contains__, self._chosen),
            *worst,
        )
        return list(dict.fromkeys(claims))[: SHOWN_KEYS + len(watched)]


def _changed(table: Table, census: Census | None) -> bool:
    return census is None or census.version != table.committed.version


def _shown(key: bytes, stored: bytes) -> Shown:
    record, [figures] = Record.decode(stored), summary.figures(Column.of([stored]))
    weights, experts = summary.weights(record), summary.experts(record)
    entropy = -sum(p * math.log(p) for p in weights.values() if p > 0) + 0.0
    leaders = dict(islice(weights.items(), SHOWN_EXPERTS))
    kept = heapq.nlargest(ROUTED_EXPERTS, experts, lambda e: (e in leaders, experts[e].down, experts[e].reports))
    named = {name: float(figures[name]) for name in figures.dtype.names}
    return Shown(key.decode(), named, entropy, leaders, {name: experts[name] for name in kept})
