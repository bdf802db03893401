import json
import math

import numpy as np
import pytest

from regretd.contract.settings import LearnerSettings, Limits
from regretd.engine.column import Column
from regretd.engine.engine import Engine
from regretd.monitoring import fleet
from regretd.monitoring.census import SHOWN_KEYS
from regretd.monitoring.fleet import SHOWN_EXPERTS, Fleet
from regretd.monitoring.traffic import HALF_LIFE_S, Traffic
from tests.support.pipeline import eventually
from tests.support.playing import process


@pytest.fixture(autouse=True)
def _no_rest(monkeypatch):
    monkeypatch.setattr(fleet, "_CPU_SHARE", math.inf)


def table_after(events, table=None, commit=True):
    engine = Engine(LearnerSettings(), Limits(), table)
    keys, values = zip(*((key.encode(), json.dumps(event).encode()) for key, event in events.items()), strict=True)
    assert not any(results.rejections for results in process(engine, keys, values))
    if commit:
        engine.table.commit()
    return engine.table


def look(at, *tables):
    """Once the census has caught up."""
    eventually(lambda: [each.version for each in at.look(tables)[0]] == [s.committed.version for s in tables])
    censuses, shown = at.look(tables)
    return censuses, {learner.key: learner for learner in shown}


def test_a_few_keys_are_all_shown_with_their_leaders():
    table = table_after({"wide": {"losses": list(range(9))}, "matrix": {"vector": [1, 0]}, "asked": {"ask": ["a"]}})
    [census], shown = look(Fleet(()), table)
    assert census.kinds.tolist() == [1, 1, 0, 0, 1]
    assert shown.keys() == {"wide", "matrix", "asked"}
    assert list(shown["wide"].leaders) == [str(expert) for expert in range(SHOWN_EXPERTS)]
    assert (shown["wide"].figures["regret"], shown["asked"].entropy) == (pytest.approx(4), 0)


def test_of_many_keys_the_worst_and_the_watched_are_shown():
    tables = [table_after({f"{n}": {"losses": [1, 1 + n / 1000]} for n in range(p, 400, 2)}) for p in (0, 1)]
    tables[0] = table_after({"watched": {"losses": [1, 1]}}, tables[0])
    censuses, shown = look(Fleet(["watched", "absent"]), *tables)
    assert len(shown) == SHOWN_KEYS + 1
    assert "watched" in shown
    assert sum(census.to_loss.sum() for census in censuses) == 401

    _, shown = look(Fleet(()), table_after({f"{n}": {"losses": [1, 1]} for n in range(99)} | {"5": {"losses": [0, 9]}}))
    assert "5" in shown


def test_a_long_watch_list_leaves_room_for_the_worst():
    events = {f"{n}": {"losses": [1, 1]} for n in range(200)} | {"worst": {"losses": [0, 1]}}
    watched = {f"{n}" for n in range(100)}
    assert look(Fleet(watched), table_after(events))[1].keys() >= watched | {"worst"}


def test_traffic_is_the_rounds_between_censuses_and_fades():
    traffic = Traffic.since(None, 0, np.array([1, 2, 3, 4]), np.array([1000.0, 0, 50, 7]))
    traffic = Traffic.since(traffic, 1, np.array([1, 2, 3, 4]), np.array([1000.0, 40, 50, 7]))
    traffic = Traffic.since(traffic, 1 + HALF_LIFE_S, np.array([1, 2, 3, 5]), np.array([1001.0, 40, 2, 9]))
    assert traffic.recent == pytest.approx([1, 20, 0, 9], abs=1e-5)  # The third began afresh, and the last is new.


def test_only_committed_work_counts():
    table = table_after({key: {"losses": {"a": 0}} for key in ("k", "joined", "gone", "idle")})
    later = {"k": {"losses": {"a": 0}}, "joined": {"losses": {"b": 0}}, "gone": {"delete": True}, "new": {"ask": ["a"]}}
    table_after(later, table, commit=False)
    rounds = {key: each.figures["rounds"] for key, each in look(Fleet(()), table)[1].items()}
    assert rounds == {"k": 1, "joined": 1, "gone": 1, "idle": 1}


def test_figures_leave_with_their_partition_at_once():
    at, staying, leaving = Fleet(()), table_after({"a": {"ask": ["x"]}}), table_after({"b": {"ask": ["x"]}})
    look(at, staying, leaving)
    censuses, shown = at.look([staying])
    assert (len(censuses), [learner.key for learner in shown]) == (1, ["a"])


def test_a_damaged_learner_hides_no_other():
    table = table_after({"sound": {"losses": [0, 1]}})
    table.load(Column.of([b"damaged"]), Column.of([table.get(b"sound").replace(b"{}", b"[]")]))
    assert look(Fleet(()), table)[1].keys() == {"sound"}
