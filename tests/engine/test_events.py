"""What each event and setting means."""

import numpy as np
import pytest
from pytest import approx

from regretd.engine.sources import MAX_SOURCES
from regretd.errors import BadSettings
from tests.support.playing import Player, array

AB = {"losses": {"a": 1, "b": 0}}


def ask(request, among=("a", "b")):
    return {"ask": list(among), "id": request}


def test_only_the_fields_that_apply_are_published():
    figures = {"key", "event", "rule", "round", "total_loss", "regret", "bound", "distribution"}
    player = Player()
    assert player.last(AB | {"id": "r", "trace": 1}).keys() == figures | {"id", "choice", "probability"}
    assert player.last({"retire": ["a"]}).keys() == figures
    assert player.last({"delete": True}) == {"key": "k", "event": "delete"}
    assert player.last({"forecasts": [1, 2], "id": "r"}).keys() == figures | {"id", "forecast"}
    assert player.last({"outcome": 1, "id": "r"}).keys() == figures | {"id"}


def test_null_fields_count_as_left_out():
    nulls = dict.fromkeys(["id", "seq", "source", "served", "settings", "key", "ask", "outcome"])
    assert Player().last(AB | nulls) == Player().last(AB)


def test_any_text_survives_as_key_name_and_id():
    text = 'a"\\,\0\1\2\n\x1b[31m}:é𝄞'
    decision = Player().last(
        {"losses": {text: 0, "": None}, "id": text}, {"ask": [text], "id": text}, key=text.encode()
    )
    assert [decision[field] for field in ("key", "id", "choice", "distribution")] == [text, text, text, {text: 1}]


def test_the_order_of_names_does_not_matter():
    turned = Player().last(AB, {"losses": {"b": 0.7, "a": 0.1}})
    assert turned == Player().last(AB, {"losses": {"a": 0.1, "b": 0.7}})


def test_an_absent_expert_neither_gains_nor_loses():
    decision = Player(epsilon=0.5).last({"losses": [1, 0, None]})
    assert decision["distribution"] == approx(np.array([2**-0.5, 2**0.5, 1]) / (2**-0.5 + 2**0.5 + 1))
    assert decision["bound"] == approx(np.log(3) / np.log(2) + np.log(2) / 8)


def test_a_list_learner_is_asked_among_indices():
    assert Player().last({"ask": {"experts": 3}}, {"ask": [2, 0]})["distribution"] == [0.5, 0, 0.5]


def test_a_retired_name_may_join_again_as_new():
    player = Player(epsilon=0.5)
    assert player.last(AB, {"retire": ["a"]})["distribution"] == {"b": 1}
    decision = player.last({"ask": ["a", "b"]})
    assert decision["distribution"]["b"] == approx(2**0.5 * decision["distribution"]["a"])
    assert decision["bound"] is None


def test_top_ranks_experts_whose_weights_have_underflowed():
    decision = Player(epsilon=0.5, top=3).last(*[{"losses": {"a": 1, "b": 0.8, "c": 0, "d": 0.9}}] * 3000)
    assert decision["top"] == [{"expert": name, "probability": p} for name, p in [("c", 1), ("b", 0), ("d", 0)]]


def test_top_among_a_subset_lists_only_those_offered():
    decision = Player(top=5).last({"losses": {"a": 0, "b": 1, "c": 0.5}}, {"ask": ["b", "c"]})
    assert [leader["expert"] for leader in decision["top"]] == ["c", "b"]


def test_top_directions_have_a_fixed_sign():
    decision = Player(top=2).last(*[{"vector": [-3, -4, 0]}] * 50, *[{"vector": [0, 0, -1]}] * 5)
    assert np.array([leader["expert"] for leader in decision["top"]]) == approx(np.array([[0.6, 0.8, 0], [0, 0, 1]]))


def test_a_matrix_learner_is_complex_from_its_first_complex_input():
    player, real = Player(), {"matrix": [[1, 0.2], [0.2, 0]]}
    before = player.last(real)["distribution"]
    assert isinstance(before, list)
    assert array(player.last({"vector": {"re": [0, 0], "im": [0, 0]}})["distribution"]) == approx(np.array(before))
    assert player.last(real)["choice"].keys() == {"re", "im"}


def test_a_repeated_ask_gives_the_same_answer_until_its_feedback():
    player = Player()
    first, again = player.last(ask("r")), player.last(AB, AB, ask("r", "abc"))
    assert [again[field] for field in ("choice", "probability", "distribution")] == [
        first["choice"],
        0.5,
        {"a": 0.5, "b": 0.5},
    ]
    assert player.last(AB | {"id": "r"}, ask("r"))["distribution"]["b"] > 0.5


@pytest.mark.parametrize(
    ("request_", "round_", "uniform"),
    [({"ask": ["a", "b"]}, AB, {"a": 0.5, "b": 0.5}), ({"ask": {"dimension": 2}}, {"vector": [0, 1]}, np.eye(2) / 2)],
)
def test_feedback_is_scored_against_what_was_served(request_, round_, uniform):
    asked, served = request_ | {"id": "r"}, {"served": {"distribution": uniform}}
    for late in ({"id": "r"}, served):
        decision = Player().last(asked, round_, round_ | late)
        assert (decision["total_loss"], decision["bound"]) == (approx(1), None)
        assert Player().last(asked, round_ | late)["bound"] > 0
    assert Player().last(asked, round_, round_ | {"id": "unknown"})["total_loss"] < 0.8


def test_losses_may_come_back_in_any_order():
    player = Player()
    player.last(*(ask(str(i)) for i in range(5)))
    decision = player.last(*({"loss": i, "id": str(i)} for i in (3, 0, 4, 1, 2)))
    assert (decision["round"], decision["total_loss"], decision["bound"], player.table.committed.pending) == (
        6,
        10,
        None,
        0,
    )


def test_the_oldest_waiting_request_is_evicted():
    player = Player(max_pending=2)
    player.last(ask("1"), ask("2"), {"loss": 0, "id": "2"}, ask("3"), ask("4"))
    assert list(dict(player.table.members(b"k"))) == [b"3", b"4"]
    player.last({"configure": {"max_pending": 1}})
    assert list(dict(player.table.members(b"k"))) == [b"4"]


def test_an_evicted_ask_is_blamed_only_with_missing_loss():
    def share_of_hanging(**defaults):
        player = Player(max_pending=5, rule="adahedge", **defaults)
        for t in range(600):
            if player.last(ask(str(t), ["hangs", "works"]))["choice"] == "works":
                player.last({"loss": 0.2 + 0.1 * (t % 2), "id": str(t)})
        return player.last({"ask": True})["distribution"]["hangs"]

    assert share_of_hanging(missing_loss=1) < 0.1 < share_of_hanging()


def test_retiring_keeps_waiting_requests_attached_to_their_experts():
    player = Player()
    player.last(ask("setup", "abc"), ask("gone", "a"), ask("stays", "bc"))
    blamed = player.last(ask("stays"))["choice"]
    player.last({"retire": ["a"]})
    assert player.last({"loss": 0, "id": "gone"})["distribution"] == {"b": 0.5, "c": 0.5}
    assert player.last({"failure": True, "id": "stays"})["distribution"][blamed] < 0.5


def test_a_repeated_ask_shares_out_what_a_retired_expert_had():
    player = Player()
    choice = player.last(ask("r", "abc"))["choice"]
    again = player.last({"retire": [min(set("abc") - {choice})]}, ask("r", [choice]))
    assert (again["choice"], again["probability"], [*again["distribution"].values()]) == (choice, 0.5, [0.5, 0.5])


def test_a_name_that_retires_and_returns_owes_nothing_for_old_requests():
    player = Player()
    player.last(ask("setup", "abc"), ask("old", "ac"), ask("older", "a"), {"retire": ["a", "c"]}, ask("new", "abc"))
    decision = player.last({"loss": 1, "id": "old"}, {"loss": 1, "id": "older"})
    assert [*decision["distribution"].values()] == approx([1 / 3] * 3)


def test_under_adahedge_a_new_route_joins_level_with_the_leader():
    served = {"choice": "a", "probability": 0.5, "offered": ["a", "b"]}
    losses = [{"loss": loss, "served": served} for loss in (0, 1)]
    distribution = Player(rule="adahedge").last(*losses, {"ask": ["a", "b", "new"]})["distribution"]
    assert distribution["new"] == distribution["b"] > distribution["a"]


def test_forecasts_and_their_outcome_teach_the_same_together_or_apart():
    forecasts = {"forecasts": {"a": 1, "b": None, "c": 4}}
    together = Player().last(forecasts | {"outcome": 1.5})
    apart = Player().last(
        {"forecasts": {"a": 9, "b": 9, "c": 9}, "id": "r"}, forecasts | {"id": "r"}, {"outcome": 1.5, "id": "r"}
    )
    assert (together["forecast"], together["total_loss"]) == (2.5, 1)
    assert [apart[field] for field in ("distribution", "regret")] == [together["distribution"], together["regret"]]


def test_an_outcome_is_scored_against_the_forecast_that_was_served():
    early, lesson = {"forecasts": [0, 4], "id": "r"}, {"forecasts": [0, 4], "outcome": 0}
    assert Player().last(early, lesson, {"outcome": 0, "id": "r"})["total_loss"] == 8
    assert Player().last(early, lesson, lesson | {"id": "r"})["total_loss"] == 8
    assert Player().last(lesson | {"served": {"forecast": 3}})["total_loss"] == 9
    assert Player().last(early, {"outcome": 0, "id": "r", "served": {"forecast": 3}})["total_loss"] == 9


def test_each_source_has_its_own_seq():
    marks = [{"seq": 5}, {"seq": 1, "source": "x"}, {"seq": 4}, {"seq": 1, "source": "x"}, {"seq": 9}]
    outcomes = Player().outcomes([AB | mark for mark in marks])
    assert [outcome.get("reason") for outcome in outcomes] == [None, None, "duplicate", "duplicate", None]


def test_seq_is_compared_exactly_at_any_size():
    rising = [-(2**63), -10, -9, -1, 0, 9, 10, 2**53, 2**53 + 1, 10**19 - 1, 2**64 - 1]
    for first, earlier in enumerate(rising):
        outcomes = Player().outcomes([AB | {"seq": seq} for seq in (earlier, *rising)])
        assert ["reason" in each for each in outcomes[1:]] == [then <= first for then in range(len(rising))]


def test_the_source_that_has_been_silent_longest_is_forgotten():
    player = Player()
    player.last(*(AB | {"seq": 1, "source": str(i)} for i in range(MAX_SOURCES + 1)))
    outcomes = player.outcomes([AB | {"seq": 1, "source": source} for source in "10"])
    assert [outcome.get("reason") for outcome in outcomes] == ["duplicate", None]


def test_a_deleted_learner_starts_afresh():
    player = Player()
    player.last(ask("r"), AB | {"seq": 9}, {"delete": True})
    assert (player.state(), player.table.committed.size_bytes) == ({}, 0)
    assert player.last({"losses": [1], "seq": 1})["round"] == 2


def test_changing_the_half_life_voids_the_bound_and_changing_top_does_not():
    assert Player().last(AB, {"configure": {"top": 1}})["bound"] > 0
    assert Player().last(AB, {"configure": {"half_life": 1}}, {"losses": {"a": 0, "b": 0}})["regret"] == 0.25
    assert Player().last(AB, {"configure": {"half_life": 1}})["bound"] is None


@pytest.mark.parametrize(
    ("defaults", "events", "rule"),
    [
        ({"epsilon": 0.1}, [AB], "hedge"),
        ({"epsilon": 0.1}, [AB | {"settings": {"epsilon": None}}], "tracking"),
        ({"epsilon": 0.1}, [AB | {"settings": {"rule": "adahedge"}}], "adahedge"),
        ({"epsilon": 0.1}, [ask("r"), {"loss": 7, "id": "r"}], "adaptive"),
        ({"epsilon": 0.1}, [ask("r"), {"forecasts": {"a": 7}}], "committee"),
        ({"rule": "adahedge"}, [AB | {"settings": {"epsilon": 0.1}}], "hedge"),
        ({"rule": "adahedge"}, [{"forecasts": [7]}], "adahedge"),
        ({"rule": "mlpol"}, [AB], "tracking"),
        ({"rule": "tracking"}, [{"vector": [1]}], "adahedge"),
        ({"rule": "mlpol", "epsilon": 0.1}, [ask("r")], "hedge"),
        ({}, [AB | {"settings": {"epsilon": 0.1}}, AB | {"settings": {"range": [0, 1], "rule": "hedge"}}], "hedge"),
    ],
)
def test_defaults_give_way_to_the_event_and_to_the_kind(defaults, events, rule):
    assert Player(**defaults).last(*events)["rule"] == rule


def test_a_learner_keeps_the_defaults_that_it_was_created_with():
    old = Player(epsilon=0.5)
    old.last(AB)
    assert Player(table=old.table, top=1).last(AB) == Player(epsilon=0.5).last(AB, AB)


def test_defaults_that_contradict_each_other_are_refused():
    with pytest.raises(BadSettings, match="give epsilon"):
        Player(rule="hedge")
