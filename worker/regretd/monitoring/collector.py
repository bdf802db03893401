"""Reading a worker's committed figures when Prometheus asks."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from importlib.metadata import version
from typing import get_args

import numpy as np
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
    UnknownMetricFamily,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from regretd.contract.events import ACTIONS
from regretd.contract.rejections import Reason
from regretd.learning.layout import KINDS
from regretd.monitoring.catalogue import METRICS, PREFIX
from regretd.monitoring.census import RATIO_EDGES, Census
from regretd.monitoring.fleet import Fleet, Shown
from regretd.streaming.experts import NAMED_EXPERTS, OTHER
from regretd.streaming.transaction import LATENCY_BUCKETS_S, Totals
from regretd.streaming.worker import Worker

Sample = tuple[str, tuple[str, ...], float]  # A metric's name, its label values and its value

_FAMILIES = {"counter": CounterMetricFamily, "gauge": GaugeMetricFamily, "untyped": UnknownMetricFamily}
_PER_KEY = {"regret": "regret", "regret_bound": "bound", "loss": "total_loss", "rounds": "rounds"}


class WorkerCollector(Collector):
    def __init__(self, watched: Collection[str]) -> None:
        self.worker: Worker | None = None  # None while starting
        self._fleet = Fleet(watched)
        self._version = version("regretd")

    def collect(self) -> Iterator[Metric]:
        families = {
            name: _FAMILIES[kind](PREFIX + name, text, labels=labels)
            for name, (kind, labels, text) in METRICS.items()
            if kind != "histogram"
        }
        for name, labels, value in self._samples():
            families[name].add_metric(labels, value)
        yield from families.values()
        yield _latency(self.worker.totals if self.worker else Totals())

    def _samples(self) -> Iterator[Sample]:
        yield "build_info", (self._version,), 1
        if not (worker := self.worker):
            return
        yield from _flow(worker.totals)
        partitions = list(worker.partitions.values())
        tables = [partition.replica.table for partition in partitions if partition.running]
        yield "partitions", ("running",), len(tables)
        yield "partitions", ("restoring",), len(partitions) - len(tables)
        yield "restore_remaining_records", (), sum(partition.records_to_restore for partition in partitions)
        yield "last_progress_timestamp_seconds", (), worker.progressed_at_s
        yield "state_bytes", (), sum(table.committed.size_bytes for table in tables)
        yield "state_fill_ratio", (), worker.fill_ratio
        if memory := worker.memory.latest:
            yield "memory_needed_bytes", (), memory.needed_bytes
            yield "memory_limit_bytes", (), memory.limit_bytes
        yield "pending_decisions", (), sum(table.committed.pending for table in tables)
        for number, lag in worker.lag.items():
            yield "lag_records", (str(number),), lag
        censuses, shown = self._fleet.look(tables)
        yield from _fleet(censuses)
        yield from _outages(censuses)
        for learner in shown:
            yield from _learner(learner)


def _flow(totals: Totals) -> Iterator[Sample]:
    for action in ACTIONS:
        yield "events_total", (action,), totals.events[action]
    for reason in get_args(Reason):
        yield "rejected_events_total", (reason,), totals.rejections[reason]
    yield "rerouted_events_total", (), totals.rerouted
    yield "evicted_decisions_total", (), totals.evicted
    yield "transactions_total", ("committed",), totals.committed
    yield "transactions_total", ("aborted",), totals.aborted
    yield "throttled_seconds_total", (), totals.throttled_s
    for expert, sums in totals.experts.by_name().items():
        for name, value in sums.items():
            yield f"expert_{name}_total", (expert,), value


def _latency(totals: Totals) -> Metric:
    name, edges = "decision_latency_seconds", map(floatToGoString, (*LATENCY_BUCKETS_S, math.inf))
    buckets = list(zip(edges, totals.latency_counts.cumsum().tolist(), strict=True))
    return HistogramMetricFamily(PREFIX + name, METRICS[name].help, buckets, totals.latency_sum_s)


def _fleet(censuses: list[Census]) -> Iterator[Sample]:
    for code, kind in enumerate(KINDS):
        yield "learners", (kind,), sum(int(census.kinds[code]) for census in censuses)
    yield "learners_over_bound", (), sum(census.over_bound for census in censuses)
    for ratio in ("to_bound", "to_loss"):
        counts = sum((getattr(census, ratio) for census in censuses), np.zeros(len(RATIO_EDGES)))
        for edge, count in zip(map(floatToGoString, RATIO_EDGES), counts.cumsum().tolist(), strict=True):
            yield f"regret_{ratio}_ratio", (edge,), count


def _outages(censuses: list[Census]) -> Iterator[Sample]:
    routers: Counter[bytes | None] = Counter()
    for census in censuses:
        routers.update(census.outages)
    named = {(expert or b"").decode(): count for expert, count in routers.most_common(NAMED_EXPERTS)}
    named[OTHER] = named.get(OTHER, 0) + routers.total() - sum(named.values())
    for expert, count in named.items():
        yield "expert_outages", (expert,), count


def _learner(learner: Shown) -> Iterator[Sample]:
    for name, figure in _PER_KEY.items():
        if not math.isnan(learner.figures[figure]):
            yield f"learner_{name}", (learner.key,), learner.figures[figure]
    yield "learner_entropy", (learner.key,), learner.entropy
    for expert, probability in learner.leaders.items():
        yield "learner_probability", (learner.key, expert), probability
    for expert, figures in learner.experts.items():
        for name, value in figures._asdict().items():
            yield f"learner_expert_{name}", (learner.key, expert), value
