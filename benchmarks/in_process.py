"""The Python API against River and against plain numpy: `python -m benchmarks.in_process`."""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
from river import base, ensemble
from scipy.linalg import expm
from threadpoolctl import threadpool_limits

import regretd

REPEATS = 7


def race(rounds: int, **entrants: Callable[[], object]) -> dict[str, float]:
    """Median CPU microseconds a round. The entrants take turns, and the first turn only warms up."""
    times: dict[str, list[float]] = {name: [] for name in entrants}
    for _ in range(1 + REPEATS):
        for name, run in entrants.items():
            began = time.process_time()
            run()
            times[name].append(1e6 * (time.process_time() - began) / rounds)
    return {name: median(each[1:]) for name, each in times.items()}


class Given(base.Regressor):
    """An expert whose forecast is already in the input, so that only the weighing is timed."""

    def __init__(self, index: int) -> None:
        self.index = index

    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return x[self.index]


def scalar(experts: int, rounds: int = 20_000) -> None:
    table = np.random.default_rng(0).random((rounds, experts))
    lines = table.tolist()

    def river() -> None:
        model = ensemble.EWARegressor([Given(i) for i in range(experts)])
        for line in lines:
            model.learn_one(line, 0.5)

    def one_by_one() -> None:
        learner = regretd.Learner()
        for line in lines:
            learner.losses(line)

    us = race(rounds, river=river, single=one_by_one, whole=lambda: regretd.Learner().play_losses(table))
    ratios = [f"{us[name]:8.2f} ({us['river'] / us[name]:5.1f}x)" for name in ("single", "whole")]
    print(f"{experts:7} {us['river']:8.2f}", *ratios)


def numpy_loop(losses: np.ndarray) -> None:
    """The self-tuned rule as one would write it: `expm` for rho, and `eigh` for the regret and the gap."""
    n = len(losses[0])
    identity = np.eye(n)
    regret, rho, tau, gap, psi = np.zeros_like(losses[0]), identity / n, 0.0, 0.0, 0.0
    for loss in losses:
        regret += np.vdot(rho, loss).real * identity - loss
        spectrum = np.linalg.eigh(regret)[0]
        top = spectrum[-1]
        gap += (top + tau * np.log(np.mean(np.exp((spectrum - top) / tau))) if tau else top) - psi
        tau = max(tau, gap / np.log(n))
        weights = expm((regret - top * identity) / tau)
        rho = weights / (total := weights.trace().real)
        psi = top + tau * np.log(total / n)


def bare_eigh(losses: np.ndarray) -> None:
    for loss in losses:
        np.linalg.eigh(loss)


def matrix(n: int, complex_entries: bool) -> None:
    rng, rounds = np.random.default_rng(n), max(8, min(2000, 400_000 // n**2))
    square = rng.normal(size=(rounds, n, n)) + (1j * rng.normal(size=(rounds, n, n)) if complex_entries else 0)
    losses = square + square.conj().swapaxes(1, 2)
    us = race(
        rounds,
        ours=lambda: regretd.Learner().play_matrices(losses),
        loop=partial(numpy_loop, losses),
        eigh=partial(bare_eigh, losses),
    )
    figures = f"{us['ours']:9.1f} {us['loop']:9.1f} ({us['loop'] / us['ours']:4.1f}x) {us['eigh']:9.1f}"
    print(f"{'complex' if complex_entries else 'real':7} {n:3} {figures} ({us['ours'] / us['eigh']:.2f} of it)")


if __name__ == "__main__":
    threadpool_limits(1)
    print("CPU us a round\nexperts    River  one round a call      whole array")
    for size in (2, 10, 100):
        scalar(size)
    print("\nentries   n   regretd   expm and eigh     bare eigh")
    for is_complex in (False, True):
        for size in (2, 8, 32, 64, 256):
            matrix(size, is_complex)
