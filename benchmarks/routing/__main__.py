"""Regret against the best expert for each request, for regretd and its peers: `python -m benchmarks.routing`."""

import argparse
from statistics import geometric_mean, mean

import numpy as np

from benchmarks.routing.problems import HELD_OUT, TUNED_ON
from benchmarks.routing.routers import ROUTERS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--delay", type=int, default=0, help="requests that pass before each loss is known")
parser.add_argument("--seeds", type=int, default=8)
parser.add_argument("--slow-seeds", type=int, default=2, help="for SquareCB; 0 leaves it out")
arguments = parser.parse_args()
seeds = {name: range(arguments.slow_seeds if name == "SquareCB" else arguments.seeds) for name in ROUTERS}
routers = {name: router for name, router in ROUTERS.items() if seeds[name]}


def show(title: str, figures: list[float]) -> None:
    print("", title, *(f"{figure:,.0f}" for figure in figures), "", sep=" | ", flush=True)


for title, problems in {"Tuned on": TUNED_ON, "Held out": HELD_OUT}.items():
    print("", title, *routers, "", sep=" | ")
    rows = []
    for problem, make in problems.items():
        made = [make(np.random.default_rng(seed)) for seed in max(seeds.values(), key=len)]
        row = [
            mean(made[seed].regret(router(made[seed], seed, arguments.delay)) for seed in seeds[name])
            for name, router in routers.items()
        ]
        rows.append(row)
        show(problem, row)
    show("Geometric mean", [geometric_mean(column) for column in zip(*rows, strict=True)])
