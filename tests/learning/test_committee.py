"""The default blend, with no settings. `pytest -s` prints the figures of docs/performance.md."""

import numpy as np
import pytest
from pytest import approx

from regretd import Learner
from regretd.jit import kernel
from regretd.learning import core
from tests.support.forecasts import blends, keys_of
from tests.support.playing import Player

some_seeds = pytest.mark.parametrize("seed", range(3))
TABLES = {  # And the RMSE of mlpol, from another implementation
    "pollsters": ("pollsters.csv", False, 0.625665),
    "regional load": ("regional_load.csv", False, 1056.946250),
    "German prices": ("prices_de.csv.gz", False, 5.864872),
    "German prices by hour": ("prices_de.csv.gz", True, None),
    "PJM prices": ("prices_pjm.csv.gz", False, 4.788992),
    "PJM prices by hour": ("prices_pjm.csv.gz", True, None),
    "flu": ("flu.csv.gz", False, 187.180682),
}


def rmse(*errors):
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))


def noisy(seed, noises, rounds=5000):
    rng = np.random.default_rng(seed)
    outcomes = rng.normal(100, 1, rounds)
    return outcomes[:, None] + rng.normal(0, noises, (rounds, len(noises))), outcomes


@pytest.mark.parametrize("table", TABLES)
def test_with_real_timing_it_holds_its_own_against_the_mean_and_mlpol(table):
    name, hourly, known = TABLES[table]
    ways = blends, lambda key: blends(key, rule="mlpol"), lambda key: np.nanmean(key.forecasts, axis=1)
    ours, mlpol, mean = (rmse(*(way(key) - key.outcomes for key in keys_of(name, hourly))) for way in ways)
    print(f"{table}: {ours:.4f}; mlpol {mlpol:.4f}; mean {mean:.4f}")
    assert mlpol == approx(known or mlpol, rel=1e-6)
    assert ours < 1.01 * min(mlpol, mean)
    assert ours <= 0.55 or table != "pollsters"


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("model", [0, 4])
def test_a_model_that_is_a_thousand_times_too_large_for_a_day_is_as_if_absent(table, model):
    name, hourly, _ = TABLES[table]
    errors = {1000: [], np.nan: []}
    for key in keys_of(name, hourly):
        length = 1 if hourly else {"prices": 24, "flu.cs": 4}.get(name[:6], 1)
        start = len(key.outcomes) // 3 // length * length
        for factor, found in errors.items():
            forecasts = key.forecasts.copy()
            forecasts[start : start + length, model] *= factor
            found.append(np.split(blends(key._replace(forecasts=forecasts)) - key.outcomes, [start, start + length]))
    wild, absent = ([rmse(*part) for part in zip(*found, strict=True)] for found in errors.values())
    assert wild[1] == approx(absent[1], rel=0.1)
    assert wild[2] == approx(absent[2], rel=0.005)


@some_seeds
@pytest.mark.parametrize("noises", [[0.1, 1, 10], [0.1, 1], [0.1, 1, 1, 10]], ids=str)
@pytest.mark.parametrize("when", [1, 50, 3000])
@pytest.mark.parametrize("size", [10_000, -1e50])
def test_a_wild_forecast_is_named_and_neither_blended_nor_remembered(seed, noises, when, size):
    (wild, outcomes), (absent, _) = noisy(seed, noises), noisy(seed, noises)
    wild[when, 0], absent[when, 0] = size, np.nan
    rounds = Learner().play_forecasts(wild, outcomes)
    assert np.argwhere(rounds.set_aside).tolist() == [[when, 0]]
    assert rounds.forecast == approx(Learner().play_forecasts(absent, outcomes).forecast)
    assert rmse((rounds.forecast - outcomes)[-1000:]) < 0.11


@some_seeds
@pytest.mark.parametrize("noises", [[0.1, 1, 10], [0.1, 1]], ids=str)
@pytest.mark.parametrize("when", [0, 1, 50, 3000])
@pytest.mark.parametrize("fault", ["outcome", "huge outcome", "forecast", "mild forecast"])
def test_what_cannot_be_kept_out_of_a_round_does_no_lasting_harm(seed, noises, when, fault):
    forecasts, outcomes = noisy(seed, noises)
    if "outcome" in fault:
        outcomes[when] = 1e50 if "huge" in fault else 10_000
    else:
        forecasts[when, 0] = 120 if "mild" in fault else 10_000
    errors = Learner().play_forecasts(forecasts, outcomes).forecast - outcomes
    assert rmse(errors[when + 1000 :]) < (0.2 if "mild" in fault and when < 100 else 0.12)


@pytest.mark.parametrize("rounds", [1, 24])
def test_a_spell_in_which_all_forecasts_are_wild_is_not_remembered(rounds):
    forecasts, outcomes = noisy(0, [0.1, 1, 10])
    forecasts[3000 : 3000 + rounds] *= [1000, 1010, 1030]
    assert rmse((Learner().play_forecasts(forecasts, outcomes).forecast - outcomes)[3000 + rounds :]) < 0.11


def test_what_the_sender_served_instead_is_scored_but_misleads_no_member():
    (forecasts, outcomes), plain, wayward = noisy(0, [1, 2, 3], 100), Learner(), Learner()
    for given, outcome in zip(forecasts, outcomes, strict=True):
        ours, theirs = plain.forecasts(given, outcome), wayward.forecasts(given, outcome, served=outcome + 1000)
    assert (theirs.total_loss, theirs.distribution) == (approx(1e8), approx(ours.distribution))


def test_a_model_that_stays_broken_stays_out():
    forecasts, outcomes = noisy(0, [0.1, 1, 1])
    forecasts[1000:3000, 0] *= 1000
    rounds = Learner().play_forecasts(forecasts, outcomes)
    assert np.flatnonzero(rounds.set_aside[:, 0]).tolist() == list(range(1000, 3000))
    assert rmse((rounds.forecast - outcomes)[3500:]) < 0.12


def test_a_forecaster_that_repeats_a_wild_outcome_is_the_one_set_aside():
    forecasts, outcomes = noisy(0, [1, 1], 200)
    outcomes[100] = forecasts[101, 1] = 1e6
    assert np.argwhere(Learner().play_forecasts(forecasts, outcomes).set_aside).tolist() == [[101, 1]]


@pytest.mark.parametrize("others", [1, 2, 9])
@pytest.mark.parametrize("since", [0, 1000])
@pytest.mark.parametrize("delay", [0, 24])
def test_an_expert_who_is_far_from_the_others_and_right_wins(others, since, delay):
    forecasts, outcomes = noisy(0, [0.1] * (1 + others), 4000)
    forecasts[since:, 0] += 1000
    outcomes[since:] += 1000
    errors = Learner().play_forecasts(forecasts, outcomes, delay=delay).forecast - outcomes
    assert rmse(errors[since + 200 :]) < 10
    assert rmse(errors[-500:]) < 0.2


def test_the_one_expert_who_foresees_rare_spikes_is_overruled_once():
    forecasts, outcomes = noisy(0, [1] * 4, 10_000)
    forecasts[500::500, 0] += 300
    outcomes[500::500] += 300
    rounds = Learner().play_forecasts(forecasts, outcomes)
    assert np.argwhere(rounds.set_aside).tolist() == [[500, 0]]
    assert np.abs(rounds.forecast - outcomes)[1500:].max() < 150


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_it_follows_a_change_of_units_and_of_leader(scale):
    (before, early), (after, late) = noisy(0, [0.1, 1, 10], 20_000), noisy(1, [10, 1, 0.1], 20_000)
    rounds = Learner().play_forecasts(np.vstack((before, after * scale)), np.append(early, late * scale))
    assert rmse((rounds.forecast[20_000:] / scale - late)[10_000:]) < 0.2


def test_the_published_weights_are_those_of_the_blend():
    (forecasts, outcomes), learner = noisy(0, [1, 2, 3], 200), Learner()
    forecasts[100, 1] = 1e9
    for t, (given, outcome) in enumerate(zip(forecasts, outcomes, strict=True)):
        decision = learner.forecasts(given, id="r")
        assert (decision.distribution @ given, decision.set_aside) == (approx(decision.forecast), [1] * (t == 100))
        learner.outcome(outcome, id="r")


def test_decisions_name_those_set_aside_only_when_there_are_any():
    forecasts = [1e9 if i in (0, 31, 32, 105) else i for i in range(106)]
    assert Player().last({"forecasts": forecasts})["set_aside"] == [0, 31, 32, 105]
    named = {f'"{i}': forecast for i, forecast in enumerate(forecasts)}
    assert Player(top=1).last({"forecasts": named, "outcome": 1})["set_aside"] == ['"0', '"31', '"32', '"105']
    assert "set_aside" not in Player().last({"forecasts": [1, 2, 3]})


def test_a_late_outcome_teaches_from_the_votes_of_its_time():
    """All members then voted for the mean, so that round can tell nothing of which is best."""
    player, lessons = Player(), [{"forecasts": [0, 10], "outcome": 1}] * 3
    player.last({"forecasts": [0, 10], "id": "old"}, *lessons)
    twin = Player()
    twin.last({"forecasts": [0, 10], "id": "old"}, *lessons)
    assert player.last({"outcome": 5, "id": "old"})["distribution"] == approx(twin.last({"ask": True})["distribution"])


def test_a_quantile_stays_calibrated_under_heavy_tails():
    outcomes = np.random.default_rng(0).standard_cauchy(50_000)
    rounds = Learner(quantile=0.95).play_forecasts(np.tile([0.0, 10.0], (50_000, 1)), outcomes)
    assert np.mean(outcomes < rounds.forecast) == approx(0.95, abs=0.005)


def test_an_events_quantile_overrides_the_default_loss():
    event = {"forecasts": [1], "outcome": 3, "settings": {"quantile": 0.9}}
    assert Player(loss_function="absolute").last(event, event)["total_loss"] == approx(3.6)


@kernel
def ranked(values, rank):
    return core.ranked(values, rank)


@some_seeds
def test_ranks_are_those_of_sorting(seed):
    values = np.random.default_rng(seed).choice([np.nan, -1e50, 0, 5e-324, 1, 1 + 2**-52, 1 + 2**-51, 7], 30)
    ordered = np.sort(values[~np.isnan(values)]).tolist()
    assert [ranked(values, rank) for rank in range(len(ordered))] == ordered
