"""The default rule for losses, with no settings. `pytest -s` prints the figures of docs/performance.md."""

import numpy as np
import pytest
from pytest import approx
from scipy.special import logsumexp, softmax

from regretd import Learner
from tests.support.data import shared_table

some_seeds = pytest.mark.parametrize("seed", range(3))
BEFORE, AFTER = [0.2, 0.5, 0.5], [0.8, 0.5, 0.2]


def coins(seed, *spells):
    """Losses of 0 or 1. A spell is its number of rounds, and each expert's chance of a 1."""
    chances = np.repeat([chances for _, chances in spells], [rounds for rounds, _ in spells], axis=0)
    return 1.0 * (np.random.default_rng(seed).random(chances.shape) < chances)


def played_after(losses, start, best, **settings):
    """Summed round by round, since an outlier leaves no digits of the total for the rest."""
    p = (Learner(**settings).play_losses(losses).distribution[start - 1 : -1] + 1e-300) * ~np.isnan(losses[start:])
    lost = np.nansum(p * losses[start:], axis=1) / p.sum(axis=1)
    return np.nansum(lost - losses[start:, best])


@some_seeds
@pytest.mark.parametrize("absent", [0, 0.2])
def test_an_old_leader_is_soon_overtaken(seed, absent):
    losses = coins(seed, (100_000, BEFORE), (50_000, AFTER))
    gaps = np.random.default_rng(seed + 10).random(losses.shape) < absent
    losses[gaps & ~gaps.all(axis=1, keepdims=True)] = np.nan
    print(needless := played_after(losses, 100_000, 2), played_after(losses, 100_000, 2, rule="adahedge"))
    assert needless < 100


@some_seeds
def test_a_hundred_changes_of_leader_do_not_wear_it_out(seed):
    losses = coins(seed, *[(2000, np.roll([0.3, 0.5, 0.5], turn)) for turn in range(100)])
    leaders = losses[np.arange(200_000), np.arange(200_000) // 2000 % 3].sum()
    ours, plain = (Learner(rule=rule).play_losses(losses)[-1].total_loss - leaders for rule in (None, "adahedge"))
    print("each change", ours / 100, plain / 100)
    assert ours < 100 * 30


@some_seeds
@pytest.mark.parametrize("chance", [0.05, 0.9])
def test_a_new_expert_is_soon_judged(seed, chance):
    learner, losses = Learner(), coins(seed, (100_000, [*BEFORE, 0]), (50_000, [*BEFORE, chance]))
    before = learner.play_losses(dict(zip("abc", losses[:100_000, :3].T, strict=True)))[-1].total_loss
    lost = learner.play_losses(dict(zip("abcd", losses[100_000:].T, strict=True)))[-1].total_loss - before
    assert lost - losses[100_000:].sum(axis=0).min() < 100


@some_seeds
def test_a_change_is_followed_when_feedback_is_late(seed):
    learner, losses, totals = Learner(), coins(seed, (100_000, BEFORE), (5000, AFTER)), []
    for t in range(len(losses) + 100):
        if t >= 100:
            totals.append(learner.losses(losses[t - 100].tolist(), id=str(t - 100)).total_loss)
        learner.ask(experts=3, id=str(t))
    late = totals[-1] - totals[99_999] - losses[100_000:, 2].sum()
    print(late)
    assert late < 200


@some_seeds
@pytest.mark.parametrize("size", [1e6, 1e50, -1e50])
@pytest.mark.parametrize("victim", [0, 1])
@pytest.mark.parametrize("when", [0, 1, 50, 20_000])
def test_one_outlier_does_no_lasting_harm(seed, when, victim, size):
    losses = coins(seed, (when + 100_001, [0.3, 0.5, 0.5]))
    losses[when, victim] = size
    print(needless := played_after(losses, when + 1, 0))
    assert needless < 100


@some_seeds
@pytest.mark.parametrize(("size", "chance"), [(100, 0.01), (1000, 0.002), (10_000, 0.0005)])
def test_rare_large_losses_that_make_an_expert_worse_are_believed(seed, size, chance):
    losses = coins(seed, (100_000, [chance, 0.5])) * [size, 1]
    assert Learner().play_losses(losses).distribution[50_000:, 0].mean() < 0.02


@some_seeds
@pytest.mark.parametrize("half_life", [None, 100])
@pytest.mark.parametrize("chances", [[0.3, 0.5, 0.5], [0.49, 0.5], [0.48] + [0.5] * 9, [0.4] + [0.5] * 99])
def test_tracking_costs_little_where_the_leader_never_changes(seed, chances, half_life):
    losses = coins(seed, (20_000, chances))
    ours, plain = (Learner(rule=rule, half_life=half_life).play_losses(losses) for rule in (None, "adahedge"))
    assert ours[-1].total_loss < 1.005 * plain[-1].total_loss


def test_mmlu():
    losses = 1 - np.loadtxt(shared_table("mmlu_pro_correct.csv"), delimiter=",", skiprows=1, usecols=range(2, 14))
    print(lost := Learner().play_losses(losses)[-1].total_loss)
    assert lost < 1.005 * 3578.583347


def test_scale_and_shift_change_nothing():
    losses = np.random.default_rng(0).standard_cauchy((2000, 4))
    moved = 2.0**-40 * (losses + np.arange(2000)[:, None])
    assert Learner().play_losses(moved).distribution == approx(Learner().play_losses(losses).distribution, abs=1e-6)


def test_the_rule_is_the_documented_one():
    table = coins(1, *[(100, np.roll([0.1, 0.9, 0.9], turn)) for turn in range(4)])
    table[0], table[300, 1] = [0, 1e4, 0], 1e3
    rounds, scores, p = Learner().play_losses(table), np.zeros(3), np.full(3, 1 / 3)
    tau = gap = cut = widest = squares = contests = 0

    def psi(scores):
        return tau * (logsumexp(scores / tau) - np.log(3)) if tau else scores.max()

    for t, losses in enumerate(table - table.min(axis=1, keepdims=True), 1):
        if contests == 1 and widest > 4 * losses.max():
            cut, scores, tau, gap, widest, squares, contests = cut + scores.max(), 0 * scores, 0, 0, 0, 0, 0
        capped, depth = losses.clip(max=4 * widest or np.inf), np.log(3 * (t + 1) ** 2)
        growth, scores = psi(scores + p @ capped - capped) - psi(scores), scores + p @ capped - capped
        share = 0.1 if t > 1 and rounds.regret[t - 2] < 0 else 1
        gap, cut = gap + share * growth, cut + (1 - share) * growth
        cut, widest, squares = cut + p @ (losses - capped), max(widest, capped.max()), squares + capped.max() ** 2
        tau, contests = max(tau, 2 * gap / depth), contests + 1
        scores = scores.clip(scores.max() - tau * depth)
        p = softmax(scores / tau)
        assert rounds.distribution[t - 1] == approx(p)
        assert rounds.bound[t - 1] == approx(
            np.sqrt(squares * depth / 2) / 2 + widest + tau * (np.log(3) + 1) + 2 * cut
        )
