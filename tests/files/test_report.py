"""The report's figures."""

import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from regretd.files import source
from regretd.files.report import stories, study
from regretd.files.report.trace import Trace, is_noise
from tests.support.kinds import KINDS, stream
from tests.support.replaying import decisions, figures, replay, write_events, write_table


@pytest.fixture(params=["whole", "in pieces"])
def pieces(request, monkeypatch):
    if request.param == "in pieces":
        monkeypatch.setattr(source, "BLOCK_BYTES", 50)
        monkeypatch.setattr(stories, "LINES_FOR_A_KEY", 3)


def played(events, *flags):
    """The report, and the last decision."""
    command = [write_events("e.jsonl", events), "--key", "k", *flags]
    return figures(*command), decisions(*command)[-1]


def column(report, measure="total_loss"):
    return {"learner": report["learner"][measure]} | {
        role: rival["figures"][measure] for role, rival in report["rivals"].items()
    }


def test_rivals_of_an_experts_learner(pieces):
    report, last = played([{"losses": row} for row in ([1, 0], [0, 2], [3, 0], [1, 1])])
    # The leader is a tie, then the second, the first and the second.
    assert column(report) == approx({"learner": last["total_loss"], "best": 3, "uniform": 4, "leader": 0.5 + 2 + 3 + 1})


def test_with_absent_and_new_experts_the_gap_to_the_best_is_the_regret(pieces):
    random = np.random.default_rng(0)
    rows = [
        {name: random.random() for name in "abcde"[: 2 + at // 3] if name == "a" or random.random() < 0.95}
        for at in range(80)
    ]
    report, last = played([{"losses": row} for row in rows])
    found = column(report)
    assert found["learner"] - found["best"] == approx(last["regret"])
    assert found["uniform"] == approx(sum(np.mean(list(row.values())) for row in rows))


@pytest.mark.parametrize("keys", [1, 4])
def test_an_expert_that_was_rarely_present_is_not_the_best(keys):
    rows = [(row % keys, 11, 8, 10.5 if row < 4 else None, 10) for row in range(200)]
    best = figures(write_table("t.csv", "k,a,b,rare,y", rows), "--outcome-column", "y", "--key-column", "k")["rivals"]
    assert (best["best"]["expert"], best["best"]["figures"]["rmse"]) == ("a", 1)
    assert best.get("best_of_each", best["best"])["figures"]["rmse"] == 1


def test_late_outcomes_meet_their_forecasts_and_the_leader_does_not_peek(pieces):
    report, last = played(
        [
            {"forecasts": {"a": 1, "b": 2, "c": 9}, "id": "mon"},
            {"forecasts": {"a": 2, "b": 4}, "id": "tue"},
            {"outcome": 2, "id": "tue"},
            {"forecasts": {"a": 7, "b": 9}, "id": "wed"},
            {"outcome": 0, "id": "mon"},
            {"outcome": 8, "id": "wed"},
        ]
    )
    totals = {role: 3 * error for role, error in column(report, "mae").items() if role != "learner"}
    assert totals == approx({"best": 0 + 1 + 1, "uniform": 1 + 4 + 0, "median": 1 + 2 + 0, "leader": 1 + 4 + 1})
    assert 3 * report["learner"]["rmse"] ** 2 == approx(last["total_loss"])


@pytest.mark.parametrize("shape", ["losses", "matrix"])
def test_the_leader_knows_only_what_was_learnt_before_the_ask(shape, pieces):
    ask = {"experts" if shape == "losses" else "dimension": 2}
    feedback = {shape: [0, 1] if shape == "losses" else [[0, 0], [0, 1]]}
    events = [{"ask": ask, "id": "1"}, {"ask": ask, "id": "2"}, feedback | {"id": "1"}, {"ask": ask, "id": "3"}]
    report, _ = played([*events, feedback | {"id": "2"}, feedback | {"id": "3"}])
    assert column(report)["leader"] == approx(0.5 + 0.5 + 0)


@pytest.mark.parametrize("kind", KINDS)
def test_the_learners_loss_is_the_engines_whatever_the_events(kind):
    events, settings = stream(kind)
    events = [event | {"settings": settings} if at == 0 else event for at, event in enumerate(events)]
    command = [write_events("e.jsonl", [event for event in events if "delete" not in event]), "--key", "k"]
    last = json.loads(replay(*command).stdout.splitlines()[-1])
    replay(*command, "--report", "r.json")
    report = json.loads(Path("r.json").read_text())
    mean = {
        "log": lambda: report["logged"]["mean_loss"],
        "matrix": lambda: report["learner"]["total_loss"] / report["rounds"],
    }.get(report["kind"], lambda: report["learner"][report["measure"]] ** (1 + (report["measure"] == "rmse")))()
    assert (report["rounds"], mean * report["rounds"]) == (last["round"] - 1, approx(last["total_loss"]))


def test_settings_are_those_in_force_however_events_repeat_them():
    rounds = [{"forecasts": [row % 3, 5], "outcome": row % 7} for row in range(50)]
    first = [rounds[0] | {"settings": {"quantile": 0.9, "seed": 1}}]
    repeating = [event | {"settings": {"seed": 1}} for event in rounds[1:]]
    report, last = played(first + repeating)
    assert report == played(first + rounds[1:])[0]
    assert 50 * (report["learner"]["pinball_loss"] - column(report, "pinball_loss")["best"]) == approx(last["regret"])


def test_a_restored_learner_is_scored_by_its_own_settings_and_on_the_new_rounds_alone():
    old = [{"forecasts": [1, 3], "outcome": 9, "settings": {"quantile": 0.9}}, {"forecasts": [2, 2], "id": "r"}]
    decisions(write_events("old.jsonl", old), "--key", "k", "--export", "out.jsonl")
    report = figures("out.jsonl", write_events("new.jsonl", [{"key": "k", "outcome": 4, "id": "r"}]))
    assert (report["rounds"], report["learner"]) == (1, approx({"pinball_loss": 1.8, "rmse": 2, "mae": 2}))


def test_what_was_served_is_not_called_the_learners():
    report, _ = played([{"forecasts": [1, 3], "outcome": 2, "served": {"forecast": 7}}])
    assert "the RMSE of what was served was 5.000" in report["verdict"]


@pytest.mark.parametrize("center", [[], ["--center"]], ids=str)
@pytest.mark.parametrize("flags", [[], ["--normalize"], ["--epsilon", 0.1]], ids=str)
def test_a_matrix_learners_gap_to_the_best_direction_is_its_regret(center, flags, pieces):
    vectors = np.random.default_rng(1).normal(1, [3, 1, 1], (50, 2, 3))
    vectors[:9, 1] = 0
    events = [{"vector": {"re": re, "im": im} if any(im) else re} for re, im in vectors.tolist()]
    report, last = played(events, *center, *flags)
    found = column(report)
    assert found["learner"] - found["best"] == approx(last["regret"])
    variance = 50 if flags else np.sum((vectors - bool(center) * np.mean(vectors, axis=0)) ** 2)
    assert (found["uniform"], column(report, "captured")["uniform"]) == approx((variance * 2 / 3, 1 / 3))


def test_diagonal_matrices_have_the_rivals_of_their_diagonals():
    rows = np.random.default_rng(2).random((30, 3))
    matrices, _ = played([{"matrix": np.diag(row).tolist()} for row in rows])
    assert column(matrices) == approx(
        column(played([{"losses": row.tolist()} for row in rows], "--rule", "adahedge")[0])
    )


def test_a_key_that_changes_its_kind_is_reported_as_both():
    report, _ = played([{"losses": [9, 9]}] * 2 + [{"delete": True}, {"matrix": [[1, 0], [0, 0]]}])
    found = [(each["kind"], each["learner"]["total_loss"]) for each in (report, *report["other_kinds"])]
    assert found == [("experts", 18), ("matrix", 0.5)]


def test_half_lives_are_real_replays_and_one_that_keeps_winning_is_advised():
    events = ([{"losses": [1, 0]}] * 100 + [{"losses": [0, 1]}] * 100) * 20
    advice = played(events, "--rule", "adahedge")[0]["advice"]
    assert [(each["half_life"], each["is_advised"]) for each in advice["tried"]] == [
        (half_life, half_life == 30) for half_life in (30, 300, 3000, None)
    ]
    for trial in advice["tried"][:2]:
        last = played(events, "--rule", "adahedge", "--half-life", trial["half_life"])[1]
        assert trial["figure"] == approx(last["total_loss"] / len(events))


@pytest.mark.parametrize("first", [True, False])
def test_a_half_life_that_wins_in_only_one_half_is_not_advised(first):
    drifting = ([{"losses": [1, 0]}] * 100 + [{"losses": [0, 1]}] * 100) * 5
    steady = [{"losses": row} for row in (1.0 * (np.random.default_rng(0).random((1000, 2)) < [0.4, 0.5])).tolist()]
    tried = played(drifting + steady if first else steady + drifting, "--rule", "adahedge")[0]["advice"]["tried"]
    assert tried[0]["figure"] < 0.9 * tried[-1]["figure"]
    assert not tried[0]["is_advised"]


def test_no_advice_is_given_where_the_default_half_life_does_not_apply():
    events = [{"losses": [row // 20 % 2, 0.5], "settings": {"half_life": 30}} for row in range(200)]
    advice = played(events)[0]["advice"]
    assert (advice["tried"], "keeps its own" in advice["verdict"]) == ([], True)


def test_a_gap_to_next_to_nothing_has_no_percentage():
    report, _ = played([{"matrix": [[1, 0], [0, 1e-17]]}] * 5)
    assert (report["rivals"]["best"]["gap"]["verdict"], report["rivals"]["best"]["gap"]["lead"]) == ("worse", None)


def test_later_outcomes_are_tried_on_the_first_keys_alone(monkeypatch):
    monkeypatch.setattr(study, "LATER_KEYS", 2)
    rows = [(row % 3, *losses) for row, losses in enumerate(np.random.default_rng(0).random((300, 2)))]
    later = figures(write_table("t.csv", "k,a,b", rows), "--key-column", "k")["later"]
    two = figures(
        write_table("t.csv", "k,a,b", [row for row in rows if row[0] < 2]), "--key-column", "k", "--delay", 24
    )
    assert (later["keys"], later["figure"]) == (2, approx(two["learner"]["mean_loss"]))
    assert later["gap"]["lead"] == approx(two["rivals"]["uniform"]["gap"]["lead"])


@pytest.mark.parametrize(("keys", "rounds", "lingering"), [(1, 512, 1), (1, 512, 16), (20, 64, 1), (300, 1, 1)])
def test_noise_is_seldom_taken_for_a_difference_and_a_real_one_is_seen(keys, rounds, lingering):
    """All keys share their luck in each round, unless they have only one."""
    random = np.random.default_rng(0)

    def is_within_noise(mean):
        luck = random.normal(mean, 1, (keys if rounds == 1 else 1, rounds // lingering)).repeat(lingering, axis=1)
        return is_noise([(each, np.ones(rounds)) for each in np.broadcast_to(luck, (keys, rounds))])

    assert 0.9 < np.mean([is_within_noise(0) for _ in range(200)]) < 0.99
    assert not is_within_noise(1)


@pytest.mark.parametrize("step", [1, 37, 9_990])
def test_a_trace_stays_small_and_even_and_keeps_the_last_round(step):
    trace = Trace()
    for start in range(0, 9_990, step):
        trace.extend(np.ones(step), 100, lambda at, start=start: start + at + 1)
    assert trace.marks == trace.ends.tolist() == [*range(128, 9_990, 128), 9_990]
    assert trace.sums.tolist() == trace.sizes.tolist()
