"""Many rounds in one call, with and without a delay."""

import tracemalloc

import numpy as np
import pytest
from pytest import approx

from regretd import BadEvent, Learner
from regretd.api import stack

FIGURES = ("round", "total_loss", "regret", "bound")
ROUNDS = 120
_rng = np.random.default_rng(0)
TABLE = np.where(_rng.random((ROUNDS, 4)) < [0, 0.4, 0.4, 0.4], np.nan, _rng.random((ROUNDS, 4)))
OUTCOMES = np.where(_rng.random(ROUNDS) < 0.2, np.nan, _rng.random(ROUNDS))
OUTCOMES[-40:] = np.nan  # So that some batches have no event
TENANTS = [None, "a", 7] * (ROUNDS // 3)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(stack, "_ROUNDS_AT_ONCE", 16)


def in_real_order(request, feedback, delay):
    """Each round's two decisions."""
    first, last = [], []
    for t in range(ROUNDS + delay):
        if t < ROUNDS:
            first.append(request(t))
        if t >= delay:
            last.append(feedback(t - delay, first[t - delay]))
    return zip(first, last, strict=True)


def figures(decision):
    return [getattr(decision, name) for name in FIGURES]


@pytest.mark.parametrize("delay", [0, 1, 15, 16, 50, 500])
@pytest.mark.parametrize("settings", [{}, {"rule": "adahedge"}, {"top": 3}], ids=str)
@pytest.mark.parametrize("names", [None, [*"abcd"]], ids=["listed", "named"])
def test_routing_equals_the_single_calls(small_batches, delay, settings, names):
    whole, single, experts = Learner(**settings), Learner(**settings), names or range(4)
    for learner in (whole, single):
        for waiting in ("0", "2", "10"):
            learner.ask(names, experts=4, id=waiting)
    table = dict(zip(names, TABLE.T, strict=True)) if names else TABLE
    rounds = whole.play_routing(table, context={"tenant": TENANTS}, delay=delay)

    def ask(t):
        present = [experts[i] for i in np.flatnonzero(~np.isnan(TABLE[t]))]
        return single.ask(present, id=f"r{t}", context={"tenant": TENANTS[t]})

    def report(t, asked):
        return single.loss(TABLE[t, experts.index(asked.choice)], id=f"r{t}")

    for t, (asked, learnt) in enumerate(in_real_order(ask, report, delay)):
        assert (rounds[t].choice, rounds[t].probability) == (asked.choice, asked.probability)
        assert figures(rounds[t]) == figures(learnt)
        if "top" in settings:
            assert rounds[t].top == asked.top
        else:
            shares = [asked.distribution.get(name, 0) for name in names] if names else asked.distribution.tolist()
            assert rounds.distribution[t].tolist() == shares
    assert whole.export() == single.export()


@pytest.mark.parametrize("delay", [1, 16, 50, 500])
def test_delayed_forecasts_equal_the_single_calls(small_batches, delay):
    whole, single = Learner(), Learner()
    for learner in (whole, single):
        learner.forecasts([1, 2, 3, 4], id="0")
    rounds = whole.play_forecasts(TABLE, OUTCOMES, delay=delay)
    for t, (blended, learnt) in enumerate(
        in_real_order(
            lambda t: single.forecasts(TABLE[t], id=None if np.isnan(OUTCOMES[t]) else f"r{t}"),
            lambda t, blended: blended if np.isnan(OUTCOMES[t]) else single.outcome(OUTCOMES[t], id=f"r{t}"),
            delay,
        )
    ):
        assert (rounds[t].forecast, rounds[t].set_aside) == (blended.forecast, blended.set_aside)
        assert (rounds.distribution[t] == blended.distribution).all()
        assert figures(rounds[t]) == figures(learnt)
    assert whole.export() == single.export()


def test_top_is_filled_up_where_few_experts_are_present():
    rounds = Learner(top=5).play_routing({"a": [np.nan, 0], "b": [1, 1]})
    assert (rounds.top[0][0].tolist(), rounds.top[1][0].tolist()) == ([1, -1], [1, 0])
    assert (rounds[0].top, len(rounds[1].top)) == ([("b", 1)], 2)


LEARNT = {"total_loss", "regret"}
FORECASTS = np.random.default_rng(2).random((60, 3))


@pytest.mark.parametrize(
    ("play", "before", "after"),
    [
        (lambda x: Learner().play_losses(x), "", "distribution probability bound"),
        (lambda x: Learner().play_matrices(x[:, None] * np.eye(3)), "", "distribution probability bound"),
        (lambda x: Learner(top=1).play_vectors(x), "", "top variance choice probability bound"),
        # The regret of `adaptive` is an estimate, which a round's own loss does not move.
        (lambda x: Learner(rule="adahedge").play_routing(x), "distribution choice probability", ""),
        (lambda x: Learner(rule="adahedge", top=2).play_routing(x, delay=3), "top choice probability", ""),
        (lambda x: Learner().play_forecasts(FORECASTS, x[:, 0]), "forecast set_aside", "distribution"),
        (lambda x: Learner().play_forecasts(FORECASTS, x[:, 0], delay=3), "forecast set_aside distribution", ""),
    ],
)
def test_which_arrays_come_before_a_round_is_learnt_and_which_after(play, before, after):
    """The table in docs/python.md. What comes before cannot depend on that round's feedback."""
    feedback, names = np.random.default_rng(1).random((60, 3)), {*before.split(), *after.split(), *LEARNT}

    def line(rounds, name, t):
        return getattr(rounds, name)[1][t] if name == "top" else getattr(rounds, name)[t]

    one, moved = play(feedback), set()
    for t in range(10, 50):
        other = play(np.where(np.c_[:60] == t, [2, -1, 1.5], feedback))
        moved |= {name for name in names if np.any(line(one, name, t) != line(other, name, t))}
    assert moved == {*after.split(), *LEARNT}


def test_a_residual_is_against_the_directions_from_before():
    assert Learner(top=1).play_vectors([[1, 0], [0, 100], [0, 1]]).residual[1:] == approx([1, 0])


@pytest.mark.parametrize(
    ("delay", "says"), [(-1, "from 0"), (1.5, "integer"), (True, "integer"), (None, "integer"), (5, "max_pending is 5")]
)
def test_a_bad_delay_is_refused(delay, says):
    learner = Learner()
    learner.ask(experts=4)
    learner.configure(max_pending=5)
    with pytest.raises(BadEvent, match=f"delay is .*{says}"):
        learner.play_routing(TABLE, delay=delay)
    with pytest.raises(BadEvent, match=f"delay is .*{says}"):
        Learner(max_pending=5).play_forecasts(TABLE, OUTCOMES, delay=delay)
    assert learner.play_routing(TABLE, delay=np.int64(4))[-1].round == ROUNDS + 1


@pytest.mark.parametrize("delay", [0, 3, 40])
@pytest.mark.parametrize(("bad", "says"), [(np.nan, "no expert"), (np.inf, "is inf"), (2, r"losses\[0\] is 2")])
def test_a_bad_round_is_named_and_none_is_played(small_batches, delay, bad, says):
    learner, twin, table = Learner(range=(0, 1), max_contexts=16), Learner(range=(0, 1), max_contexts=16), TABLE.copy()
    context = {"user": np.arange(ROUNDS) % 23, "tenant": TENANTS}
    for each in (learner, twin):
        each.play_routing(TABLE, context=context)
        each.ask(id="b"), each.ask(id="a")
    table[70] = [bad, *[0 if bad == 2 else np.nan] * 3]
    with pytest.raises(BadEvent, match=f"at index 70, .*{says}"):
        learner.play_routing(table, context=context, delay=delay)
    assert learner.export() == twin.export()
    for each in (learner, twin):
        each.play_routing(TABLE, context=context)
    assert learner.export() == twin.export()


def test_a_bad_outcome_is_named_by_its_own_round(small_batches):
    learner = Learner(range=(0, 1))
    with pytest.raises(BadEvent, match="at index 30, outcome is 2"):
        learner.play_forecasts(TABLE, np.where(np.arange(ROUNDS) == 30, 2, OUTCOMES), delay=40)
    assert learner.export() == ""
    assert learner.play_forecasts(TABLE, OUTCOMES)[0].round <= 2


def test_spent_requests_take_no_memory():
    losses = np.zeros((200_000, 2))
    Learner().play_routing(losses[:2])
    tracemalloc.start()
    rounds = Learner().play_routing(losses, delay=100)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**24 + 64 * len(rounds)
