"""Figures that two independent implementations, R's opera or the OLPS manual give on real data."""

import csv

import numpy as np
import pytest
from pytest import approx

from regretd import Learner
from regretd.local.feed import SAMPLES
from tests.support.data import shared_table


def numbers(path, first_column=0):
    with path.open() as file:
        return np.array([row[first_column:] for row in list(csv.reader(file))[1:]], float)


@pytest.fixture(scope="module")
def mmlu():
    """Each question's category, and each model's loss on it."""
    path = shared_table("mmlu_pro_correct.csv")
    return np.loadtxt(path, str, delimiter=",", skiprows=1, usecols=1), 1 - numbers(path, 2)


@pytest.mark.parametrize(
    ("epsilon", "figures"), [(None, (3578.583347, 6.583347, 159.603214)), (0.1, (3598.029299, 26.029299, 382.049066))]
)
def test_mmlu_with_full_feedback(mmlu, epsilon, figures):
    last = Learner(epsilon=epsilon, rule=None if epsilon else "adahedge").play_losses(mmlu[1])[-1]
    assert (last.total_loss, last.regret, last.bound) == approx(figures, rel=1e-6)


def test_mmlu_with_one_key_for_each_category(mmlu):
    categories, losses = mmlu
    total = sum(
        Learner(name, rule="adahedge").play_losses(losses[categories == name])[-1].total_loss
        for name in set(categories)
    )
    assert total == approx(3429.489931, rel=1e-6)


def routing_accuracy(keys, losses, seed, delay):
    lost = 0
    for key in set(keys):
        own = losses[keys == key]
        lost += own[np.arange(len(own)), Learner(key, seed=seed).play_routing(own, delay=delay).choice].sum()
    return 1 - lost / len(losses)


@pytest.mark.parametrize(
    ("by_category", "delay", "least"), [(False, 0, 0.688), (True, 0, 0.64), (False, 100, 0.683)], ids=str
)
def test_mmlu_routing(mmlu, by_category, delay, least):
    categories, losses = mmlu
    keys = categories if by_category else np.full(len(losses), "mmlu")
    accuracy = np.mean([routing_accuracy(keys, losses, seed, delay) for seed in range(8)])
    print(f"accuracy {accuracy:.4f}")
    assert accuracy >= least


@pytest.mark.parametrize(
    ("epsilon", "figures"), [(None, (1542.743553, 14.368018)), (0.5, (1545.573736, 17.198200, 1545.011068))]
)
def test_digits(epsilon, figures):
    images = numbers(SAMPLES / "digits.csv", 1)
    last = Learner(epsilon=epsilon, top=1, normalize=True).play_vectors(images - images.mean(axis=0))[-1]
    assert (last.total_loss, last.regret, last.bound)[: len(figures)] == approx(figures, rel=1e-6)


def blend(path, **settings):
    table = numbers(path, 1)
    rounds = Learner(**settings).play_forecasts(table[:, 1:], table[:, 0])
    return rounds, np.sqrt(rounds[-1].total_loss / len(table))


def test_pollsters():
    rounds, rmse = blend(SAMPLES / "pollsters.csv", rule="mlpol")
    assert rmse == approx(0.625665, rel=1e-6)
    assert np.sqrt((rounds[-1].total_loss - rounds[-1].regret) / len(rounds)) == approx(1.4287, abs=5e-5)
    assert blend(SAMPLES / "pollsters.csv", rule="adahedge")[1] == approx(0.622674, rel=1e-6)


@pytest.mark.parametrize(("name", "expected"), [("pollsters", 0.625665), ("regional_load", 1056.946250)])
def test_blends_equal_those_of_opera(name, expected):
    rounds, rmse = blend(shared_table(f"{name}.csv"), rule="mlpol")
    assert rounds.forecast == approx(numbers(shared_table(f"{name}.opera.csv")).ravel(), rel=1e-6)
    assert rmse == approx(expected, rel=1e-6)


def test_a_portfolio_by_exponentiated_gradient():
    learner, wealth = Learner(epsilon=1 - np.exp(-0.2), range=(-3, 1)), 1
    p = learner.ask(experts=24).distribution
    for ratios in numbers(shared_table("msci.csv")):
        wealth *= p @ ratios
        p = learner.losses(-ratios / (p @ ratios)).distribution
    assert wealth == approx(0.926016, rel=1e-6)
