"""Regret is at most the bound at every round, against opponents who see the distribution."""

import numpy as np
import pytest
from pytest import approx

from regretd import Learner
from tests.support.playing import hermitian, unitary

OPPONENTS = {
    "punishes the leader": lambda rng, p: (p == p.max()) * 1.0,
    "spares the least likely": lambda rng, p: (p > p.min()) * 1.0 if np.ptp(p) else rng.integers(2, size=len(p)) * 1.0,
    "punishes in proportion": lambda rng, p: p / p.max(),
    "tosses coins": lambda rng, p: rng.integers(2, size=len(p)) * 1.0,
}


@pytest.mark.parametrize("opponent", OPPONENTS.values(), ids=OPPONENTS)
@pytest.mark.parametrize("epsilon", [None, 0.01, 0.5])
@pytest.mark.parametrize("n", [2, 9])
def test_the_scalar_theorem(n, epsilon, opponent):
    rng, learner = np.random.default_rng(n), Learner(epsilon=epsilon)
    p, lost, totals = learner.ask(experts=n).distribution, 0, np.zeros(n)
    for _ in range(600):
        losses = opponent(rng, p)
        lost, totals = lost + p @ losses, totals + losses
        decision = learner.losses(losses)
        p = decision.distribution
        assert (decision.total_loss, decision.regret) == approx((lost, lost - totals.min()), abs=1e-9)
        assert decision.regret <= decision.bound
        if epsilon:
            assert lost <= (1 + epsilon) * totals.min() + np.log(n) / epsilon


@pytest.mark.parametrize("opponent", OPPONENTS.values(), ids=OPPONENTS)
@pytest.mark.parametrize("epsilon", [None, 0.02, 0.5])
@pytest.mark.parametrize("complex_entries", [False, True])
def test_the_matrix_theorem_when_losses_do_not_commute(complex_entries, epsilon, opponent):
    n, rng, learner = 4, np.random.default_rng(0), Learner(epsilon=epsilon)
    rho, lost, total = learner.ask(dimension=n).distribution, 0, np.zeros((n, n))
    for _ in range(300):
        p, basis = np.linalg.eigh(rho)
        loss = 0.7 * (basis * opponent(rng, p.clip(0))) @ basis.conj().T + 0.3 * hermitian(rng, n, complex_entries)
        lost, total = lost + np.trace(rho @ loss).real, total + loss
        decision, best = learner.matrix(loss), np.linalg.eigvalsh(total)[0]
        rho = decision.distribution
        assert (decision.total_loss, decision.regret) == approx((lost, lost - best), abs=1e-9)
        assert decision.regret <= decision.bound
        if epsilon:
            assert (1 - epsilon) * lost <= best + np.log(n) / epsilon


@pytest.mark.parametrize("opponent", OPPONENTS.values(), ids=OPPONENTS)
@pytest.mark.parametrize("half_life", [None, 3, 100])
@pytest.mark.parametrize("epsilon", [None, 0.05, 0.5])
def test_the_bound_with_absent_and_new_experts_and_forgetting(epsilon, half_life, opponent):
    rng, learner = np.random.default_rng(1), Learner(epsilon=epsilon, half_life=half_life)
    for t in range(500):
        present = [f"e{i}" for i in range(1 + t // 40) if rng.random() < 0.7] or ["e0"]
        p = np.array(list(learner.ask(present).distribution.values()))
        offered = sorted(present, key=list(learner.ask().distribution).index)
        decision = learner.losses(dict(zip(offered, opponent(rng, p).tolist(), strict=True)))
        assert decision.regret <= decision.bound + 1e-12


def test_rounded_matrices_are_clipped_so_that_the_bound_still_holds():
    u = unitary(np.random.default_rng(2), 2, complex_entries=False)
    rounds = Learner(epsilon=0.5).play_matrices([u @ np.diag([-1.3e-4, 1]) @ u.T] * 30_000)
    assert (rounds.regret <= rounds.bound).all()
    assert rounds[-1].total_loss == approx(rounds[-1].regret)
