"""The kernels against the formulas, written as plainly as they can be."""

import numpy as np
import pytest
from pytest import approx
from scipy.linalg import expm
from scipy.special import logsumexp, softmax

from regretd import Learner
from tests.support.playing import hermitian


def test_hedge_is_a_product_of_raw_weights():
    losses = np.random.default_rng(0).random((500, 6))
    weights = np.cumprod(0.8**losses, axis=0)
    assert Learner(epsilon=0.2).play_losses(losses).distribution == approx(weights / weights.sum(1, keepdims=True))


@pytest.mark.parametrize("complex_entries", [False, True])
def test_the_matrix_rule_is_a_matrix_exponential(complex_entries):
    rng = np.random.default_rng(1)
    losses = np.array([hermitian(rng, 5, complex_entries) for _ in range(200)])
    weights = [expm(-0.3 * total) for total in losses.cumsum(axis=0)]
    assert Learner(epsilon=0.3).play_matrices(losses).distribution == approx(
        np.array([w / w.trace() for w in weights]), abs=1e-10
    )


class Core:
    def __init__(self, n, half_life):
        self.R, self.tau, self.G, self.Q, self.S = np.zeros(n), 0, 0, 0, 0
        self.g = 2 ** (-1 / half_life) if half_life else 1

    def p(self, present=slice(None)):
        regrets = self.R[present]
        return (
            softmax(regrets / self.tau) if self.tau else (regrets == regrets.max()) / (regrets == regrets.max()).sum()
        )

    def psi(self):
        return self.tau * (logsumexp(self.R / self.tau) - np.log(len(self.R))) if self.tau else self.R.max()

    def feed(self, r, s):
        before, self.R = self.psi(), self.R + r
        self.G += self.psi() - before
        self.tau, self.Q, self.S = max(self.tau, self.G / np.log(len(r))), self.Q + s * s, max(self.S, s)
        self.R, self.G, self.tau, self.S = (self.g * each for each in (self.R, self.G, self.tau, self.S))
        self.Q *= self.g**2


@pytest.mark.parametrize("half_life", [None, 30])
def test_adahedge_with_absent_and_new_experts(half_life):
    rng, learner, core = np.random.default_rng(2), Learner(rule="adahedge", half_life=half_life), Core(3, half_life)
    for t in range(200):
        if t == 100:
            core.R, core.Q, core.S = np.append(core.R, 0), *(x * np.log(4) / np.log(3) for x in (core.Q, core.S))
        n = len(core.R)
        losses, present = rng.normal(size=n), (rng.random(n) < 0.8) | (t % 100 == 0) | (np.arange(n) == t % n)
        core.feed(present * (core.p(present) @ losses[present] - losses), np.ptp(losses[present]))
        decision = learner.losses({str(i): losses[i] for i in np.flatnonzero(present)})
        assert list(decision.distribution.values()) == approx(core.p(), abs=1e-9)
        assert decision.regret == approx(core.R.max())
        assert decision.bound == approx(np.sqrt(core.Q * np.log(n)) + core.S * (4 / 3 * np.log(n) + 2))


@pytest.mark.parametrize("half_life", [None, 30])
def test_bandit_feedback(half_life):
    rng, learner, core = np.random.default_rng(3), Learner(half_life=half_life, rule="adahedge"), Core(4, half_life)
    count = total = 0
    for t in range(300):
        asked, root = learner.ask(experts=4, id=str(t)), np.sqrt(count + 1)
        assert asked.distribution == approx((1 - 1 / root) * core.p() + 1 / (4 * root), abs=1e-9)
        loss, chance = rng.random() + 0.1 * asked.choice, float(np.float32(asked.probability))
        estimate = (loss - (total / count if count else loss)) / max(chance, 4 / (4 * root))
        core.feed(chance * estimate - estimate * np.eye(4)[asked.choice], abs(estimate))
        count, total = (count + 1) * core.g, (total + loss) * core.g
        assert learner.loss(loss, id=str(t)).regret == approx(core.R.max())


LOSS_FUNCTIONS = {
    "square": (lambda f, y: (f - y) ** 2, lambda f, y: 2 * (f - y)),
    "absolute": (lambda f, y: abs(f - y), lambda f, y: np.sign(f - y)),
    "pinball": (lambda f, y: np.maximum(0.9 * (y - f), 0.1 * (f - y)), lambda f, y: (y < f) - 0.9),
}


@pytest.mark.parametrize("half_life", [None, 30])
@pytest.mark.parametrize("rule", ["mlpol", "adahedge"])
@pytest.mark.parametrize("name", LOSS_FUNCTIONS)
def test_blending(name, rule, half_life):
    (loss, slope), rng, core = LOSS_FUNCTIONS[name], np.random.default_rng(4), Core(3, half_life)
    outcomes = rng.normal(size=150)
    forecasts = outcomes[:, None] + rng.normal([-1, 0.2, 1], 0.5, (150, 3))
    rounds = Learner(rule=rule, loss_function=name, quantile=0.9, half_life=half_life).play_forecasts(
        forecasts, outcomes
    )
    squares, peak, real = np.zeros(3), 0, np.zeros(3)
    for t, (x, y) in enumerate(zip(forecasts, outcomes, strict=True)):
        mlpol = core.R.clip(0) / (peak + squares) if core.R.max() > 0 else np.ones(3)
        blend = x @ (mlpol / mlpol.sum() if rule == "mlpol" else core.p())
        r = slope(blend, y) * (blend - x)
        core.feed(r, np.ptp(r))
        squares, peak = (squares + r**2) * core.g**2, max(peak, *r**2) * core.g**2
        real = (real + loss(blend, y) - loss(x, y)) * core.g
        assert (rounds.forecast[t], rounds.regret[t]) == approx((blend, real.max()))
    assert rounds.total_loss == approx(loss(rounds.forecast, outcomes).cumsum())


def test_a_centred_vector_is_a_projection_away_from_its_direction():
    rng = np.random.default_rng(5)
    vectors = rng.normal(2, 1, (60, 3)) + 1j * rng.normal(size=(60, 3))
    centred = [x - (vectors[:t].mean(axis=0) if t else 0) for t, x in enumerate(vectors)]
    losses = [np.eye(3) - np.outer(x, x.conj()) / np.vdot(x, x) for x in centred]
    assert Learner(center=True, normalize=True).play_vectors(vectors).distribution == approx(
        Learner().play_matrices(losses).distribution, abs=1e-9
    )
