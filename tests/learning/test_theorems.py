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
@pytest.mark.parametrize(("rule", "epsilon"), [("tracking", None), ("adahedge", None), ("hedge", 0.01), ("hedge", 0.5)])
@pytest.mark.parametrize("n", [2, 9])
def test_the_scalar_theorem(n, rule, epsilon, opponent):
    rng, learner = np.random.default_rng(n), Learner(rule=rule, epsilon=epsilon)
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
@pytest.mark.parametrize(("rule", "epsilon"), [("tracking", None), ("adahedge", None), ("hedge", 0.05), ("hedge", 0.5)])
def test_the_bound_with_absent_and_new_experts_and_forgetting(rule, epsilon, half_life, opponent):
    rng, learner = np.random.default_rng(1), Learner(rule=rule, epsilon=epsilon, half_life=half_life)
    for t in range(500):
        present = [f"e{i}" for i in range(1 + t // 40) if rng.random() < 0.7] or ["e0"]
        p = np.array(list(learner.ask(present).distribution.values()))
        offered = sorted(present, key=list(learner.ask().distribution).index)
        decision = learner.losses(dict(zip(offered, opponent(rng, p).tolist(), strict=True)))
        assert decision.regret <= decision.bound + 1e-12


SCALES = {
    "outliers": lambda rng, t: 10.0 ** rng.integers(50) if rng.random() < 0.02 else 1.0,
    "an outlier first": lambda rng, t: 1.0 if t else 1e50,
    "falling": lambda rng, t: 5.0 ** -min(t, 200),
    "rising past the cap": lambda rng, t: 5.0 ** min(t - 300, 50),
    "heavy tails": lambda rng, t: rng.pareto(0.5),
    "long calms": lambda rng, t: float(t % 100 < 3),
}


@pytest.mark.parametrize("opponent", OPPONENTS.values(), ids=OPPONENTS)
@pytest.mark.parametrize("scale", SCALES.values(), ids=SCALES)
@pytest.mark.parametrize("half_life", [None, 10])
def test_tracking_bounds_the_true_regret_through_caps_and_floors(half_life, scale, opponent):
    rng, learner, regrets = np.random.default_rng(3), Learner(half_life=half_life), np.zeros(6)
    for t in range(600):
        present = [i for i in range(2 + t // 150) if rng.random() < 0.9] or [0]
        served = learner.ask([*map(str, present)]).distribution
        p = np.array([served[str(i)] for i in present])
        losses = scale(rng, t) * opponent(rng, p)
        regrets[present] += (losses[None] - losses[:, None]) @ p
        regrets *= 2 ** (-1 / (half_life or np.inf))
        decision = learner.losses(dict(zip(map(str, present), losses.tolist(), strict=True)))
        true = regrets[[*map(int, decision.distribution)]].max()
        assert decision.regret == approx(true, abs=1e-9 * np.abs(regrets).max())
        assert decision.regret <= decision.bound


def test_the_bound_of_tracking_grows_as_the_root_of_the_rounds():
    bounds = Learner().play_losses(np.random.default_rng(0).integers(2, size=(10**6, 4))).bound
    assert all(bounds[t - 1] < np.sqrt(t * np.log(t)) for t in (10**3, 10**4, 10**5, 10**6))


def test_rounded_matrices_are_clipped_so_that_the_bound_still_holds():
    u = unitary(np.random.default_rng(2), 2, complex_entries=False)
    rounds = Learner(epsilon=0.5).play_matrices([u @ np.diag([-1.3e-4, 1]) @ u.T] * 30_000)
    assert (rounds.regret <= rounds.bound).all()
    assert rounds[-1].total_loss == approx(rounds[-1].regret)
