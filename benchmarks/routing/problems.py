"""Each problem makes, from a generator, a line for each request: its losses, their means, and its context."""

import csv
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

# Invented, for the models of MMLU-Pro in the order of its columns
PRICES = np.array([1, 0.3, 0.6, 0.6, 0.8, 0.8, 0.5, 0.03, 0.08, 0.2, 0.07, 0.3])
ERROR_RATES = np.array([0.02, 0.03, 0.025, 0.04, 0.01])


class Requests(NamedTuple):
    losses: np.ndarray
    means: np.ndarray
    contexts: np.ndarray  # A column of integers for each field

    def regret(self, choices: np.ndarray) -> float:
        """Against the best expert for each request."""
        return float(np.take_along_axis(self.means, choices[:, None], 1).sum() - self.means.min(1).sum())


def requests(losses: np.ndarray, means: np.ndarray, *fields: np.ndarray) -> Requests:
    return Requests(losses, np.broadcast_to(means, losses.shape), np.array(fields, int).reshape(-1, len(losses)).T)


def coins(rng: Generator, means: np.ndarray, *fields: np.ndarray) -> Requests:
    return requests(1.0 * (rng.random(means.shape) < means), means, *fields)


def phases(*stretches: tuple[int, object]) -> Callable[[Generator], Requests]:
    """Each stretch is a number of requests and their means."""
    return lambda rng: coins(rng, np.vstack([np.tile(means, (count, 1)) for count, means in stretches]))


def tenants(rng: Generator, count: int, among: int = 200) -> np.ndarray:
    sizes = 1 / np.arange(1, among + 1)
    return rng.choice(among, count, p=sizes / sizes.sum())


@functools.cache
def exam() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Who got each question of MMLU-Pro wrong, its topic, and each model's mean on that topic."""
    with Path(os.environ["REGRETD_TEST_DATA"], "mmlu_pro_correct.csv").open() as file:
        _, *rows = csv.reader(file)
    wrong, (names, topics) = (
        1 - np.array(rows)[:, 2:].astype(float),
        np.unique(np.array(rows)[:, 1], return_inverse=True),
    )
    return wrong, topics, np.array([wrong[topics == topic].mean(0) for topic in range(len(names))])[topics]


def mmlu(rng: Generator) -> Requests:
    wrong = exam()[0]
    return requests(wrong[rng.permutation(len(wrong))], wrong.mean(0))


def by_topic(rng: Generator) -> Requests:
    order = rng.permutation(len(exam()[0]))
    wrong, topics, means = (each[order] for each in exam())
    return requests(wrong, means, topics)


def among_like_tenants(problem: Callable[[Generator], Requests]) -> Callable[[Generator], Requests]:
    def make(rng: Generator) -> Requests:
        losses, means, _ = problem(rng)
        return requests(losses, means, tenants(rng, len(losses)))

    return make


def priced(rng: Generator) -> Requests:
    asked, tenant = rng.integers(len(exam()[0]), size=50_000), tenants(rng, 50_000)
    wrong, topics, means = (each[asked] for each in exam())
    bills = np.outer(rng.choice([0, 0.3, 1.0], 200)[tenant], PRICES)
    return requests(wrong + bills, means + bills, tenant, topics)


def disjoint(rng: Generator) -> Requests:
    segments = rng.integers(20, size=30_000)
    return coins(rng, rng.uniform(0.1, 0.9, (20, 6))[segments], segments)


def outage(rng: Generator) -> Requests:
    wrong, dead = exam()[0], np.zeros((70_000, len(PRICES)))
    dead[50_000:55_000, 0] = 1
    return requests(np.maximum(wrong[rng.integers(len(wrong), size=len(dead))], dead), np.maximum(wrong.mean(0), dead))


def drift(rng: Generator) -> Requests:
    turns = np.add.outer(np.arange(50_000) / 25_000, np.arange(4) / 4)
    return coins(rng, 0.5 + 0.2 * np.sin(2 * np.pi * turns))


def latency(rng: Generator) -> Requests:
    means = np.array([0.42, 0.3, 0.35, 0.9, 0.33])
    return requests(means * rng.lognormal(-0.5, 1, (30_000, len(means))), means)


TUNED_ON = {
    "mmlu": mmlu,
    "topics": by_topic,
    "tenants": among_like_tenants(mmlu),
    "priced": priced,
    "disjoint": disjoint,
    "outage": outage,
    "outage, tenants": among_like_tenants(outage),
    "switch": phases((10_000, [0.2, 0.5, 0.5]), (40_000, [0.8, 0.5, 0.2])),
    "riser": phases((20_000, [0.3, 0.5, 0.5, 0.6]), (30_000, [0.3, 0.5, 0.1, 0.6])),
    "drift": drift,
    "2 close": phases((50_000, [0.5, 0.45])),
    "10 close": phases((50_000, [0.5] * 9 + [0.45])),
    "clicks": phases((50_000, 1 - ERROR_RATES)),
    "errors": phases((50_000, ERROR_RATES)),
    "30, short": phases((2000, np.linspace(0.2, 0.8, 30))),
    "latency": latency,
}


def heavy_tails(rng: Generator) -> Requests:
    means = np.array([210.0, 180, 260, 195, 400, 230])
    return requests(means * 0.6 * (1 + rng.pareto(2.5, (40_000, len(means)))), means)


def three_fields(rng: Generator) -> Requests:
    """Two matter, and one does not."""
    region, device, hour = (rng.integers(count, size=40_000) for count in (12, 3, 24))
    means = rng.normal(0, 0.3, 7) + rng.normal(0, 0.4, (12, 7))[region] + rng.normal(0, 0.2, (3, 7))[device]
    return requests(rng.normal(means), means, region, device, hour)


def crossed(rng: Generator) -> Requests:
    """Neither field says anything without the other."""
    left, right = rng.integers(2, size=(2, 20_000))
    return coins(rng, np.where((left ^ right)[:, None], [0.3, 0.6], [0.6, 0.3]), left, right)


def drifting_tastes(rng: Generator) -> Requests:
    segments, turns = rng.integers(5, size=60_000), np.arange(60_000)[:, None] / 40_000
    return coins(rng, 0.5 + 0.25 * np.sin(2 * np.pi * (turns + rng.random((5, 4))[segments])), segments)


def slow_decay(rng: Generator) -> Requests:
    return coins(rng, np.linspace([0.1, 0.25, 0.3, 0.4], [0.5, 0.25, 0.3, 0.15], 80_000))


HELD_OUT = {
    "flapping": phases(*[(2700, [0.1, 0.25, 0.3, 0.5]), (300, [0.9, 0.25, 0.3, 0.5])] * 15),
    "brownout": phases((20_000, [0.05, 0.1, 0.12]), (10_000, [0.2, 0.1, 0.12]), (20_000, [0.05, 0.1, 0.12])),
    "slow decay": slow_decay,
    "heavy tails": heavy_tails,
    "100 experts": lambda rng: coins(rng, np.tile(rng.beta(4, 4, 100), (30_000, 1))),
    "three fields": three_fields,
    "crossed": crossed,
    "drifting tastes": drifting_tastes,
}
