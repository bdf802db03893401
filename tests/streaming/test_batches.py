import struct
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.legacy_records import LegacyRecordBatchBuilder
from kafka.record.memory_records import MemoryRecords

from regretd.engine.column import Column
from regretd.errors import Interrupted
from regretd.streaming.kafka import batches, large
from regretd.streaming.kafka.framing import CONTROL, LOG_APPEND_TIME
from tests.support.record_batches import CODECS, HEADER, altered, batch, decoded, plain, rows

# Lengths on both sides of where a varint grows
fields = st.none() | st.binary(max_size=20) | st.sampled_from([63, 64, 8191, 8192]).map(bytes)
headers = st.lists(st.tuples(st.text(max_size=5), fields), max_size=2)


@st.composite
def fetches(draw):
    """Batches of every codec, with gaps between and within them; and the offset after the last."""
    fetch, base = b"", draw(st.sampled_from([0, 2**40]))
    for _ in range(draw(st.integers(1, 4))):
        deltas = sorted(draw(st.sets(st.integers(0, 200), min_size=1, max_size=6)))
        records = [(delta, draw(st.integers(0, 2**42)), draw(fields), draw(fields), draw(headers)) for delta in deltas]
        base += draw(st.integers(0, 3))
        fetch += batch(base, records, draw(st.integers(0, 4)))
        base += deltas[-1] + 1
    return fetch, base


def by_kafka_python(fetch):
    return [(r.offset, r.timestamp, r.key, r.value) for each in MemoryRecords(fetch) for r in each]


def values(runs):
    return [value for *_, value in rows(runs)]


def marker(offset, producer, commit):
    return altered(batch(offset, [(0, 1, struct.pack(">hh", 0, commit), bytes(6), [])], producer=producer), CONTROL)


@given(fetches(), st.data())
def test_reading_from_any_offset_gives_kafka_pythons_records(fetch_and_end, data):
    fetch, end = fetch_and_end
    expected = by_kafka_python(fetch)
    offset = data.draw(st.integers(expected[0][0], end - 1))
    runs = decoded(fetch, offset)
    assert rows(runs) == [row for row in expected if row[0] >= offset]
    assert [run.offset for run in runs] + [end] == [offset] + [run.next_offset for run in runs]


@given(fetches(), st.data())
def test_a_fetch_may_end_in_mid_batch(fetch_and_end, data):
    whole, end = fetch_and_end
    partial = plain(end, b"unfinished")
    assert rows(decoded(whole + partial[: data.draw(st.integers(0, len(partial) - 1))])) == by_kafka_python(whole)


@given(st.lists(st.tuples(fields, fields), max_size=80), st.sampled_from([100, 1000, 10**6]), st.integers(0, 80))
def test_writing_gives_kafka_pythons_bytes_in_batches_that_fit(records, most_bytes, cut):
    parts = [[Column.of([each[side] for each in part]) for side in (0, 1)] for part in (records[:cut], records[cut:])]
    for framed, count in batches.frame(parts, most_bytes):
        assert count == len(records) or most_bytes < 10**6
        builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 2**30)
        for delta, (key, value) in enumerate(records[:count]):
            builder.append(delta, 0, key, value, [])
        assert framed[HEADER:] == builder.build()[HEADER:]
        assert len(framed) <= most_bytes or count == 1
        records = records[count:]
    assert not records


def test_log_append_time_replaces_each_records_own():
    fetch = altered(batch(0, [(0, 5, None, b"a", []), (1, 9, None, b"b", [])]), LOG_APPEND_TIME)
    assert rows(decoded(fetch)) == by_kafka_python(fetch) == [(0, 9, None, b"a"), (1, 9, None, b"b")]


def test_an_abort_hides_one_producers_records_until_its_marker():
    fetch = b"".join(
        [
            plain(0, b"before", producer=7),
            marker(1, 7, commit=True),
            plain(2, b"aborted", producer=7),
            plain(3, b"another producer", producer=8),
            plain(4, b"no transaction"),
            plain(5, b"aborted too", producer=7),
            marker(6, 7, commit=False),
            plain(7, b"after", producer=7),
            marker(8, 8, commit=True),
        ]
    )
    runs = decoded(fetch, aborted=[(2, 7)])
    assert values(runs) == [b"before", b"another producer", b"no transaction", b"after"]
    assert runs[-1].next_offset == 9


def test_a_marker_that_compaction_emptied_still_ends_its_abort():
    emptied = altered(marker(1, 7, commit=False), body=b"", count=0)
    fetch = plain(0, b"aborted", producer=7) + emptied + plain(2, b"after", producer=7)
    assert values(decoded(fetch, aborted=[(0, 7)])) == [b"after"]


@pytest.mark.parametrize("attributes", [0, 1, CONTROL])
def test_batches_without_records_are_passed(attributes):
    [run] = decoded(altered(plain(4, b"a", b"b"), attributes, body=b"", count=0))
    assert (len(run.records), run.next_offset, run.unreadable) == (0, 6, None)


def test_a_flipped_bit_is_fetched_again_rather_than_skipped():
    with pytest.raises(Interrupted, match="CRC"):
        decoded(plain(0, b"value").replace(b"value", b"valuE"))


def test_so_are_batches_whose_offsets_overlap():
    with pytest.raises(Interrupted, match="out of order"):
        decoded(plain(0, b"a", b"b", b"c") + plain(1, b"d"))


def format_1(offset):
    builder = LegacyRecordBatchBuilder(1, 0, 1000)
    builder.append(offset, 1, None, b"old")
    return bytes(builder.build())


SOUND = plain(1, b"a", b"b")
UNREADABLE = {
    "cut short": (altered(SOUND, body=SOUND[HEADER:-3]), "malformed"),
    "bytes left over": (altered(SOUND, count=1), "malformed"),
    "more records than bytes": (altered(SOUND, count=999), "malformed"),
    "too many records": (altered(SOUND, count=2**31 - 1), "malformed"),
    "an endless varint": (altered(SOUND, body=b"\xff" * 30), "malformed"),
    "offsets that fall": (
        batch(1, [(1, 1, None, b"a", []), (0, 1, None, b"b", []), (1, 1, b"", b"", [])]),
        "malformed",
    ),
    "offsets beyond it": (
        altered(SOUND, body=batch(1, [(0, 1, b"", b"", []), (9, 1, b"", b"", [])])[61:]),
        "malformed",
    ),
    "an unknown codec": (altered(SOUND, 7), "malformed"),
    "an old format": (format_1(2), "malformed"),
    **{f"not {name}": (altered(SOUND, codec), "malformed") for name, (codec, _) in CODECS.items()},
    **{
        f"inflating {name}": (altered(SOUND, codec, compress(bytes(2**20 + 1))), "malformed")
        for name, (codec, compress) in CODECS.items()
    },
}


@pytest.mark.parametrize(("unreadable", "reason"), UNREADABLE.values(), ids=UNREADABLE)
def test_an_unreadable_batch_is_named_and_costs_its_neighbours_nothing(unreadable, reason):
    runs = decoded(plain(0, b"first") + unreadable + plain(3, b"last"))
    assert values(runs) == [b"first", b"last"]
    [fault] = [run.unreadable for run in runs if run.unreadable]
    assert fault.reason == reason
    assert "to 2" in str(fault)


@pytest.mark.parametrize("start", [0, 1, 700, 1201, 1202])
@pytest.mark.parametrize("name", CODECS)
def test_each_record_of_a_batch_that_inflates_past_the_limit_has_its_own_outcome(name, start, monkeypatch):
    monkeypatch.setattr(large, "AT_ONCE_BYTES", 2**16)
    sent = [bytes(2**20 + 9) if at in (1, 1201) else b"%d" % at * 300 for at in range(1202)]
    body = plain(0, *sent)
    runs = decoded(altered(body, CODECS[name][0], CODECS[name][1](body[HEADER:])) + plain(1202, b"last"), start)
    assert values(runs) == [value for value in sent[start:] if value[0]] + [b"last"]
    faults = [(run.offset, run.next_offset, run.unreadable.reason) for run in runs if run.unreadable]
    assert faults == [(at, at + 1, "too_large") for at in (1, 1201) if at >= start]
    assert max(run.records.values.data.nbytes for run in runs if len(run.records)) < 2**19


def test_damage_in_a_large_batch_costs_only_the_records_from_there_on(monkeypatch):
    monkeypatch.setattr(large, "AT_ONCE_BYTES", 2**16)
    body = plain(0, *[bytes(1000)] * 2000)
    runs = decoded(altered(body, CODECS["gzip"][0], CODECS["gzip"][1](body[HEADER:-5])) + plain(2000, b"last"))
    assert len(values(runs)) == 2000
    assert [(run.offset, run.unreadable.reason) for run in runs if run.unreadable] == [(1999, "malformed")]


def test_compressed_batches_are_inflated_a_few_at_a_time():
    runs = decoded(b"".join(plain(offset, bytes(2**19), codec=4) for offset in range(40)))
    assert [offset for offset, *_ in rows(runs)] == list(range(40))
    assert max(run.records.values.data.nbytes for run in runs) < 5 * 2**20


def python_calls(fetch):
    calls = []
    sys.setprofile(lambda _, event, __: calls.append(event))
    try:
        decoded(fetch)
    finally:
        sys.setprofile(None)
    return calls.count("call"), calls.count("c_call")


def test_python_does_nothing_for_a_record_and_only_checks_a_batchs_checksum():
    decoded(plain(0, b"a"))
    functions, builtins = python_calls(plain(0, b"a"))
    assert python_calls(plain(0, *[b"a"] * 1000)) == (functions, builtins)
    assert python_calls(b"".join(plain(offset, b"a") for offset in range(1000))) == (functions, builtins + 999)
