import pickle

import numpy as np
import pytest
from pytest import approx

import regretd
from regretd import BadEvent, BadSettings, Learner
from regretd.api.learner import Settings
from regretd.contract.settings import LearnerSettings, Limits
from tests.support.kinds import KINDS, stream
from tests.support.playing import Player, array, hermitian


def call(learner, event):
    """The method for an event."""
    request = {name: event[name] for name in ("id", "context") if name in event}
    match event:
        case {"ask": dict(sizes)}:
            return learner.ask(**sizes, **request)
        case {"ask": among}:
            return learner.ask(None if among is True else among, **request)
        case {"forecasts": forecasts}:
            return learner.forecasts(forecasts, event.get("outcome"), **request)
        case {"loss": loss}:
            return learner.loss(loss, served=event.get("served"), **request)
        case {"failure": True}:
            return learner.failure(served=event.get("served"), **request)
        case {"retire": names}:
            return learner.retire(*names)
        case {"configure": settings}:
            return learner.configure(**settings)
        case {"matrix": matrix}:
            return learner.matrix(array(matrix), **request)
    [action] = event.keys() - {"id"}
    return getattr(learner, action)(event[action], **request)


def same(value, published):
    if isinstance(value, np.ndarray):
        return (value == array(published)).all()
    return value == published


@pytest.mark.parametrize("kind", KINDS)
def test_a_learner_decides_as_the_daemon_does(kind):
    events, settings = stream(kind)
    events = [
        {name: part for name, part in e.items() if name not in ("seq", "source")} for e in events if "delete" not in e
    ]
    learner = Learner("k", **settings)
    for t, (event, published) in enumerate(zip(events, Player(**settings).outcomes(events), strict=True)):
        learner = pickle.loads(pickle.dumps(learner)) if t % 25 == 0 else learner
        if "reason" in published:
            with pytest.raises(BadEvent) as caught:
                call(learner, event)
            assert caught.value.reason == published["reason"]
            continue
        decision = call(learner, event)
        for field in ("round", "total_loss", "regret", "bound", "choice", "probability", "forecast", "distribution"):
            assert (
                same(getattr(decision, field), published[field]) if field in published else not hasattr(decision, field)
            )
        for (expert, p), leader in zip(getattr(decision, "top", []), published.get("top", []), strict=True):
            assert same(expert, leader["expert"])
            assert p == leader["probability"]
        assert getattr(decision, "set_aside", []) == published.get("set_aside", [])
        assert getattr(decision, "residual", None) == published.get("residual")
        shares = [share for share in getattr(decision, "variance", []) if not np.isnan(share)]
        assert shares == [leader["variance"] for leader in published.get("top", []) if "variance" in leader]


def test_whole_arrays_equal_single_rounds():
    rng = np.random.default_rng(0)
    table, outcomes = np.where(rng.random((40, 4)) < [0, 0.2, 0.2, 0], np.nan, rng.random((40, 4))), rng.random(40)
    matrices = np.array([hermitian(rng, 3) for _ in range(40)])

    def route(learner, t):
        among = np.flatnonzero(~np.isnan(table[t])) if t else None
        learner.loss(table[t, learner.ask(among, experts=4, id="r").choice], id="r")

    table[0] = 0.5
    for whole, single in [
        (lambda learner: learner.play_losses(table), lambda learner, t: learner.losses(table[t])),
        (lambda learner: learner.play_routing(table), route),
        (
            lambda learner: learner.play_forecasts(table, outcomes),
            lambda learner, t: learner.forecasts(table[t], outcomes[t]),
        ),
        (lambda learner: learner.play_matrices(matrices), lambda learner, t: learner.matrix(matrices[t].T.copy().T)),
        (lambda learner: learner.play_vectors(matrices[:, 0]), lambda learner, t: learner.vector(matrices[t, 0])),
    ]:
        at_once, in_turn = Learner(half_life=9), Learner(half_life=9)
        assert len(whole(at_once)) == 40
        for t in range(40):
            single(in_turn, t)
        assert at_once.export() == in_turn.export()


def test_named_columns_may_come_in_any_order_and_join():
    learner = Learner(epsilon=0.5)
    learner.losses({"a": 0, "b": 0})
    rounds = learner.play_losses({"c": [0, 0], "a": [1, np.nan]})
    assert rounds.experts == ("a", "b", "c")
    assert rounds[-1].distribution["c"] == approx(2 * rounds[-1].distribution["a"])


def test_the_callers_arrays_are_left_alone():
    lopsided = np.array([[[1, 1e-5], [0, 0]]])
    Learner(epsilon=0.5).play_matrices(lopsided)
    Learner(epsilon=0.5).matrix(lopsided[0])
    Learner(center=True).play_vectors(lopsided[0])
    assert lopsided.tolist() == [[[1, 1e-5], [0, 0]]]


@pytest.mark.parametrize(
    ("play", "reason", "says"),
    [
        (lambda learner: learner.play_losses([[0, 1], [0, 2]]), "out_of_range", r"index 1, losses\[1\] is 2"),
        (lambda learner: learner.play_losses([[0, 1], [np.nan] * 2]), "wrong_shape", "index 1"),
        (lambda learner: learner.play_losses([[0, 1], [0]]), "wrong_shape", "ragged"),
        (lambda learner: learner.play_losses([0, 1]), "wrong_shape", "2 axes"),
        (lambda learner: learner.play_losses([["0", "1"]]), "malformed", "give numbers"),
        (lambda learner: learner.play_losses({1.5: [0]}), "malformed", "string"),
        (lambda learner: learner.play_routing([[0, 1]]), "settings_conflict", "tunes itself"),
        (lambda learner: learner.play_vectors([[0, 1], [np.nan, 1]]), "malformed", "index 1.*NaN"),
        (lambda learner: learner.play_matrices([np.eye(2), [[0, 1], [0, 0]]]), "not_hermitian", "index 1"),
        (lambda learner: learner.matrix([[np.inf]]), "out_of_range", "inf"),
        (lambda learner: learner.losses([float("nan")]), "wrong_shape", "no expert"),
        (lambda learner: learner.ask(["a"], id="\ud800"), "malformed", "surrogate"),
        (lambda learner: learner.play_losses([[0, 1]] * 9000 + [[0, 2]]), "out_of_range", "index 9000"),
        (lambda learner: learner.ask("ab"), "malformed", "ask"),
    ],
)
def test_bad_input_changes_nothing(play, reason, says):
    learner = Learner(epsilon=0.5)
    with pytest.raises(BadEvent, match=says) as caught:
        play(learner)
    assert (caught.value.reason, learner.export()) == (reason, "")


@pytest.mark.parametrize("method", [Learner.losses, Learner.forecasts])
def test_many_names_are_read_as_a_few_are(method):
    given = {f"é\0{i}" if i == 7 else str(i): None if i == 3 else i for i in range(50)}
    by_name, by_position = method(Learner(), given), method(Learner(), [*given.values()])
    assert by_name.distribution == dict(zip(given, by_position.distribution, strict=True))
    for fault, says in [({1.5: 0}, "valid string"), ({"x": "1"}, r"\.x is '1'"), ({"\ud800": 0}, "surrogate")]:
        with pytest.raises(BadEvent, match=says):
            method(Learner(), given | fault)


RHO = [[0.9, 0.1], [0.1, 0.1]]
COMPLEX_RHO = {"re": RHO, "im": [[0, 0.1], [-0.1, 0]]}


@pytest.mark.parametrize(
    ("event", "bare"),
    [
        ({"matrix": [[1, 0], [0, 0]], "served": {"distribution": RHO}}, np.array(RHO)),
        ({"vector": [1, 2], "served": {"distribution": COMPLEX_RHO}}, array(COMPLEX_RHO)),
        ({"forecasts": [1, 2], "outcome": 3, "served": {"forecast": 0}}, 0),
        ({"outcome": 3, "id": "r", "served": {"forecast": 7}}, np.float64(7)),
    ],
)
def test_served_is_taken_bare_or_as_in_the_event(event, bare):
    action, first = next(iter(event)), [{"forecasts": [1, 2], "id": "r"}] * ("id" in event)
    expected = Player().last(*first, event)["total_loss"]
    assert expected != Player().last(*first, event | {"served": None})["total_loss"]
    for served in (bare, event["served"]):
        learner = Learner("k")
        for request in first:
            learner.forecasts(**request)
        assert getattr(learner, action)(**event | {"served": served}).total_loss == expected


@pytest.mark.parametrize(
    ("limit", "value", "play"),
    [
        ("max_experts", 100_001, lambda learner: learner.losses([0.0] * 100_001)),
        ("max_dimension", 513, lambda learner: learner.vector(np.ones(513))),
        ("max_name_bytes", 2000, lambda learner: learner.losses({"x" * 2000: 0})),
    ],
)
def test_the_limit_that_a_message_names_can_be_raised_and_is_kept(limit, value, play):
    with pytest.raises(BadEvent, match=f"or raise {limit}$"):
        play(Learner())
    learner = pickle.loads(pickle.dumps(Learner(**{limit: value})))
    play(learner)
    with pytest.raises(BadEvent, match=f"or raise {limit}$"):
        Learner.restore(learner.export())
    for copy in (Learner.restore(learner.export(), **{limit: value}), pickle.loads(pickle.dumps(learner))):
        assert play(copy).round == 3


def test_an_infinite_outcome_is_refused():
    with pytest.raises(BadEvent, match="index 1, outcome is inf"):
        Learner().play_forecasts([[1], [2]], [1, np.inf])


@pytest.mark.parametrize(
    "settings", [{"epsilon": 2}, {"rate": 1}, {"max_experts": 0}, {"rule": "hedge"}, {"range": (1, 0)}]
)
def test_bad_settings_are_refused_at_once(settings):
    with pytest.raises(BadSettings, match=next(iter(settings))):
        Learner(**settings)


def test_memory_stays_bounded_over_many_requests():
    learner = Learner()
    for t in range(20_000):
        learner.ask(experts=100, id=str(t))
        learner.loss(1, id=str(t))
    assert len(learner._engine.table.entries.heap) < 2**23


def test_the_typed_settings_are_all_the_settings():
    assert Settings.__annotations__.keys() == {*LearnerSettings.model_fields, *Limits.model_fields}


def test_every_public_name_can_be_imported():
    assert [getattr(regretd, name).__name__ for name in regretd.__all__] == regretd.__all__
