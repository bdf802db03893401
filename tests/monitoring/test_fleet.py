import json
import math

import pytest

from regretd.contract import state
from regretd.contract.settings import LearnerSettings, Limits
from regretd.engine.engine import Engine
from regretd.monitoring import fleet
from regretd.monitoring.fleet import SHOWN_EXPERTS, SHOWN_KEYS, Fleet
from tests.support.pipeline import eventually


@pytest.fixture(autouse=True)
def _no_rest(monkeypatch):
    monkeypatch.setattr(fleet, "_CPU_SHARE", math.inf)


def store_after(events, store=None, commit=True):
    engine = Engine(LearnerSettings(), Limits(), store)
    keys, values = zip(*((key.encode(), json.dumps(event).encode()) for key, event in events.items()), strict=True)
    assert not any(results.rejections for results in engine.process(keys, values))
    if commit:
        engine.store.commit()
    return engine.store


def look(at, *stores):
    """Once the census has caught up."""
    eventually(lambda: [each.version for each in at.look(stores)[0]] == [s.committed.version for s in stores])
    censuses, shown = at.look(stores)
    return censuses, {learner.key: learner for learner in shown}


def test_a_few_keys_are_all_shown_with_their_leaders():
    store = store_after({"wide": {"losses": list(range(9))}, "matrix": {"vector": [1, 0]}, "asked": {"ask": ["a"]}})
    [census], shown = look(Fleet(()), store)
    assert census.kinds.tolist() == [1, 1, 0, 0, 1]
    assert shown.keys() == {"wide", "matrix", "asked"}
    assert list(shown["wide"].leaders) == [str(expert) for expert in range(SHOWN_EXPERTS)]
    assert (shown["wide"].figures["regret"], shown["asked"].entropy) == (pytest.approx(4), 0)


def test_of_many_keys_the_worst_and_the_watched_are_shown():
    stores = [store_after({f"{n}": {"losses": [1, 1 + n / 1000]} for n in range(p, 400, 2)}) for p in (0, 1)]
    stores[0] = store_after({"watched": {"losses": [1, 1]}}, stores[0])
    censuses, shown = look(Fleet(["watched", "absent"]), *stores)
    assert len(shown) == SHOWN_KEYS
    assert "watched" in shown
    assert sum(census.to_loss.sum() for census in censuses) == 401

    _, shown = look(Fleet(()), store_after({f"{n}": {"losses": [1, 1]} for n in range(99)} | {"5": {"losses": [0, 9]}}))
    assert "5" in shown


def test_a_long_watch_list_leaves_room_for_the_worst():
    events = {f"{n}": {"losses": [1, 1]} for n in range(200)} | {"worst": {"losses": [0, 1]}}
    watched = {f"{n}" for n in range(100)}
    assert look(Fleet(watched), store_after(events))[1].keys() >= watched | {"worst"}


def test_only_committed_work_counts():
    store = store_after({"k": {"losses": [0, 1]}})
    store_after({"k": {"losses": [0, 1]}, "new": {"losses": [0, 1]}}, store, commit=False)
    assert {key: each.figures["rounds"] for key, each in look(Fleet(()), store)[1].items()} == {"k": 1}


def test_figures_leave_with_their_partition_at_once():
    at, staying, leaving = Fleet(()), store_after({"a": {"ask": ["x"]}}), store_after({"b": {"ask": ["x"]}})
    look(at, staying, leaving)
    censuses, shown = at.look([staying])
    assert (len(censuses), [learner.key for learner in shown]) == (1, ["a"])


def test_a_damaged_learner_hides_no_other():
    store = store_after({"sound": {"losses": [0, 1]}})
    store.load([(b"damaged", state.HEADER.pack(state.FORMAT, 99, 0))])
    assert look(Fleet(()), store)[1].keys() == {"sound"}
