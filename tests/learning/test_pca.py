"""Directions against exact PCA. `pytest -s` prints the figures of docs/performance.md."""

import numpy as np
import pytest
from pytest import approx

from regretd import Learner
from regretd.local.feed import SAMPLES
from tests.support.forecasts import keys_of
from tests.support.playing import Player

TABLES = {
    "digits": lambda: np.loadtxt(SAMPLES / "digits.csv", delimiter=",", skiprows=1)[:, 1:],
    "German price curves": lambda: keys_of("prices_de.csv.gz")[0].outcomes.reshape(-1, 24),
    "PJM price curves": lambda: keys_of("prices_pjm.csv.gz")[0].outcomes.reshape(-1, 24),
}


def cloud(complex_entries=False):
    real, imaginary = np.random.default_rng(0).normal(3, [5, 3, 2, 1], (2, 200, 4))
    return real + 1j * imaginary if complex_entries else real


def assert_is_pca(decision, vectors):
    """Of these vectors as they stand. Returns the share that the leading directions capture."""
    squares = np.linalg.svd(vectors, compute_uv=False) ** 2
    shares = squares[: len(decision.top)] / squares.sum()
    captured = [np.linalg.norm(vectors @ direction.conj()) ** 2 / squares.sum() for direction, _ in decision.top]
    assert captured == approx(shares)
    assert decision.variance == approx(shares)
    return sum(captured)


@pytest.mark.parametrize("table", TABLES)
def test_on_real_data_the_top_three_are_those_of_pca(table):
    vectors = TABLES[table]()
    print(table, assert_is_pca(Learner(center=True, top=3).play_vectors(vectors)[-1], vectors - vectors.mean(axis=0)))


@pytest.mark.parametrize("complex_entries", [False, True])
@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("half_life", [None, 30])
@pytest.mark.parametrize("scale", [1e-40, 1, 1e40])
def test_forgetting_weighs_the_vectors_and_their_mean(complex_entries, center, half_life, scale):
    vectors, weights = cloud(complex_entries), 2 ** (np.arange(-200, 0) / (half_life or np.inf))
    rounds = Learner(center=center, half_life=half_life, top=2).play_vectors(scale * vectors)
    assert_is_pca(rounds[-1], np.sqrt(weights)[:, None] * (vectors - center * weights @ vectors / weights.sum()))
    assert (rounds.regret <= rounds.bound).all()


@pytest.mark.parametrize("settings", [{"normalize": True}, {"epsilon": 0.1}], ids=str)
def test_normalized_only_directions_count(settings):
    vectors = cloud()
    rounds = Learner(top=2, **settings).play_vectors(np.vstack((vectors, np.zeros((9, 4)))))
    assert_is_pca(rounds[-1], vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


@pytest.mark.parametrize("complex_entries", [False, True])
@pytest.mark.parametrize("settings", [{}, {"center": True}, {"normalize": True, "half_life": 30}], ids=str)
def test_the_residual_is_outside_the_directions_from_before(complex_entries, settings):
    vectors = cloud(complex_entries)
    vectors[-1] *= [1, 1, 1, 1e9]  # It would become the leading direction, were it learnt first.
    rounds = Learner(top=2, **settings).play_vectors(vectors)
    for t in range(3, 200):
        x = vectors[t] - vectors[:t].mean(axis=0) * ("center" in settings)
        inside = np.linalg.norm(rounds.top[0][t - 1].conj() @ x) ** 2 / np.linalg.norm(x) ** 2
        assert rounds.residual[t] == approx(1 - inside)
    assert rounds.residual[0] == 1


def test_fields_that_have_no_meaning_are_left_out():
    assert "residual" not in Player().last({"vector": [1, 2]})
    assert Player(top=1).last({"vector": [1, 2]}, {"vector": [0, 0]})["residual"] == 0
    assert Player(top=1).last({"vector": [1, 2]}, {"ask": True})["top"][0]["variance"] == 1
    decision = Player(top=1).last({"matrix": [[1, 0], [0, 0]]})
    assert ("residual" in decision, "variance" in decision["top"][0]) == (False, False)
