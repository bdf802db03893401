"""A transaction as a plain value, and the tally of what it did."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from regretd.engine.column import Column
from regretd.engine.reports import Reports
from regretd.jit import Integers
from regretd.streaming.experts import ExpertTotals
from regretd.streaming.log import Write
from regretd.streaming.stream import Place

LATENCY_BUCKETS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3600)
_EDGES_MS = 1000 * np.array(LATENCY_BUCKETS_S)


@dataclass
class Tally:
    events: Counter[str] = field(default_factory=Counter)
    rejections: Counter[str] = field(default_factory=Counter)
    rerouted: int = 0
    evicted: int = 0


@dataclass
class Transaction:
    writes: list[Write] = field(default_factory=list)
    size_bytes: int = 0
    tally: Tally = field(default_factory=Tally)
    reports: list[Reports] = field(default_factory=list)
    timestamps_ms: list[Integers] = field(default_factory=list)  # Of the events decided
    failed_keys: list[str | None] = field(default_factory=list)  # Of those rejected for our own errors

    def write(self, place: Place, keys: Column, values: Column) -> None:
        if len(keys):
            self.writes.append((place, keys, values))
            self.size_bytes += int(values.lengths.sum())


@dataclass
class Totals(Tally):
    """Committed work since the worker started."""

    committed: int = 0
    aborted: int = 0
    throttled_s: float = 0
    latency_counts: Integers = field(default_factory=lambda: np.zeros(len(LATENCY_BUCKETS_S) + 1, np.int64))
    latency_sum_s: float = 0
    experts: ExpertTotals = field(default_factory=ExpertTotals)

    def add(self, transaction: Transaction, now_s: float) -> None:
        tally = transaction.tally
        self.events.update(tally.events)
        self.rejections.update(tally.rejections)
        self.rerouted += tally.rerouted
        self.evicted += tally.evicted
        self.committed += 1
        for reports in transaction.reports:
            self.experts.add(reports)
        if transaction.timestamps_ms:
            sent_ms = np.concatenate(transaction.timestamps_ms)
            waits_ms = np.maximum(1000 * now_s - sent_ms[sent_ms > 0], 0)
            self.latency_counts += np.bincount(_EDGES_MS.searchsorted(waits_ms), minlength=len(self.latency_counts))
            self.latency_sum_s += waits_ms.sum() / 1000
