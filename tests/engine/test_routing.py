"""Contexts, failures, shares and retired experts, as events."""

import pytest
from pytest import approx

from regretd.contract.state import ANNEX
from regretd.engine import backup
from tests.support.playing import Player
from tests.support.stored import as_dict

both_rules = pytest.mark.parametrize("rule", ["adaptive", "adahedge"])


def report(choice, loss, offered="abc", **context):
    served = {"choice": choice, "probability": 1 / len(offered), "offered": [*offered]}
    return {"served": served, "context": context} | ({"failure": True} if loss is None else {"loss": loss})


def trained(**defaults):
    """a is the best, then b, then c."""
    player = Player(**defaults)
    player.last(*[report(name, loss + t % 2 / 10) for t in range(300) for loss, name in enumerate("abc")])
    return player


def shares_of(player, offered="abc", **context):
    return player.last({"ask": [*offered], "context": context})["distribution"]


def contexts_of(player):
    return [name for name, _ in player.table.members(b"k" + ANNEX)]


def test_an_ask_remembers_its_context_for_its_feedback():
    by_id, by_served = trained(), trained()
    for t in range(60):
        choice = by_id.last({"ask": ["a", "b"], "id": "r", "context": {"tenant": t % 3}})["choice"]
        late = by_id.last({"loss": t % 3, "id": "r"})
        prompt = by_served.last(report(choice, t % 3, "ab", tenant=str(t % 3), topic=None))
        assert late["distribution"] == prompt["distribution"]
    assert len(contexts_of(by_id)) == 4


def test_an_evicted_ask_is_blamed_in_its_context():
    player = Player(max_pending=1, missing_loss=1)
    for t in range(600):
        tenant = "ab"[t % 2]
        if player.last({"ask": ["a", "b"], "id": str(t), "context": {"tenant": tenant}})["choice"] == tenant:
            player.last({"loss": 0, "id": str(t)})
    assert shares_of(player, "ab", tenant="a")["a"] > 0.9 < shares_of(player, "ab", tenant="b")["b"]


def test_a_commit_writes_only_the_values_that_it_touched():
    player = Player()
    player.last(*[report("a", t % 2, tenant=t) for t in range(1000)])
    player.table.commit = lambda: None
    player.last({"ask": True, "context": {"tenant": 5}}, report("a", 1, tenant=7))
    assert as_dict(*player.table.changes()).keys() == {b"k", b"k\xfe\xfftenant", b"k\xfe\xfftenant\xfe7"}
    assert player.table.committed.pending == 0


def test_the_least_recently_taught_values_are_forgotten():
    player = Player(max_contexts=20)
    player.last(*[report("a", 1, tenant=tenant) for t in range(1, 100) for tenant in (t, 0)])
    assert contexts_of(player) == [*(b"tenant\xfe%d" % t for t in (*range(82, 100), 0)), b"tenant"]
    player.last({"configure": {"max_contexts": 16}})
    assert len(contexts_of(player)) == 16
    player.last({"delete": True})
    assert len(player.table) == 0


def test_a_context_follows_its_experts_as_others_retire_and_join():
    player = Player()
    player.last(*[report(name, int(name != good), tenant=good) for _ in range(50) for name in "abc" for good in "abc"])
    player.last({"retire": ["a"]}, {"ask": ["d"]}, report("c", 0, "bc", tenant="c"))
    assert shares_of(player, "bc", tenant="b")["b"] > 0.9 < shares_of(player, "bc", tenant="c")["c"]


def test_a_full_partition_learns_without_new_values():
    player = Player({"max_state_bytes": 1500})
    assert player.last(*[report("a", t % 2, tenant=t) for t in range(100)])["round"] == 101
    assert player.table.committed.size_bytes < 1700


def test_many_contexts_are_exported_over_several_lines():
    player, copy = Player(), Player()
    player.last(*[report("abc"[t % 3], t % 2, tenant=t) for t in range(8000)])
    lines = list(backup.export(player.table))
    copy.last(*lines, key=None)
    assert len(lines) > 1
    assert copy.state() == player.state()
    assert copy.outcomes(lines[-1:], None)[0]["reason"] == "duplicate"


@pytest.mark.parametrize(
    ("event", "reason", "words"),
    [
        ({"ask": True, "context": {"tenant": 1.5}}, "malformed", "context.tenant is 1.5"),
        ({"ask": True, "context": {"tenant": True}}, "malformed", "context.tenant is True"),
        ({"ask": True, "context": "acme"}, "malformed", "context is 'acme'"),
        ({"ask": True, "context": dict.fromkeys("abcdefghi", 1)}, "malformed", "at most 8"),
        ({"ask": True, "context": {"tenant": "x" * 1025}}, "too_large", "the context's 'xxx"),
        ({"failure": True}, "malformed", "failure needs the id of its ask"),
        ({"failure": True, "id": "never"}, "unknown_id", "no ask is waiting"),
        ({"failure": False}, "malformed", "no action"),
        (report("a", 1) | {"failure": True}, "malformed", "the actions failure and loss"),
        ({"configure": {"shares": {"a": {"min": 0.6, "max": 0.5}}}}, "malformed", "no min should be above its max"),
        ({"configure": {"shares": {"a": {"min": 0.6}, "b": {"min": 0.6}}}}, "malformed", "add up to at most 1"),
        ({"configure": {"shares": {"a": {"max": 50}}}}, "out_of_range", "shares.a.max is 50"),
    ],
)
def test_bad_events_name_their_fault(event, reason, words):
    *_, rejection = Player().outcomes([report("a", 1), *[event] * 3])
    assert rejection["reason"] == reason
    assert words in rejection["message"]


@pytest.mark.parametrize("key", [b"k\xffr", b"k\xfe", b"k\xfe\xfftenant"])
def test_no_key_reaches_a_request_or_a_context(key):
    player = Player()
    player.last(report("a", 1, tenant=1), {"ask": True, "id": "r"})
    before = player.state()
    assert [each["reason"] for each in player.outcomes([{"ask": True}, {"delete": True}], key)] == ["malformed"] * 2
    assert player.state() == before


@both_rules
def test_a_failure_counts_as_missing_loss_if_that_is_set(rule):
    failed, lost = (trained(rule=rule, missing_loss=7).last(report("a", loss)) for loss in (None, 7))
    assert failed == lost | {"event": "failure"}
    assert trained(rule=rule).last(report("a", 7) | {"failure": False}) == lost


@both_rules
@pytest.mark.parametrize("limit", [{"max": 0.5}, {"max": 0}], ids=str)
def test_what_a_cap_turns_away_goes_to_the_next_best(rule, limit):
    shares = shares_of(trained(rule=rule, shares={"a": limit}))
    assert shares["a"] == limit["max"]
    assert shares["b"] > 0.75 * (1 - limit["max"])


@pytest.mark.parametrize(
    ("shares", "offered", "expected"),
    [
        ({"c": {"min": 0.05, "max": 0.05}}, "ac", [0.95, 0.05]),
        ({"a": {"max": 0.99}, "c": {"min": 0.05}}, "ac", [0.95, 0.05]),
        ({"a": {"max": 0.5}, "b": {"min": 0.1}, "c": {"min": 0.1}}, "abc", [0.5, 0.4, 0.1]),
        ({"b": {"min": 0.25}, "c": {"min": 0.75}}, "abc", [0, 0.25, 0.75]),
        ({"c": {"min": 0.5}, "unknown": {"min": 0.5}}, "a", [1]),
        ({"a": {"max": 0.1}, "b": {"max": 0.3}, "c": {"max": 0}}, "abc", [0.25, 0.75, 0]),
    ],
)
def test_shares_are_met_as_far_as_those_on_offer_can(shares, offered, expected):
    player = trained()
    player.last({"configure": {"shares": shares}})
    assert [*shares_of(player, offered).values()] == approx(expected)


def test_shares_that_do_not_bind_change_nothing_and_can_be_unset():
    free, player = shares_of(trained()), trained(shares={"a": {"min": 0.5}, "b": {"max": 0.5}})
    assert shares_of(player) == free
    assert player.last({"configure": {"shares": {"a": {"max": 0}}}})["distribution"]["a"] == 0
    assert player.last({"configure": {"shares": None}})["distribution"] == free


def test_a_blocked_expert_is_never_served_even_if_it_is_alone():
    player = trained(shares={"a": {"max": 0}})
    assert player.outcomes([{"ask": ["a"]}])[0]["reason"] == "settings_conflict"
    assert player.last(report("a", 1, "a"))["distribution"]["a"] == 0


def test_shares_hold_from_the_first_ask_and_for_listed_experts():
    assert Player(shares={"1": {"max": 0.1}}).last({"ask": {"experts": 2}})["distribution"] == [0.9, 0.1]


def test_shares_are_refused_for_other_kinds_unless_they_are_only_a_default():
    shares, losses = {"shares": {"a": {"max": 0}}}, {"losses": {"a": 0, "b": 1}}
    assert Player(**shares).last({"ask": ["a", "b"]}, losses, {"ask": True})["distribution"]["a"] > 0.5
    for events in (
        [losses | {"settings": shares}],
        [losses, {"configure": shares}],
        [{"ask": ["a", "b"]}, {"configure": shares}, losses],
    ):
        assert Player().outcomes(events)[-1]["reason"] == "settings_conflict"


@both_rules
def test_only_an_ask_brings_a_retired_expert_back(rule):
    player = trained(rule=rule)
    before = player.last({"retire": ["c"]})
    after = player.last(report("c", 5), report("c", None, "c"), report("a", 0, "acd"))
    assert ([*after["distribution"]], after["round"]) == ([*"abd"], before["round"] + 3)
    assert [*player.last({"ask": ["c"]}, report("c", 1))["distribution"]] == [*"abdc"]
