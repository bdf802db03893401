"""What holds for every kind of learner."""

import random

import numpy as np
import pytest

from regretd import Learner
from regretd.contract.decisions import Decision
from regretd.engine import backup
from regretd.engine.store import Store
from tests.support.kinds import KINDS, stream
from tests.support.playing import Player

every_kind = pytest.mark.parametrize("kind", KINDS)
some_seeds = pytest.mark.parametrize("seed", range(4))


@every_kind
@some_seeds
@pytest.mark.parametrize("limits", [{}, {"max_state_bytes": 400}, {"max_record_bytes": 1024}], ids=str)
def test_results_do_not_depend_on_batching(kind, seed, limits):
    events, defaults = stream(kind, seed)
    whole, single = Player(limits, **defaults), Player(limits, **defaults)
    assert whole.outcomes(events) == [single.outcomes([event])[0] for event in events]
    assert whole.state() == single.state()


@every_kind
@some_seeds
def test_state_round_trips_through_its_records_at_every_round(kind, seed):
    events, defaults = stream(kind, seed)
    records, outcomes = {}, []
    for event in events:
        store = Store()
        store.load(random.Random(seed).sample(list(records.items()), len(records)))
        store.commit = lambda store=store: records.update(store.uncommitted())
        outcomes += Player(store=store, **defaults).outcomes([event])
    assert outcomes == Player(**defaults).outcomes(events)


@every_kind
@some_seeds
def test_an_export_continues_bit_for_bit_at_every_round(kind, seed):
    events, defaults = stream(kind, seed)
    player, outcomes = Player(**defaults), []
    for event in events:
        outcomes += player.outcomes([event])
        lines, before, player = list(backup.export(player.store)), player.state(), Player(**defaults)
        assert all(outcome["event"] == "restore" for outcome in player.outcomes(lines))
        assert player.state() == before
    assert outcomes == Player(**defaults).outcomes(events)


@every_kind
@some_seeds
def test_a_rejected_event_changes_nothing(kind, seed):
    events, defaults = stream(kind, seed)
    strangers = [event | {"id": "x", "seq": 10**6} for other in KINDS for event in stream(other, seed, 12, False)[0]]
    spoilers = [event | {"settings": {"seed": 1}} for event in events]
    player, rng, rejected = Player(**defaults), random.Random(seed), 0
    for event in events:
        for each in (event, rng.choice(strangers), rng.choice(spoilers)):
            before = player.state()
            [outcome] = player.outcomes([each])
            if "reason" in outcome:
                rejected += 1
                assert player.state() == before
                assert "regretd failed" not in outcome["message"]
    assert rejected > 50


@every_kind
def test_rolling_back_undoes_everything(kind):
    events, defaults = stream(kind)
    player = Player(**defaults)
    player.outcomes(events[:60])
    before, totals = player.state(), player.store.committed
    player.store.commit = lambda: None
    first_try = player.outcomes(events[60:90]) + player.outcomes(events[90:])
    assert player.store.committed_learners() == {key: record for key, (record, _) in before.items()}
    player.store.roll_back()
    assert (player.state(), player.store.committed[1:]) == (before, totals[1:])
    assert player.outcomes(events[60:]) == first_try


@every_kind
def test_memory_is_bounded_and_counted(kind):
    events, defaults = stream(kind, length=3000, upkeep=False)
    player = Player(**defaults)
    player.outcomes(events)
    [(record, memos)] = player.state().values()
    assert player.store.size_bytes == 1 + len(record) + sum(2 + len(request) + len(memo) for request, memo in memos)
    assert player.store.size_bytes < 1500


@every_kind
@some_seeds
def test_decisions_are_valid_and_regret_is_within_its_bound(kind, seed):
    events, defaults = stream(kind, seed)
    decisions = [outcome for outcome in Player(**defaults).outcomes(events) if "reason" not in outcome]
    assert len(decisions) > 60
    for decision in map(Decision.model_validate, decisions):
        assert decision.bound is None or decision.regret <= decision.bound + 1e-12
        if isinstance(decision.distribution, dict) and "re" not in decision.distribution:
            assert sum(decision.distribution.values()) == pytest.approx(1)


MILLION = np.tile([0.0, 1.0], (10**6, 1))
LONG_RUNS = {
    "adahedge": lambda half_life: Learner(half_life=half_life).play_losses(MILLION),
    "hedge": lambda half_life: Learner(half_life=half_life, epsilon=0.5).play_losses(MILLION),
    "bandit": lambda half_life: Learner(half_life=half_life).play_routing(MILLION),
    "mlpol": lambda half_life: Learner(half_life=half_life).play_forecasts(MILLION, MILLION[:, 0]),
    "blend": lambda half_life: Learner(half_life=half_life, rule="adahedge").play_forecasts(MILLION, MILLION[:, 0]),
    "vector": lambda half_life: Learner(half_life=half_life).play_vectors(1 - MILLION),
}


@pytest.mark.parametrize("half_life", [None, 50])
@pytest.mark.parametrize("run", LONG_RUNS.values(), ids=LONG_RUNS)
def test_a_million_rounds_stay_finite(run, half_life):
    rounds = run(half_life)
    p = rounds.distribution if rounds.distribution.ndim == 2 else np.einsum("tii->ti", rounds.distribution)
    assert np.isfinite([rounds.total_loss, rounds.regret]).all()
    assert not (rounds.regret > rounds.bound).any()
    assert (p >= 0).all()
    assert np.abs(p.sum(axis=1) - 1).max() < 1e-12
    assert p[:, 0].mean() > 0.9


@pytest.mark.parametrize("half_life", [None, 1e-9, 2])
def test_the_largest_and_smallest_numbers_stay_finite(half_life):
    rng = np.random.default_rng(0)
    table = rng.choice([-1e50, -1, 0, 5e-324, 1e-160, 1, 1e50], (3000, 3))
    table[1000:2000] *= 1e-210
    for rounds in (
        Learner(half_life=half_life).play_losses(table),
        Learner(half_life=half_life).play_routing(table),
        Learner(half_life=half_life).play_forecasts(table, table[::-1, 0]),
        Learner(half_life=half_life, rule="adahedge").play_forecasts(table, table[::-1, 0]),
        Learner(half_life=half_life, center=True).play_vectors(table),
        Learner(half_life=half_life).play_matrices((table[:, :, None] + table[:, None, :]) / 2),
    ):
        assert np.isfinite(rounds.distribution).all()
        assert np.isfinite([rounds.total_loss, rounds.regret]).all()
        assert not (rounds.regret > rounds.bound + 1e-150).any()
