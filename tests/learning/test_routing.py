"""What the routing rules do about scale, spikes, outages, hangs, drift and contexts."""

import numpy as np
import pytest

from regretd import BadEvent, Learner

RATES = np.array([0.3, 0.36, 0.37, 0.48, 0.5, 0.5, 0.53, 0.58])
both_rules = pytest.mark.parametrize("rule", ["adaptive", "adahedge"])
some_seeds = pytest.mark.parametrize("seed", range(3))


def coins(seed, rounds, means=RATES):
    return (np.random.default_rng(seed).random((rounds, np.shape(means)[-1])) < means).astype(float)


def live(learner, losses, first=0):
    """The choices, with feedback by id. An infinite loss is a failure, and NaN never comes."""
    choices = []
    for t, row in enumerate(losses.tolist(), first):
        choices.append(learner.ask(experts=len(row), id=str(t)).choice)
        if (loss := row[choices[-1]]) == loss:
            learner.failure(id=str(t)) if loss == np.inf else learner.loss(loss, id=str(t))
    return np.array(choices)


def assert_rides_out(choices, most):
    """Expert 0 is dead for the first 5,000."""
    assert (choices[:5000] == 0).sum() <= most
    assert (choices[5900:6000] == 0).mean() > 0.5


@both_rules
@pytest.mark.parametrize(("scale", "shift"), [(1, 1000), (2.0**-900, 0), (1e30, -1e31)])
def test_scaling_or_shifting_all_losses_changes_nothing(rule, scale, shift):
    losses = np.random.default_rng(0).random((3000, 3)) + np.array([0, 0.2, 0.2])
    plain, changed = (Learner(rule=rule).play_routing(each) for each in (losses, losses * scale + shift))
    assert changed.distribution == pytest.approx(plain.distribution, abs=1e-5)
    assert (changed.choice[1000:] == 0).mean() > 0.9


@both_rules
@some_seeds
def test_the_best_of_nearly_equal_costs_gets_the_traffic(rule, seed):
    choices = Learner(rule=rule, seed=seed).play_routing(np.tile([1000, 1000.2, 1000.2], (2000, 1))).choice
    assert (choices == 0).mean() > 0.9


@some_seeds
@pytest.mark.parametrize("size", [1e3, 1e50])
@pytest.mark.parametrize("when", [[0], [1], [0, 1], [2], [30], [5000]], ids=str)
def test_a_spike_does_no_lasting_harm(seed, size, when):
    losses = np.random.default_rng(seed).lognormal(0, 0.3, (15_000, 3)) * [1, 1.2, 1.5]
    losses[when] = size
    assert (Learner(seed=seed).play_routing(losses).choice[when[-1] :] == 0).mean() > 0.96


@some_seeds
@pytest.mark.parametrize("length", [3, 7, 50, 5000])
@pytest.mark.parametrize(("healthy", "size"), [(1000, 1e4), (30_000, 30)])
def test_time_outs_sent_as_losses_do_no_lasting_harm(seed, length, healthy, size):
    rng = np.random.default_rng(seed)
    losses = rng.lognormal(0, 0.5, (healthy + length + 6000, 4)) * [0.3, 0.36, 0.42, 0.6]
    losses[healthy:-6000, 0] = size
    led = Learner(seed=seed).play_routing(losses, context={"tenant": rng.integers(50, size=len(losses))}).choice == 0
    assert led[healthy:-6000].sum() <= 150
    assert led[-5000:].mean() > 0.9


@pytest.mark.parametrize(("scale", "shift"), [(1000, 0), (1, 1000), (1, -1000)])
def test_it_finds_the_best_again_after_all_losses_jump(scale, shift):
    losses = np.random.default_rng(0).lognormal(0, 0.5, (40_000, 4)) * [1, 1.2, 1.4, 2]
    losses[20_000:] = losses[20_000:, ::-1] * scale + shift
    assert (Learner().play_routing(losses).choice[30_000:] == 3).mean() > 0.9


def test_values_that_never_come_back_are_not_explored_for():
    choices = Learner().play_routing(coins(0, 20_000), context={"user": np.arange(20_000)}).choice
    assert (choices[5000:] == 0).mean() > 0.95


def test_rare_large_losses_that_recur_are_believed():
    rng = np.random.default_rng(0)
    losses = rng.lognormal(0, 0.1, (30_000, 2)) * [1, 1.5]
    losses[rng.random(len(losses)) < 0.01, 0] = 300
    assert (Learner().play_routing(losses).choice[10_000:] == 1).mean() > 0.8


@some_seeds
@pytest.mark.parametrize(("dead", "most"), [(1, 150), (np.inf, 150), (np.nan, 500)], ids=["wrong", "fails", "hangs"])
def test_an_outage_loses_its_traffic_and_a_recovery_regains_it(seed, dead, most):
    learner, losses = Learner(seed=seed), coins(seed + 10, 6000)
    learner.play_routing(coins(seed, 50_000))
    losses[:5000, 0] = dead
    assert_rides_out(live(learner, losses), most)


def test_ten_million_healthy_requests_do_not_dull_it():
    learner = Learner(top=1)
    for seed in range(10):
        last = learner.play_routing(coins(seed, 10**6, RATES[:4])).choice
    assert 0.99 < (last == 0).mean() < 0.9995
    for turn, (dead, most) in enumerate([(1, 150), (np.inf, 150), (np.nan, 500)]):
        losses = coins(turn, 9000, RATES[:4])
        losses[:5000, 0] = dead
        assert_rides_out(live(learner, losses, first=turn * len(losses)), most)


@both_rules
@pytest.mark.parametrize("usual", [[0, 0], [5, 5], [-3, -3], [2000, 3000], [0.001, 100]], ids=str)
@pytest.mark.parametrize("healthy", [0, 500])
def test_a_failing_expert_loses_its_traffic_whatever_the_losses_are(rule, usual, healthy):
    losses = np.tile(np.array(usual, float), (4000, 1))
    losses[healthy:, 0] = np.inf
    assert (live(Learner(rule=rule), losses)[-500:] == 0).mean() < 0.06


@pytest.mark.parametrize(("delay", "batches"), [(100, 1), (1000, 1), (500, 20)])
def test_feedback_that_is_late_for_all_costs_nothing(delay, batches):
    learner = Learner()
    learner.play_routing(coins(0, 50_000))
    choices = [learner.play_routing(losses, delay=delay).choice for losses in np.split(coins(1, 10_000), batches)]
    assert (np.array(choices) == 0).mean() > 0.985


@pytest.mark.parametrize("answered", [0.5, 0.02])
def test_feedback_for_only_some_requests_is_no_outage(answered):
    losses = coins(0, 20_000, [0.2, 0.6, 0.6])
    losses[np.random.default_rng(1).random(len(losses)) > answered] = np.nan
    assert (live(Learner(), losses)[10_000:] == 0).mean() > 0.9


def test_it_follows_slow_drift():
    means = 0.5 + 0.2 * np.sin(2 * np.pi * (np.c_[:50_000] / 25_000 + np.arange(4) / 4))
    choices = Learner().play_routing(coins(0, len(means), means)).choice
    assert (means[np.arange(len(means)), choices] - means.min(1)).sum() < 1200


@some_seeds
def test_a_new_tenant_starts_from_what_the_others_taught(seed):
    learner, tenants = Learner(seed=seed), np.random.default_rng(seed).integers(200, size=20_000)
    assert (learner.play_routing(coins(seed, 20_000), context={"tenant": tenants}).choice == 0).mean() > 0.85
    assert learner.ask(context={"tenant": "new"}).distribution[0] > 0.9


@some_seeds
def test_each_context_gets_its_own_best_even_through_an_outage_of_its_own(seed):
    topics = np.random.default_rng(seed).integers(4, size=30_000)
    means = np.where(np.arange(4) == topics[:, None], 0.2, 0.6)
    means[20_000:, 0] = np.where(topics[20_000:] == 0, 1, 0.6)
    context = {"topic": [f"topic {topic}" for topic in topics], "gaps": np.where(topics, None, 1)}
    right = Learner(seed=seed).play_routing(coins(seed + 10, 30_000, means), context=context).choice == topics
    assert right[5000:20_000].mean() > 0.95
    assert right[20_000:][topics[20_000:] == 0].mean() < 0.06


@pytest.mark.parametrize(
    "context", [[1, 2], {"tenant": [1]}, {"tenant": [1, 0.5]}, {"tenant": [1, [2]]}, {0.5: [1, 2]}]
)
def test_a_bad_context_column_is_refused(context):
    with pytest.raises(BadEvent, match="context"):
        Learner().play_routing(np.eye(2), context=context)
