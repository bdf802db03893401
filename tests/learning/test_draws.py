import numpy as np
import pytest
from pytest import approx
from scipy.stats import chisquare

from regretd import Learner
from tests.support.playing import hermitian

DRAWS = 20_000


def test_choices_follow_p():
    learner = Learner(epsilon=0.5)
    p = learner.losses([0, 0.4, 1, 1]).distribution
    choices = learner.play_losses(np.zeros((DRAWS, 4))).choice
    assert chisquare(np.bincount(choices), DRAWS * p).pvalue > 0.001
    pairs = np.bincount(4 * choices[::2] + choices[1::2])
    assert chisquare(pairs, DRAWS / 2 * np.outer(p, p).ravel()).pvalue > 0.001


def test_first_choices_are_independent_across_keys_and_seeds():
    by_key = [Learner(f"key-{i}").ask(experts=5).choice for i in range(1500)]
    by_seed = [Learner(seed=i).ask(experts=5).choice for i in range(1500)]
    assert chisquare(np.bincount(5 * np.array(by_key) + by_seed)).pvalue > 0.001


@pytest.mark.parametrize("complex_entries", [False, True])
def test_unit_vectors_average_to_rho(complex_entries):
    rng, learner = np.random.default_rng(0), Learner(epsilon=0.5)
    rho = learner.play_matrices([hermitian(rng, 3, complex_entries)] * 8)[-1].distribution
    vectors = learner.play_matrices(np.zeros((DRAWS, 3, 3))).choice
    assert np.linalg.norm(vectors, axis=1) == approx(1)
    assert vectors.T @ vectors.conj() / DRAWS == approx(rho, abs=0.01)
    assert np.abs(rho - np.diag(np.diag(rho))).max() > 0.1
