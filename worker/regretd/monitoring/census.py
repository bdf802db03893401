"""What one partition's committed learners add up to, and which of them might deserve series of their own."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from regretd.engine import summary
from regretd.engine.column import Column
from regretd.engine.outages import outages
from regretd.engine.table import Table
from regretd.jit import Floats, Integers
from regretd.learning.layout import KINDS
from regretd.monitoring.traffic import Traffic

RATIO_EDGES = (0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 1, math.inf)
SHOWN_KEYS, BUSIEST_KEYS, WORST_KEYS, OUTAGE_KEYS = 75, 20, 20, 10

_YOUNG_ROUNDS = 100


class Candidate(NamedTuple):
    record: bytes
    traffic: float
    concern: float
    outages: int


@dataclass
class Census:
    version: int
    kinds: Integers
    over_bound: int
    to_bound: Integers  # Learners by RATIO_EDGES, not cumulative
    to_loss: Integers
    outages: Counter[bytes | None]  # Routers, by the expert that is down
    traffic: Traffic
    candidates: dict[bytes, Candidate]


def take_census(table: Table, before: Census | None, wanted: Sequence[bytes], now_s: float) -> Census:
    """The `wanted` keys are candidates whatever their figures. The caller holds the table's lock."""
    parts, seed = table.committed_owners(), table.entries.seed
    figures = np.concatenate([summary.figures(records) for _, records in parts])
    regrets, bounds = figures["regret"], figures["bound"]
    to_bound, to_loss = summary.ratio(regrets, bounds), summary.ratio(regrets, figures["total_loss"])
    over = regrets > bounds * (1 + 1e-9) + 1e-12 * np.abs(figures["total_loss"])
    # Any learner's first rounds are mostly regret, so those count for little.
    concern = np.fmax(to_bound, to_loss * figures["rounds"] / (figures["rounds"] + _YOUNG_ROUNDS)) + 1e9 * over

    digests = np.concatenate([summary.digests(keys, seed) for keys, _ in parts])
    order, recent = digests.argsort(), np.empty(len(digests))
    traffic = Traffic.since(before.traffic if before else None, now_s, digests[order], figures["rounds"][order])
    recent[order] = traffic.recent

    by_expert, by_learner = _outages(parts)
    down = np.flatnonzero(by_learner)
    notable = (
        order[traffic.find(summary.digests(Column.of(wanted), seed))[1]],
        _largest(recent, BUSIEST_KEYS),
        _largest(concern, SHOWN_KEYS),
        down[_largest(recent[down], OUTAGE_KEYS)],
    )
    candidates = {}
    for index in np.unique(np.concatenate(notable)).tolist():
        key, record = _learner(parts, index)
        candidates[key] = Candidate(record, recent.item(index), concern.item(index), by_learner.item(index))
    kinds = np.bincount(figures["kind"], minlength=len(KINDS))[: len(KINDS)]
    ratios = _histogram(to_bound), _histogram(to_loss)
    return Census(table.committed.version, kinds, int(over.sum()), *ratios, by_expert, traffic, candidates)


def _outages(parts: list[tuple[Column, Column]]) -> tuple[Counter[bytes | None], Integers]:
    """How many there are of each expert, and in each learner."""
    found = [(len(records), *outages(records)) for _, records in parts]
    by_learner = np.concatenate([np.bincount(routers, minlength=count) for count, routers, _ in found])
    return Counter(chain.from_iterable(experts for _, _, experts in found)), by_learner


def _learner(parts: list[tuple[Column, Column]], index: int) -> tuple[bytes, bytes]:
    keys, records = parts[0]
    return (keys[index] or b"", records[index] or b"") if index < len(keys) else _learner(parts[1:], index - len(keys))


def _largest(values: Floats, most: int) -> Integers:
    return np.argpartition(-values, most)[:most] if len(values) > most else np.arange(len(values))


def _histogram(ratios: Floats) -> Integers:
    return np.bincount(np.searchsorted(RATIO_EDGES, ratios[~np.isnan(ratios)]), minlength=len(RATIO_EDGES))
