import gc
import json

import pytest

from tests.support.playing import Player, process

LIST, NAMED, HEDGE = {"losses": [0, 1]}, {"losses": {"a": 0, "b": 1}}, {"losses": [0, 1], "settings": {"epsilon": 0.5}}
ASKED, MATRIX = {"ask": ["a", "b"], "id": "r"}, {"matrix": [[1, 0], [0, 0]]}
SERVED = {"choice": "a", "probability": 0.5}

# What came before, the event, its reason, and what its message must say.
CASES = [
    ([], b'{"losses": [0, 1', "malformed", "JSON"),
    ([], b'{"losses": [0]} {"losses": [0]}', "malformed", "JSON"),
    ([], b'{"losses": {"\xff": 0}}', "malformed", "UTF-8"),
    ([], b"[" * 10_000, "malformed", "JSON"),
    ([], b"[0, 1]", "malformed", "JSON object"),
    ([], None, "malformed", '"delete": true'),
    ([], b'{"losses": [0, NaN]}', "malformed", "losses[1] is NaN"),
    ([], {"losses": [0, True]}, "malformed", "losses[1] is True"),
    ([], {"losses": {"a": "1"}}, "malformed", "losses.a is '1'"),
    ([], {"loses": [0]}, "malformed", "no action"),
    ([], {"losses": None}, "malformed", "no action"),
    ([], {"losses": [0], "ask": True}, "malformed", "ask and losses"),
    ([], {"losses": [0], "key": "other"}, "malformed", "'other'"),
    ([], {"losses": [0], "id": 7}, "malformed", "id is 7"),
    ([], {"losses": [0], "settings": {"rate": 1}}, "malformed", "settings.rate"),
    ([], {"losses": [0], "settings": {"range": [1, 1]}}, "malformed", "less than the second"),
    ([LIST], {"ask": False}, "malformed", "send true"),
    ([LIST], {"ask": {"experts": 2, "dimension": 2}}, "malformed", "send true"),
    ([LIST], {"delete": False}, "malformed", "send true"),
    ([LIST], {"configure": {"epsilon": 0.1}}, "malformed", "configure.epsilon"),
    ([ASKED], {"loss": 1}, "malformed", "id"),
    ([ASKED], {"loss": 1, "served": {"choice": "a"}}, "malformed", "choice and probability"),
    ([], {"losses": [0], "served": SERVED}, "malformed", "distribution"),
    ([], {"restore": {}}, "malformed", "regretd export"),
    ([], {"losses": []}, "wrong_shape", "at least one"),
    ([], {"losses": [None, None]}, "wrong_shape", "no expert present"),
    ([NAMED], {"losses": {}}, "wrong_shape", "no expert present"),
    ([LIST], {"losses": [0, 1, 2]}, "wrong_shape", "a list of 2"),
    ([LIST], NAMED, "wrong_shape", "a list of 2"),
    ([NAMED], LIST, "wrong_shape", "'a', 'b'"),
    ([LIST], {"ask": [2]}, "wrong_shape", "0 to 1"),
    ([LIST], {"ask": []}, "wrong_shape", "at least one"),
    ([LIST], {"retire": ["a"]}, "wrong_shape", "send null"),
    ([NAMED], {"retire": ["c"]}, "wrong_shape", "'c'"),
    ([NAMED], {"retire": ["a", "b"]}, "wrong_shape", "use delete"),
    ([LIST], LIST | {"served": {"distribution": [1]}}, "wrong_shape", "served.distribution"),
    ([], {"loss": 1, "served": SERVED | {"offered": ["b"]}}, "wrong_shape", "served.offered"),
    ([], {"matrix": [[1, 0], [0]]}, "wrong_shape", "n rows of n"),
    ([], {"matrix": [[1, 0]]}, "wrong_shape", "n rows of n"),
    ([], {"matrix": []}, "wrong_shape", "n rows of n"),
    ([], {"vector": {"re": [1, 0], "im": [1]}}, "wrong_shape", "re and im"),
    ([MATRIX], {"vector": [1, 2, 3]}, "wrong_shape", "dimension 2"),
    ([HEDGE], {"losses": [0, 1.5]}, "out_of_range", "losses[1] is 1.5"),
    ([], {"losses": {"a": None, "b": -2}, "settings": {"range": [-1, 1]}}, "out_of_range", "losses['b'] is -2"),
    ([], {"losses": [1e51]}, "out_of_range", "at most 1e+50"),
    ([], {"losses": [0], "settings": {"epsilon": 0.6}}, "out_of_range", "at most 0.5"),
    ([], b'{"forecasts": [Infinity]}', "out_of_range", "forecasts[0] is inf"),
    ([], b'{"forecasts": [1e999]}', "out_of_range", "forecasts[0] is inf"),
    ([], {"forecasts": [1], "outcome": 9, "settings": {"range": [0, 5]}}, "out_of_range", "outcome is 9"),
    ([], {"loss": 9, "served": SERVED, "settings": {"range": [0, 5]}}, "out_of_range", "loss is 9"),
    ([], {"loss": 1, "served": SERVED | {"probability": 0}}, "out_of_range", "above 0"),
    ([], {"loss": 1, "served": SERVED | {"probability": 1.1}}, "out_of_range", "at most 1"),
    ([], LIST | {"served": {"distribution": [0.9, 0.9]}}, "out_of_range", "sum to 1"),
    ([], MATRIX | {"served": {"distribution": [[2, 0], [0, -1]]}}, "out_of_range", "density"),
    ([], {"matrix": [[0.6, 0.6], [0.6, 0.6]], "settings": {"epsilon": 0.5}}, "out_of_range", "eigenvalue 1.2"),
    ([], {"vector": [1, 0], "settings": {"range": [2, 3], "normalize": True}}, "out_of_range", "0 to 1"),
    ([], {"matrix": [[0, 1], [0, 0]]}, "not_hermitian", "matrix[0][1]"),
    ([], {"matrix": {"re": [[1]], "im": [[1]]}}, "not_hermitian", "matrix[0][0]"),
    ([NAMED], {"loss": 1, "served": SERVED}, "wrong_kind", "send it losses"),
    ([NAMED], {"outcome": 1, "id": "r"}, "wrong_kind", "send it losses"),
    ([MATRIX], LIST, "wrong_kind", "matrix or vector"),
    ([ASKED], MATRIX, "wrong_kind", "another key"),
    ([HEDGE], LIST | {"settings": {"epsilon": 0.1}}, "settings_conflict", "this learner has 0.5"),
    ([], LIST | {"settings": {"rule": "hedge"}}, "settings_conflict", "give epsilon"),
    ([], LIST | {"settings": {"rule": "mlpol"}}, "settings_conflict", "adahedge or hedge"),
    ([], LIST | {"settings": {"rule": "adahedge", "epsilon": 0.1}}, "settings_conflict", "only with it"),
    ([], {"forecasts": [1], "settings": {"epsilon": 0.1}}, "settings_conflict", "tunes itself"),
    ([ASKED | {"settings": {"epsilon": 0.1}}], {"loss": 1, "id": "r"}, "settings_conflict", "tunes itself"),
    ([], ASKED | {"settings": {"range": [0, 1], "missing_loss": 2}}, "settings_conflict", "within the range"),
    ([LIST | {"seq": 5}], LIST | {"seq": 5}, "duplicate", "has reached 5"),
    ([], {"loss": 1, "id": "r"}, "unknown_id", "send served"),
    ([ASKED, {"loss": 1, "id": "r"}], {"loss": 1, "id": "r"}, "unknown_id", "already answered"),
    ([ASKED], {"outcome": 1, "id": "r"}, "unknown_id", "send the forecasts"),
    ([ASKED, {"delete": True}, {"ask": ["a"]}], {"loss": 1, "id": "r"}, "unknown_id", "'r'"),
    ([], {"ask": True}, "unknown_learner", "first send"),
    ([], {"delete": True}, "unknown_learner", "'k'"),
    ([], {"configure": {"top": 1}}, "unknown_learner", "'k'"),
    ([], {"ask": {"experts": 10**30}}, "too_large", "--max-experts"),
    ([], {"ask": {"dimension": 513}}, "too_large", "--max-dimension"),
    ([NAMED], {"losses": {"x" * 1025: 0}}, "too_large", "--max-name-bytes"),
    ([], LIST | {"id": "é" * 513}, "too_large", "--max-name-bytes"),
]


@pytest.mark.parametrize(("before", "event", "reason", "says"), CASES, ids=lambda part: str(part)[:50])
def test_a_bad_event_is_rejected_with_its_cause_and_remedy(before, event, reason, says):
    player, clean = Player(), Player()
    *earlier, rejection = player.outcomes([*before, event])
    assert (rejection["reason"], rejection["key"]) == (reason, "k")
    assert says in rejection["message"]
    assert earlier == clean.outcomes(before)
    assert player.state() == clean.state()


@pytest.mark.parametrize(
    ("key", "reason"), [(None, "missing_key"), (b"", "missing_key"), (b"\xff", "malformed"), (b"k" * 1025, "too_large")]
)
def test_a_bad_key(key, reason):
    assert Player().outcomes([LIST], key)[0]["reason"] == reason


def test_a_rejection_carries_the_event_so_that_it_can_be_mended():
    event = b'{"key": "eu", "id": "r7", "losses": [NaN]}'
    [rejection] = Player().outcomes([event], None)
    assert [rejection[field] for field in ("key", "id", "event", "truncated")] == ["eu", "r7", event.decode(), False]


@pytest.mark.parametrize("filler", [b"x", b"\x01", "é".encode(), b"\xff"])
def test_a_rejection_is_cut_to_fit(filler):
    [results] = process(Player({"max_record_bytes": 2000}).engine, [b"\x02" * 1000], [filler * 5000])
    [(_, rejection)] = results.rejections
    encoded = rejection.encode(2000)
    assert len(encoded) <= 2000
    assert (json.loads(encoded)["reason"], json.loads(encoded)["truncated"]) == ("too_large", True)


def test_a_decision_that_would_not_fit_is_rejected_and_its_neighbours_are_not():
    player, wide = Player({"max_record_bytes": 1024}), {"ask": {"experts": 70}, "key": "wide"}
    small = LIST | {"key": "small"}
    outcomes = player.outcomes([small, wide, small, wide | {"settings": {"top": 3}}], None)
    assert [outcome.get("reason") for outcome in outcomes] == [None, "too_large", None, None]
    assert outcomes[2]["round"] == 3


def test_a_rejection_leaves_no_cycle_to_hold_its_batch():
    for before, event, *_ in CASES:
        player = Player()
        player.outcomes([*before, event])
        gc.collect(1)
        gc.disable()
        try:
            for _ in range(2):  # The engine holds its latest batch.
                player.outcomes([event])
            assert gc.collect(0) == 0, event
        finally:
            gc.enable()


WAITING = {
    "router": ({"ask": ["a", "b"]}, {"loss": 1}),
    "blender": ({"forecasts": [1, 2]}, {"outcome": 1}),
    "matrix": ({"ask": {"dimension": 2}}, {"vector": [1, 0]}),
}


def filled(*first):
    player = Player({"max_state_bytes": 20_000})
    player.last(*first)
    assert player.outcomes([LIST | {"key": str(n)} for n in range(500)], None)[-1]["reason"] == "too_large"
    return player


@pytest.mark.parametrize(("ask", "feedback"), WAITING.values(), ids=WAITING)
def test_requests_in_a_full_partition_are_answered_as_in_any_other(ask, feedback):
    first = ask | {"id": "first"}, feedback | {"id": "first"}
    full, roomy = filled(*first), Player()
    roomy.last(*first)
    for batch in range(5):
        events = [event | {"id": f"{batch}-{n}"} for event in (ask, feedback) for n in range(10)]
        assert full.last(*events) == roomy.last(*events)
        assert full.outcomes([LIST], b"newcomer")[0]["reason"] == "too_large"


@pytest.mark.parametrize(("ask", "feedback"), WAITING.values(), ids=WAITING)
def test_unanswered_requests_in_a_full_partition_make_way_for_new_ones(ask, feedback):
    player = filled(ask)
    player.last(*[ask | {"id": f"{n:04}"} for n in range(1000)])
    assert 25_000 <= player.table.committed.size_bytes < 25_600
    waiting = [name for name, _ in player.table.members(b"k")]
    assert waiting == [b"%04d" % n for n in range(1000 - len(waiting), 1000)]
    player.last({"ask": True, "id": "r"}, key=b"0")  # A learner with none waiting may still keep one.
    assert player.table.count_members(b"0") == 1
    assert player.last(feedback | {"id": "0999"})["round"] == 2


def test_a_full_partition_takes_no_more_but_its_learners_go_on():
    player = Player({"max_state_bytes": 200})
    keys = [{"key": key} for key in "abca"]
    outcomes = player.outcomes([*(LIST | key for key in keys), {"delete": True} | keys[0], LIST | keys[2]], None)
    assert [outcome.get("reason") for outcome in outcomes] == [None, None, "too_large", None, None, None]
