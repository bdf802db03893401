"""The examples that need no broker, each against an independent answer."""

import runpy
from pathlib import Path

import numpy as np
from pytest import approx
from scipy.linalg import eigh
from scipy.optimize import linprog


def run(name):
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / name))


def test_blending_the_pollsters():
    example = run("blend_pollsters.py")
    assert example["blend_rmse"] < 0.55
    assert example["mean_rmse"] == approx(0.8414, abs=5e-5)


def test_the_directions_of_the_digits():
    example = run("digit_directions.py")
    centred = example["images"] - example["images"].mean(axis=0)
    principal = eigh(centred.T @ centred)[1][:, :-4:-1]
    assert np.abs(np.diag(example["directions"] @ principal)) == approx(1)


def test_the_zero_sum_game():
    example = run("zero_sum_game.py")
    # Over (p, v): minimise v, where no column makes the row player pay more than v.
    columns = np.column_stack((example["PAYMENT"].T, -np.ones(3)))
    exact = linprog([0, 0, 0, 1], columns, np.zeros(3), [[1, 1, 1, 0]], [1], [(0, 1)] * 3 + [(None, None)])
    assert example["row_strategy"] == approx(exact.x[:3], abs=0.01)
    assert (example["row_strategy"] @ example["PAYMENT"]).max() == approx(exact.fun, abs=0.01)
