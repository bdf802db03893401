"""What holds for every kind of learner."""

import random
from typing import get_args

import numpy as np
import pytest

from regretd import Learner
from regretd.contract.decisions import Decision
from regretd.contract.settings import Rule
from regretd.engine import backup
from regretd.engine.records import Record
from regretd.learning.rule import all_rules
from tests.support.kinds import KINDS, fleet
from tests.support.playing import Player
from tests.support.stored import as_dict, sealed_changes, table_of

every_kind = pytest.mark.parametrize("kind", KINDS)
some_seeds = pytest.mark.parametrize("seed", range(2))


def outcomes(player, events):
    return player.outcomes(events, key=None)


@every_kind
@pytest.mark.parametrize(
    ("seed", "limits"), [*enumerate([{}, {"max_state_bytes": 2000}, {"max_record_bytes": 1024}])], ids=str
)
def test_results_do_not_depend_on_batching(kind, seed, limits):
    events, defaults = fleet(kind, seed)
    whole, single = Player(limits, **defaults), Player(limits, **defaults)
    assert outcomes(whole, events) == [outcomes(single, [event])[0] for event in events]
    assert whole.state() == single.state()


@every_kind
def test_learners_do_not_depend_on_each_other(kind):
    events, defaults = fleet(kind, keys=40)
    together = outcomes(Player(**defaults), events)
    for key in {event["key"] for event in events}:
        alone = outcomes(Player(**defaults), [event for event in events if event["key"] == key])
        assert alone == [outcome for outcome in together if outcome["key"] == key]


@every_kind
@some_seeds
def test_state_round_trips_through_its_records(kind, seed):
    events, defaults = fleet(kind, seed)
    records, seen = {}, []
    for first in range(0, len(events), 3):
        table = table_of(dict(random.Random(seed).sample(list(records.items()), len(records))))
        table.commit = lambda table=table: records.update(sealed_changes(table))
        seen += outcomes(Player(table=table, **defaults), events[first : first + 3])
    assert seen == outcomes(Player(**defaults), events)


@every_kind
@some_seeds
def test_an_export_continues_bit_for_bit(kind, seed):
    events, defaults = fleet(kind, seed, keys=3)
    player, seen = Player(**defaults), []
    for first in range(0, len(events), 4):
        seen += outcomes(player, events[first : first + 4])
        lines, before, player = list(backup.export(player.table)), player.state(), Player(**defaults)
        assert all(outcome["event"] == "restore" for outcome in outcomes(player, lines))
        assert player.state() == before
    assert seen == outcomes(Player(**defaults), events)


@every_kind
@some_seeds
def test_a_rejected_event_changes_nothing(kind, seed):
    events, defaults = fleet(kind, seed, keys=3)
    strangers = [event | {"id": "x", "seq": 10**6} for other in KINDS for event in fleet(other, seed, 3, length=4)[0]]
    spoilers = [event | {"settings": {"seed": 1}} for event in events]
    player, rng, rejected = Player(**defaults), random.Random(seed), 0
    for event in events:
        for each in (event, rng.choice(strangers), rng.choice(spoilers)):
            before = player.state()
            [outcome] = outcomes(player, [each])
            if "reason" in outcome:
                rejected += 1
                assert player.state() == before
                assert outcome["reason"] != "internal"
    assert rejected > 150


@every_kind
def test_rolling_back_undoes_everything(kind):
    events, defaults = fleet(kind, keys=20)
    player = Player(**defaults)
    table, earlier, later = player.table, events[:600], events[600:]
    outcomes(player, earlier)
    before, counts, table.commit = player.state(), table.committed, lambda: None
    first_try = outcomes(player, later[:900]) + outcomes(player, later[900:])
    committed = {key: record for part in table.committed_owners() for key, record in as_dict(*part).items()}
    assert committed == {key: record for key, (record, _) in before.items()}
    del table.commit
    table.roll_back()
    assert (player.state(), table.committed[1:]) == (before, counts[1:])
    assert outcomes(player, later) == first_try


@every_kind
def test_memory_is_bounded_and_counted(kind):
    events, defaults = fleet(kind, length=3000, upkeep=False)
    player = Player(**defaults)
    outcomes(player, events)
    sizes = [
        len(key) + len(record) + sum(len(name) + len(value) for name, value in dependents)
        for key, (record, dependents) in player.state().items()
    ]
    assert player.table.committed.size_bytes == sum(sizes)
    assert max(sizes) < (6000 if "max_contexts" in defaults else 1500)
    assert player.table.entries.heap_used < 2**19


@every_kind
@some_seeds
def test_decisions_are_valid_and_regret_is_within_its_bound(kind, seed):
    events, defaults = fleet(kind, seed)
    decisions = [outcome for outcome in outcomes(Player(**defaults), events) if "reason" not in outcome]
    assert len(decisions) > len(events) / 2
    for decision in map(Decision.model_validate, decisions):
        assert decision.bound is None or decision.regret <= decision.bound + 1e-12
        if isinstance(decision.distribution, dict) and "re" not in decision.distribution:
            assert sum(decision.distribution.values()) == pytest.approx(1)


def test_every_rule_is_under_the_laws():
    played = set()
    for kind in KINDS:
        events, defaults = fleet(kind, upkeep=False)
        player = Player(**defaults)
        outcomes(player, events)
        played |= {Record.decode(record).profile.rule for record, _ in player.state().values()}
    assert {(rule.kind, rule.name) for rule in played} == {(kind, name) for kind, name, *_ in all_rules()}
    assert {name for _, name, *_ in all_rules()} == set(get_args(Rule))


MILLION = np.tile([0.0, 1.0], (10**6, 1))
LONG_RUNS = {
    "tracking": lambda half_life: Learner(half_life=half_life).play_losses(MILLION),
    "adahedge": lambda half_life: Learner(half_life=half_life, rule="adahedge").play_losses(MILLION),
    "hedge": lambda half_life: Learner(half_life=half_life, epsilon=0.5).play_losses(MILLION),
    "bandit": lambda half_life: Learner(half_life=half_life, rule="adahedge").play_routing(MILLION),
    "adaptive": lambda half_life: Learner(half_life=half_life).play_routing(MILLION),
    "committee": lambda half_life: Learner(half_life=half_life).play_forecasts(MILLION, MILLION[:, 0]),
    "mlpol": lambda half_life: Learner(half_life=half_life, rule="mlpol").play_forecasts(MILLION, MILLION[:, 0]),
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
        Learner(half_life=half_life, rule="adahedge").play_losses(table),
        Learner(half_life=half_life, rule="adahedge").play_routing(table),
        Learner(half_life=half_life).play_routing(table, context={"tenant": np.arange(len(table)) % 7}),
        Learner(half_life=half_life, rule="mlpol").play_forecasts(table, table[::-1, 0]),
        Learner(half_life=half_life, center=True, normalize=True).play_vectors(table),
        Learner(half_life=half_life).play_forecasts(table, table[::-1, 0]),
        Learner(half_life=half_life, rule="adahedge").play_forecasts(table, table[::-1, 0]),
        Learner(half_life=half_life, center=True).play_vectors(table),
        Learner(half_life=half_life).play_matrices((table[:, :, None] + table[:, None, :]) / 2),
    ):
        assert np.isfinite(rounds.distribution).all()
        assert np.isfinite([rounds.total_loss, rounds.regret]).all()
        assert not (rounds.regret > rounds.bound).any()


@pytest.mark.parametrize("scale", [1e-120, 2.0**-451, 1e-170, 1e-300])
def test_tiny_losses_only_scale_the_figures(scale):
    table = np.random.default_rng(0).random((300, 3)) * np.linspace(0.1, 10, 300)[:, None]
    for play in (
        lambda losses: Learner().play_losses(losses),
        lambda losses: Learner(rule="adahedge").play_losses(losses),
        lambda losses: Learner().play_matrices(losses[:, None] * np.eye(3)),
    ):
        plain, tiny = play(table), play(table * scale)
        assert tiny.bound / scale == pytest.approx(plain.bound)
        assert tiny.regret / scale == pytest.approx(plain.regret)
