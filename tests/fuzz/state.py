"""Altered state with a valid checksum, read from the state topic and sent as a `restore` event."""

import base64
import json
import struct

import numpy as np

from regretd.cli import learner_views
from regretd.contract import state
from regretd.engine import backup
from regretd.engine.records import HEAD, Record
from tests.fuzz.events import NUMBERS, ODDITIES, events, new_engine, process
from tests.support.stored import replica_of, seal

# Each makes a learner with a remembered decision, and its last event spends that.
HISTORIES = [
    [{"losses": [0, 1], "settings": {"epsilon": 0.5}}, {"ask": True, "id": "x"}, {"losses": [1, 0], "id": "x"}],
    [{"vector": [1, 2], "settings": {"top": 1}}, {"ask": True, "id": "x"}, {"vector": [1, 1], "id": "x"}],
    [{"losses": {"a": 0, "b": 1}, "seq": 1}, {"ask": ["a"], "id": "x"}, {"losses": {"a": 1, "c": 0}, "id": "x"}],
    [{"ask": ["a", "b"], "id": "y"}, {"loss": 1, "id": "y"}, {"ask": True, "id": "x"}, {"loss": 1, "id": "x"}],
    [{"forecasts": [1, 2], "outcome": 1}, {"forecasts": [1, 2], "id": "x"}, {"outcome": 1, "id": "x"}],
    [{"matrix": [[1, 0], [0, 0]]}, {"ask": True, "id": "x"}, {"matrix": [[0, 1], [1, 0]], "id": "x"}],
    [{"vector": {"re": [1, 0], "im": [0, 1]}}, {"ask": True, "id": "x"}, {"vector": [1, 1], "id": "x"}],
]


def altered(source, value):
    value, pick = bytearray(value), source.PickValueInList
    how, at = source.ConsumeIntInRange(0, 5), source.ConsumeIntInRange(0, len(value) - 8)
    if how in (1, 2):
        struct.pack_into("<d", value, at - at % 8, pick([*NUMBERS, 1e308, -1e308, float("nan"), float("inf")]))
    elif how == 3:
        value[at : at + source.ConsumeIntInRange(0, 200)] = source.ConsumeBytes(source.ConsumeIntInRange(0, 8))
    elif how == 4 and b"hedge" in value and (start := value.rfind(b"\xff{")) > 0:
        record = Record.decode(bytes(value))
        likely = [0.5, 1, "hedge", "mlpol", [0, 1], ["rule"], {"epsilon": 0.5}]
        fields = {pick(["epsilon", "rule", "range", "top", "asked", "chosen", "mood"]): pick(likely + ODDITIES)}
        end, profile = len(value) - len(record.sources), json.dumps(fields).encode()
        head = np.frombuffer(bytes(value), HEAD, 1).copy()
        head["profile_bytes"] += len(profile) - (end - start - 1)
        value[start + 1 : end], value[: HEAD.itemsize] = profile, head.tobytes()
    return bytes(value)


def read_from_the_topic(records):
    replica = replica_of(records)
    replica.check_learners()
    if not replica.damaged:
        list(backup.export(replica.table))
    return replica


def check(source):
    *history, last = (json.dumps(each).encode() for each in source.PickValueInList(HISTORIES))
    original = new_engine()
    process(original, history)
    learner = altered(source, original.table.get(b"k"))
    memo = altered(source, original.table.get(b"k\xffx"))
    records = {b"k": learner, b"k\xffx": memo, state.CHECKPOINT_KEY: memo}
    assert read_from_the_topic(records).damaged.keys() == records.keys()
    del records[source.PickValueInList([b"k\xffx", state.CHECKPOINT_KEY])]
    read_from_the_topic({key: seal(key, value) for key, value in records.items()})

    learner, memo = (base64.b64encode(seal(b"", value)).decode() for value in (learner, memo))
    restore, engine = json.dumps({"restore": {"learner": learner, "pending": {"x": memo}}}).encode(), new_engine()
    if process(engine, [restore]):
        learner_views.detail(engine.table, b"k")
        process(engine, [last, b'{"ask": true}', *events(source)])
