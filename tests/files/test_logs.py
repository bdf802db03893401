import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from regretd import Learner
from regretd.files.options import FileOptions
from regretd.files.reading import keyed_records
from regretd.files.source import Source
from tests.support.data import shared_table
from tests.support.replaying import decisions, figures, refusal, write_events, write_table

LOG = ["--choice-column", "model", "--probability-column", "p", "--value-column", "loss"]
NAMES = "abc"


def logged(seed, losses, policy, names=NAMES, topics=None):
    """The log that a policy, given for each round or for all, would have left."""
    policy, rounds = np.broadcast_to(policy, losses.shape), np.arange(len(losses))
    choices = (policy.cumsum(axis=1) < np.random.default_rng(seed).random((len(losses), 1))).sum(axis=1)
    columns = np.array([*names])[choices], policy[rounds, choices], losses[rounds, choices]
    return write_table(
        "log.csv", "model,p,loss,topic", zip(*columns, 0 * rounds if topics is None else topics, strict=True)
    )


def coins(seed, rates, rounds=4000):
    return 1.0 * (np.random.default_rng(seed + 99).random((rounds, 3)) < rates)


def test_intervals_cover_the_true_means_of_language_models():
    path = shared_table("mmlu_pro_correct.csv")
    losses = 1 - np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(2, 14))
    topics = np.unique(np.loadtxt(path, str, delimiter=",", skiprows=1, usecols=1), return_inverse=True)[1]
    names, covered = [f"m{at}" for at in range(12)], []
    for seed in range(30):  # Each topic has its own favourites, from 40% of its traffic down to 0.15%.
        random = np.random.default_rng(seed)
        policies = np.array([random.permutation(0.6 ** np.arange(12)) for _ in range(topics.max() + 1)])
        policy = (policies / policies.sum(axis=1, keepdims=True))[topics if seed % 2 else 0]
        experts = figures(logged(seed, losses, policy, names), *LOG, "--delay", 0)["experts"]
        covered += [
            experts[name]["low"] <= mean <= experts[name]["high"]
            for name, mean in zip(names, losses.mean(axis=0), strict=True)
        ]
    print(f"covered {np.mean(covered):.3f}")
    assert 0.9 <= np.mean(covered) <= 0.99


def test_the_learners_estimate_is_what_it_would_have_lost_and_not_what_the_log_did():
    losses = coins(0, [0.6, 0.5, 0.2])
    log = logged(0, losses, [0.7, 0.2, 0.1])
    report = figures(log, *LOG)
    shares = np.array([[each["distribution"].get(name, 0) for name in NAMES] for each in decisions(log, *LOG)])
    truth = (shares[:-1] * losses[1:]).sum(axis=1).mean()
    assert report["learner"]["low"] < truth < report["learner"]["high"] < 0.3
    assert report["logged"]["mean_loss"] == approx(0.54, abs=0.02)
    assert (report["gap"]["verdict"], report["gap"]["within_noise"]) == ("better", False)
    assert ([*report["experts"]], report["confounded"]) == (["c", "b", "a"], [])


def test_among_equals_the_gain_is_within_noise():
    gaps = [figures(logged(seed, coins(seed, 0.5), [0.5, 0.3, 0.2]), *LOG, "--delay", 0)["gap"] for seed in range(20)]
    assert sum(gap["within_noise"] for gap in gaps) >= 17


def test_an_export_knows_all_that_the_log_does():
    topics = np.arange(4000) % 2
    losses = coins(1, np.where(topics[:, None], [0.5, 0.2, 0.6], [0.5, 0.6, 0.2]))
    decisions(
        logged(1, losses, [0.8, 0.1, 0.1], topics=topics), *LOG, "--context-column", "topic", "--export", "out.jsonl"
    )
    learner = Learner.restore(Path("out.jsonl").read_text())
    assert learner.ask().round == 4001
    assert learner.ask(context={"topic": 1}).distribution["b"] > 0.9
    assert learner.ask(context={"topic": 0}).distribution["c"] > 0.9


def test_a_policy_that_gave_the_best_expert_the_hard_rounds():
    hard = np.random.default_rng(5).integers(2, size=8000)
    losses = coins(2, np.where(hard[:, None], [0.6, 0.8, 0.9], [0.1, 0.2, 0.3]), 8000)
    log = logged(2, losses, np.where(hard[:, None], [0.8, 0.1, 0.1], [0.1, 0.45, 0.45]), topics=hard)
    report = figures(log, *LOG)
    assert [each["mean_loss"] for each in report["experts"].values()] == approx([0.35, 0.5, 0.6], abs=0.04)
    assert [*report["experts"]] == sorted(report["confounded"]) == ["a", "b", "c"]
    assert decisions(log, *LOG, "--export", "fair.jsonl")[-1]["distribution"]["a"] < 0.1
    assert Learner.restore(Path("fair.jsonl").read_text()).ask().distribution["a"] > 0.9
    decisions(log, *LOG, "--context-column", "topic", "--export", "whole.jsonl")
    assert Learner.restore(Path("whole.jsonl").read_text()).ask().round == 8001


def test_probabilities_that_vary_by_chance_cost_the_export_no_rows():
    policy = np.random.default_rng(8).dirichlet([2, 2, 2], 4000)
    decisions(logged(8, coins(8, [0.6, 0.5, 0.2]), policy), *LOG, "--export", "out.jsonl")
    assert Learner.restore(Path("out.jsonl").read_text()).ask().round == 4001


def test_a_learner_that_the_log_kept_guessing_is_not_called_worse():
    report = figures(logged(9, coins(9, [0.3, 0.5, 0.35], 10_000), [0.992, 0.004, 0.004]), *LOG)
    assert report["learner"]["effective_rounds"] > 20
    assert (report["gap"], "cannot tell what the learner's" in report["verdict"]) == (None, True)


@pytest.mark.parametrize(
    ("policy", "doubt"),
    [
        ([0.5, 0.498, 0.002], "chosen too seldom"),
        (np.repeat([[0.5, 0.5, 0], [0.25, 0.25, 0.5]], [3000, 1000], axis=0), "a chance in only about 2"),
    ],
    ids=["rare", "new"],
)
def test_the_report_says_when_a_log_cannot_tell(policy, doubt):
    losses = coins(3, np.repeat([[0.5, 0.5, 0.9], [0.5, 0.5, 0.1]], [3000, 1000], axis=0))
    report = figures(logged(3, losses, policy), *LOG)
    estimate = report["experts"]["c"]
    assert doubt in estimate["doubt"]
    assert estimate["low"] < losses[:, 2].mean() < estimate["high"]
    assert (report["experts"]["a"]["doubt"], "cannot tell what 1 of the experts" in report["verdict"]) == (None, True)


def test_a_policy_that_never_explored_tells_nothing():
    report = figures(logged(4, coins(4, 0.5), np.eye(3)[np.arange(4000) % 3]), *LOG)
    assert all(each["doubt"] for each in (report["learner"], *report["experts"].values()))
    assert report["gap"] is None


def test_a_log_of_served_events_is_judged_as_its_table_is():
    log = logged(5, coins(5, [0.6, 0.5, 0.2], 500), [0.7, 0.2, 0.1])
    options = FileOptions(choice_column="model", probability_column="p", value_column="loss")
    write_events("log.jsonl", [json.loads(event) for _, event in keyed_records([Source(log)], options)])
    assert decisions("log.jsonl", "--key", "log") == decisions(log, *LOG)
    assert figures("log.jsonl", "--key", "log")["verdict"] == figures(log, *LOG)["verdict"]


def test_a_late_result_does_not_help_the_learners_estimate():
    losses = np.repeat([[0, 1, 1], [1, 0, 1], [1, 1, 0]] * 4, 400, axis=0)
    log = logged(6, losses, [0.4, 0.3, 0.3])
    prompt, late = (figures(log, *LOG, "--delay", delay)["learner"] for delay in (0, 400))
    assert prompt["high"] < 0.5 < 0.7 < late["low"]


def test_the_learners_own_draws_do_not_make_a_seldom_logged_expert_seem_silent():
    log = logged(7, coins(7, [0.9, 0.9, 0.1], 20_000), [0.498, 0.497, 0.005])
    asks = [each for each in decisions(log, *LOG, "--delay", 1) if each["event"] == "ask"]
    assert np.median([each["distribution"]["c"] for each in asks[10_000:]]) > 0.9


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,0,1", "no probability"),
        ("a,25,1", "no probability"),
        ("a,0.5,", "is no result"),
        (",0.5,1", "names no expert"),
    ],
)
def test_a_row_that_is_no_choice_is_refused(row, message):
    Path("log.csv").write_text(f"model,p,loss\nb,0.5,1\n{row}\n")
    assert "line 3" in refusal("log.csv", *LOG)
    assert message in refusal("log.csv", *LOG)
