import numpy as np
import pytest
from pytest import approx

from regretd import Learner
from regretd.jit import kernel
from regretd.learning import core
from tests.support.playing import Player, hermitian, unitary


def test_one_round_of_hedge():
    decision = Player().last({"losses": {"a": 1, "b": 0}, "settings": {"epsilon": 0.5}})
    assert decision["distribution"] == approx({"a": 1 / 3, "b": 2 / 3})
    assert (decision["round"], decision["rule"], decision["total_loss"], decision["regret"]) == (2, "hedge", 0.5, 0.5)
    assert decision["bound"] == approx(1.386294)


def test_weights_that_underflow_keep_their_ratio():
    rounds = [{"losses": {"a": 0, "b": 1, "c": 1}}] * 2000 + [{"losses": {"a": 0, "b": 0, "c": 1}}]
    decision = Player(epsilon=0.5).last(*rounds, {"ask": ["b", "c"]})
    assert decision["distribution"] == approx({"b": 2 / 3, "c": 1 / 3})


def test_a_complex_matrix_whose_exponential_underflows():
    rounds = Learner(epsilon=0.5).play_matrices([[[0.75, 0.25j], [-0.25j, 0.75]]] * 4000)
    assert rounds[-1].distribution == approx(np.array([[0.5, -0.5j], [0.5j, 0.5]]))


@pytest.mark.parametrize("half_life", [None, 20])
@pytest.mark.parametrize("epsilon", [None, 0.3])
def test_diagonal_matrices_are_the_scalar_rule(epsilon, half_life):
    losses = np.random.default_rng(0).random((300, 4))
    rule = "hedge" if epsilon else "adahedge"
    scalar = Learner(rule=rule, epsilon=epsilon and 1 - np.exp(-epsilon), half_life=half_life).play_losses(losses)
    matrix = Learner(epsilon=epsilon, half_life=half_life).play_matrices([np.diag(line) for line in losses])
    assert matrix.distribution == approx(np.array([np.diag(p) for p in scalar.distribution]), abs=1e-9)
    assert matrix.regret == approx(scalar.regret)
    assert matrix.choice == approx(np.eye(4)[scalar.choice])


@pytest.mark.parametrize("epsilon", [None, 0.3])
def test_a_change_of_basis_changes_only_the_basis(epsilon):
    rng = np.random.default_rng(1)
    losses, u = np.array([hermitian(rng, 4) for _ in range(100)]), unitary(rng, 4)
    plain, turned = (Learner(epsilon=epsilon).play_matrices(each) for each in (losses, u @ losses @ u.conj().T))
    assert turned.distribution == approx(u @ plain.distribution @ u.conj().T, abs=1e-9)
    assert turned.total_loss == approx(plain.total_loss)


@pytest.mark.parametrize(("scale", "shift"), [(1e6, 0), (1, 1000), (1e-40, 0), (1e49, -1e49)])
def test_self_tuning_ignores_scale_and_shift(scale, shift):
    rng = np.random.default_rng(2)
    losses, matrices = rng.random((200, 5)), np.array([hermitian(rng, 3) for _ in range(100)])
    assert Learner().play_losses(losses * scale + shift).distribution == approx(
        Learner().play_losses(losses).distribution, abs=1e-9
    )
    assert Learner().play_matrices(matrices * scale + shift * np.eye(3)).distribution == approx(
        Learner().play_matrices(matrices).distribution, abs=1e-9
    )


def test_a_range_only_changes_the_units():
    losses = np.random.default_rng(3).random((100, 3))
    unit, wide = (
        Learner(epsilon=0.2).play_losses(losses),
        Learner(epsilon=0.2, range=(-3, 7)).play_losses(10 * losses - 3),
    )
    assert wide.distribution == approx(unit.distribution)
    assert (wide.regret, wide.bound) == (approx(10 * unit.regret), approx(10 * unit.bound))


@pytest.mark.parametrize("epsilon", [None, 0.5])
def test_one_expert_and_identical_experts(epsilon):
    column = np.random.default_rng(4).random((50, 1))
    assert (Learner(epsilon=epsilon).play_losses(column).distribution == 1).all()
    twins = Learner(epsilon=epsilon).play_losses(np.hstack([column, column]))
    assert (twins.distribution == 0.5).all()
    assert (twins.regret == 0).all()


def test_a_multiple_of_the_identity_teaches_nothing_despite_rounding():
    u = unitary(np.random.default_rng(5), 5)
    rounds = Learner().play_matrices([0.7 * u @ u.conj().T] * 10)
    assert rounds[-1].distribution == approx(np.eye(5) / 5)
    assert rounds[-1].regret == 0


def test_a_zero_vector_teaches_nothing():
    learner = Learner()
    before, after = learner.vector([3, 4]), learner.vector([0, 0])
    assert after.distribution == approx(before.distribution)
    assert (after.regret, after.bound) == approx((before.regret, before.bound))


@kernel
def pick(p, uniform):
    return core.pick(p, uniform)


def test_an_expert_of_probability_zero_is_never_picked():
    assert pick(np.array([0.7, 0.2, 0.1, 0]), np.nextafter(1, 0)) == 2
    assert pick(np.array([0.0, 0, 1]), 0.0) == 2
