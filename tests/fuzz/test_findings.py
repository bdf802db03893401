"""What fuzzing and oversized events have found."""

import base64
import json
import tracemalloc

import pytest

from regretd.contract.settings import LearnerSettings, Limits
from regretd.engine.engine import Engine
from tests.support.playing import process
from tests.support.stored import seal


def reasons(engine, *events):
    values = [json.dumps(event).encode() for event in events]
    return [each.reason for results in process(engine, [b"k"] * len(values), values) for _, each in results.rejections]


def test_a_restore_whose_chosen_settings_are_not_names():
    engine = Engine(LearnerSettings(), Limits())
    reasons(engine, {"losses": [0, 1], "settings": {"rule": "adahedge"}})
    forged = engine.table.get(b"k").replace(b'["rule"]', b"[[],[] ]")
    learner = base64.b64encode(seal(b"", forged)).decode()
    assert reasons(engine, {"restore": {"learner": learner}}) == ["malformed"]


MANY_FAULTS = {
    "retire": {"retire": [1] * 20_000},
    "named losses": {"losses": dict.fromkeys(range(20_000), "x")},
    "settings": {"ask": True, "settings": dict.fromkeys(range(20_000), 1)},
}


@pytest.mark.parametrize("event", MANY_FAULTS.values(), ids=MANY_FAULTS)
def test_an_event_with_a_fault_in_each_value_takes_little_memory(event):
    engine = Engine(LearnerSettings(), Limits())
    reasons(engine, event)  # Whatever is loaded or compiled for it does not count.
    tracemalloc.start()
    try:
        assert reasons(engine, event) == ["malformed"]
        assert tracemalloc.get_traced_memory()[1] < 30 * len(json.dumps(event))
    finally:
        tracemalloc.stop()


def test_nested_lists_count_as_values():
    nested = json.loads("[" * 100 + "]" * 100)
    engine = Engine(LearnerSettings(), Limits(max_experts=10, max_dimension=2))
    assert reasons(engine, {"losses": [nested] * 2000}) == ["too_large"]
