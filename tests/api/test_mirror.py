"""A mirror of the state topic serves what the daemon's `ask` would."""

import numpy as np
import pytest

from regretd import BadEvent
from regretd.api.mirror import Mirror
from regretd.contract.state import CHECKPOINT_KEY, Damaged
from regretd.engine import backup
from regretd.engine.column import Column
from tests.support.kinds import fleet
from tests.support.playing import Player
from tests.support.stored import seal, sealed_changes


def mirrored(keys=(), **defaults):
    player, mirror = Player(**defaults), Mirror(keys)
    commit = player.table.commit

    def publish():
        take(mirror, sealed_changes(player.table) | {CHECKPOINT_KEY: seal(CHECKPOINT_KEY, b"\2" + bytes(9))})
        commit()

    player.table.commit = publish
    return player, mirror


def take(mirror, records):
    mirror.take(Column.of([*records]), Column.of([*records.values()]))


def drawn(mirror, key, experts, context=None):
    """Each expert's probability, as far as a sweep of the random numbers finds them."""
    return dict(mirror.draw(key, experts, context, uniform)[:2] for uniform in np.linspace(1e-9, 1 - 1e-9, 200))


@pytest.mark.parametrize("kind", ["adaptive", "shares", "bandit", "named"])
def test_it_gives_the_probabilities_of_ask_for_any_subset_and_context(kind):
    (events, defaults), rng = fleet(kind, keys=3), np.random.default_rng(0)
    (player, mirror), compared = mirrored(**defaults), 0
    for first in range(0, len(events), 30):
        player.outcomes(events[first : first + 30], None)
        for key in player.state():
            known = [*player.last({"ask": True}, key=key)["distribution"]]
            experts = ["new", *rng.permutation(known)[: rng.integers(1, 5)].tolist()][rng.integers(2) :]
            context, copy = {"tenant": int(rng.integers(20)), "topic": "law"}, Player()
            copy.last(*backup.export(player.table), key=None)
            [asked] = copy.outcomes([{"ask": experts, "context": context}], key)
            if "reason" not in asked:
                found, compared = drawn(mirror, key.decode(), experts, context), compared + 1
                assert found.items() <= asked["distribution"].items()
                assert sum(found.values()) > 0.97
    assert compared > 20


def test_top_hides_nothing_from_it():
    player, mirror = mirrored(top=1, shares={"b": {"min": 0.3, "max": 0.3}})
    player.last({"ask": ["a", "b"]})
    assert drawn(mirror, "k", ["b", "a"]) == {"a": 0.7, "b": 0.3}


def test_an_unknown_or_deleted_key_is_drawn_evenly_and_has_no_decision():
    player, mirror = mirrored()
    assert (drawn(mirror, "k", ["a", "b"]), mirror.decision("k")) == ({"a": 0.5, "b": 0.5}, None)
    player.last({"losses": {"a": 1, "b": 0}})
    assert mirror.decision("k")["distribution"] == player.last({"ask": True})["distribution"]
    player.last({"delete": True})
    assert (drawn(mirror, "k", ["a", "b"]), mirror.decision("k")) == ({"a": 0.5, "b": 0.5}, None)


def test_keys_that_the_daemon_never_hears_of_do_not_pile_up(monkeypatch):
    monkeypatch.setattr("regretd.api.mirror._MOST_MADE_HERE", 10)
    player, mirror = mirrored()
    mirror.draw("k", ["a"], None, 0.5)
    player.last({"ask": ["a"]})
    for key in range(100):
        mirror.draw(str(key), ["a"], None, 0.5)
    assert mirror.decision("k")["round"] == 1
    assert len(mirror._engine.table) <= 11


def test_it_keeps_unnamed_learners_only_if_they_are_followed():
    player, mirror = mirrored(["listed"])
    for key in (b"listed", b"other"):
        player.last({"losses": [1, 0]}, {"ask": True, "id": "r"}, key=key)
    assert (mirror.decision("listed")["round"], mirror.decision("other")) == (2, None)
    player.last({"losses": [1, 0]}, key=b"other")
    assert mirror.decision("other")["round"] == 3


def test_it_says_when_a_retired_expert_is_offered_again():
    player, mirror = mirrored()
    player.last({"ask": ["a", "b"]}, {"retire": ["b"]})
    assert [mirror.draw("k", experts, None, 0.5)[2] for experts in (["a", "c"], ["a", "b"], ["a", "b"])] == [0, 1, 0]


def test_a_damaged_record_leaves_the_last_sound_one():
    player, mirror = mirrored()
    player.last({"losses": {"a": 1, "b": 0}})
    with pytest.raises(Damaged):
        take(mirror, {b"k": bytes(100), b"other": seal(b"other", player.table.get(b"k"))})
    assert drawn(mirror, "k", ["a", "b"]) == drawn(mirror, "other", ["a", "b"]) != {"a": 0.5, "b": 0.5}


@pytest.mark.parametrize(
    ("key", "experts", "context"),
    [
        ("", ["a"], None),
        ("k", [], None),
        ("k", [0], None),
        ("k", "ab", None),
        ("k", ["\ud800"], None),
        ("k" * 2000, ["a"], None),
        ("k", ["a"], {"tenant": 0.5}),
        ("k", ["a"], {"tenant": "x" * 2000}),
    ],
)
def test_bad_arguments_are_refused_and_it_goes_on(key, experts, context):
    mirror = Mirror()
    with pytest.raises(BadEvent):
        mirror.draw(key, experts, context, 0.5)
    assert mirror.draw("k", ["a"], None, 0.5) == ("a", 1, False)
