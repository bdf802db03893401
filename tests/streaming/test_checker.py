"""The checker passes a sound history, and names each kind of damage to one."""

from itertools import islice

import orjson
import pytest

from regretd.streaming.stream import Stream
from tests.support.checker import Violation, Witness, check
from tests.support.logs import worker_on
from tests.support.memory_log import MemoryKafka, MemoryLog
from tests.support.traffic import Traffic, java_hash

ASK, LOSS = b'{"ask": ["a", "b"], "id": "r"}', b'{"loss": 1, "id": "r"}'


def history_of(*batches):
    """The topics by (suffix, partition), after a worker has taken each batch of (partition, key, value) in turn."""
    kafka = MemoryKafka(partitions=2)
    worker = worker_on(MemoryLog(kafka))
    for batch in batches:
        for partition, key, value in batch:
            kafka.append((Stream.INPUT, partition), key, value)
        for _ in range(8):
            worker.step()
    return {(stream.value, number): kafka.read((stream, number))[0] for stream in Stream for number in range(2)}


def verdict(history, witnesses=None):
    return check(lambda *place: history[place], 2, 2, witnesses)


@pytest.fixture
def history():
    traffic = Traffic(seed=0, keys=12, partitions=2)
    return history_of(*(islice(traffic, 300) for _ in range(10)))


def test_a_sound_history_of_every_kind_passes(history):
    counts = verdict(history)
    assert counts.total() == 3000
    assert counts.keys() >= {"losses", "matrix", "vector", "ask", "loss", "forecasts", "outcome", "retire", "configure"}
    assert counts.keys() >= {"delete", "duplicate", "malformed", "unknown_id", "out_of_range"}


def altered(record, **fields):
    return *record[:2], orjson.dumps(orjson.loads(record[2]) | fields)


@pytest.mark.parametrize(
    ("suffix", "damage", "complaint"),
    [
        ("decisions", lambda records: records[:-1], "lost"),
        ("decisions", lambda records: records + records[-1:], "repeated"),
        ("decisions", lambda records: records[::-1], "out of order"),
        ("decisions", lambda records: [altered(records[0], round=99), *records[1:]], "differs from the replay"),
        ("decisions", lambda records: [*records, altered(records[0], offset=10**6)], "never sent"),
        ("rejected", lambda records: records[1:], "lost"),
        ("rejected", lambda records: records + records[-1:], "repeated"),
        ("rejected", lambda records: [altered(records[0], message="no"), *records[1:]], "differs from the replay"),
        ("state", lambda records: records[: len(records) // 2], "state differs"),
    ],
)
def test_damage_is_named(history, suffix, damage, complaint):
    history[suffix, 0] = damage(history[suffix, 0])
    with pytest.raises(Violation, match=complaint):
        verdict(history)


def test_decisions_away_from_their_keys_home_fail(history):
    history["decisions", 0], history["decisions", 1] = history["decisions", 1], history["decisions", 0]
    with pytest.raises(Violation, match="away from home"):
        verdict(history)


def test_a_record_that_a_reader_saw_must_still_be_there(history):
    witness = Witness()
    witness.see(history["decisions", 0][0][2])
    assert verdict(history, {("decisions", 0): witness})
    witness.see(b"gone")
    with pytest.raises(Violation, match="taken back"):
        verdict(history, {("decisions", 0): witness})


def test_a_rerouted_rejection_must_have_been_due_at_some_moment():
    home = java_hash(b"k") % 2
    ask, loss, stray_loss = [(home, b"k", ASK)], [(home, b"k", LOSS)], [(1 - home, b"k", LOSS)]
    stray_ask = [(1 - home, b"k", ASK)]
    history = history_of(stray_ask, loss, stray_loss)
    assert verdict(history) == {"ask": 1, "loss": 1, "unknown_id": 1}

    # Without the loss that spent it, the id was waiting at every moment that the stray one could have come.
    unspent = history_of(stray_ask, ask)
    unspent["losses", 1 - home], unspent["rejected", home] = history["losses", 1 - home], history["rejected", home]
    with pytest.raises(Violation, match="wherever it fell"):
        verdict(unspent)
