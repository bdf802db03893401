"""What a release stored must open, whole, in every later one. The files in stored/ are never changed, only added to.

Each holds a state topic's records and an export, for a learner of each kind, and how those learners went on.
"""

import json
import pickle
import struct
from base64 import b64decode
from pathlib import Path

import pytest

from regretd.contract import state
from regretd.contract.settings import LearnerSettings
from regretd.engine import records as stored_records
from tests.support.playing import Player, roughly
from tests.support.stored import replica_of, seal, table_of

STORED = sorted((Path(__file__).parent / "stored").glob("*.json"))
every_format = pytest.mark.parametrize(
    "stored", [json.loads(path.read_text()) for path in STORED], ids=[path.stem for path in STORED]
)


def records(stored):
    return {b64decode(key): b64decode(value) for key, value in stored["state"].items()}


def test_the_current_format_has_a_fixture():
    assert f"format-{state.FORMAT}" in [path.stem for path in STORED]


@every_format
def test_a_state_topic_opens_and_its_learners_go_on(stored):
    replica = replica_of(records(stored))
    replica.check_learners()
    assert (replica.checkpoint.input_offset, replica.checkpoint.records, replica.damaged) == (
        1234,
        len(replica.table),
        {},
    )
    assert_as_stored(went_on(Player(table=replica.table), stored), stored)


@every_format
def test_an_export_opens_and_its_learners_go_on(stored):
    player = Player()
    player.last(*stored["export"], key=None)
    assert_as_stored(went_on(player, stored), stored)


@pytest.mark.parametrize("path", sorted(STORED[0].parent.glob("*.pickle")), ids=lambda path: path.stem)
def test_pickled_learners_open_and_go_on(path):
    for learner, method, arguments, (loss, regret, bound) in pickle.loads(path.read_bytes()):
        decision = getattr(learner, method)(**arguments)
        assert [decision.total_loss, decision.regret, decision.bound] == roughly([loss, regret, bound])


@every_format
def test_stored_learners_keep_their_rule_and_settings_whatever_the_defaults(stored):
    other = {"rule": "hedge", "epsilon": 0.01, "half_life": 2, "top": 1, "max_pending": 1, "center": True, "seed": 9}
    events = [event for event in stored["events"] if "delete" not in event]
    plain, changed = (Player(table=table_of(records(stored)), **defaults) for defaults in ({}, other))
    assert changed.outcomes(events, None) == plain.outcomes(events, None)


def test_a_record_that_leaves_out_a_setting_says_what_it_is():
    assert {"rule", "seed", *stored_records._UNSET} == LearnerSettings.model_fields.keys()


@pytest.mark.parametrize(
    ("feedback", "rule"), [({"losses": [0, 1]}, "adahedge"), ({"forecasts": [0, 1], "outcome": 0}, "mlpol")]
)
def test_a_learner_that_had_only_been_asked_keeps_the_defaults_of_its_day(feedback, rule):
    row = struct.pack("<HHI15d", 1, 0, 8 * 15, *[0] * 15)
    player = Player(table=table_of({b"k": seal(b"k", row + b"[0,2,1,{},[]]\n")}))
    assert player.last(feedback, feedback | {"settings": {"rule": None}})["rule"] == rule


def test_a_quantile_that_was_ignored_can_still_be_repeated():
    row = struct.pack("<HHI19d", 1, 3, 8 * 19, *[0] * 19)
    player = Player(table=table_of({b"k": seal(b"k", row + b'[3,2,1,{"quantile":0.9},[]]\n')}))
    assert player.last({"forecasts": [1, 1], "outcome": 3, "settings": {"quantile": 0.9}})["total_loss"] == 4


def format_1(row, description):
    return seal(b"k", struct.pack(f"<HHI{len(row)}d", 1, 1, 8 * len(row), *row) + description + b"\n")


def test_an_unknown_setting_in_an_old_format_is_newer_and_not_damage():
    replica = replica_of({b"k": format_1([0] * 15, b'[1,2,1,{"mood":1},[]]')})
    assert isinstance(replica.damaged[b"k"], state.NewerFormat)


def test_squares_that_had_underflowed_in_format_1_give_a_true_bound():
    rounds, regret, tau, spread = 10_000, 50e-170, 40e-170, 1e-170
    row = [rounds, 0, regret, 0, rounds, 0, 0, tau, tau, 0, spread, 0, 0, regret, 0]
    decision = Player(table=table_of({b"k": format_1(row, b"[1,2,1,{},[]]")})).last({"ask": True})
    assert decision["regret"] == regret < decision["bound"] < 2 * regret


def went_on(player, stored):
    return [outcome.get("reason", outcome) for outcome in player.outcomes(stored["events"], None)]


def assert_as_stored(outcomes, stored):
    """Decisions may have gained fields since."""
    then = stored["outcomes"]
    if not any(isinstance(outcome, dict) and outcome.get("rule") == "adaptive" for outcome in then):
        then = [*but_for_first_losses(then)]
    assert as_far_as(outcomes, then) == roughly(then)


def but_for_first_losses(outcomes):
    """A router's first loss was once compared with 0, a fault that shows in all its later weights."""
    faulty = set()
    for outcome in outcomes:
        if isinstance(outcome, dict) and (outcome["event"], outcome.get("round")) == ("loss", 2):
            faulty.add(outcome["key"])
        if isinstance(outcome, dict) and outcome["key"] in faulty:
            outcome = {name: outcome[name] for name in outcome.keys() & {"key", "id", "event", "round", "total_loss"}}
        yield outcome


def as_far_as(now, then):
    if isinstance(then, dict):
        return {name: as_far_as(now[name], part) for name, part in then.items()}
    return [as_far_as(*pair) for pair in zip(now, then, strict=True)] if isinstance(then, list) else now
