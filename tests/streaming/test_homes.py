import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regretd.engine.column import Column
from regretd.streaming import homes
from regretd.streaming.log import Records
from tests.support.traffic import java_hash


def records_of(keys, values):
    offsets = 10 + np.arange(len(keys))
    return Records(offsets, 1000 * offsets, Column.of(keys), Column.of(values))


@given(st.lists(st.binary(max_size=40)), st.integers(1, 10_000))
def test_a_home_is_where_javas_producer_would_send_the_key(keys, partitions):
    assert homes.homes_of(Column.of(keys), partitions).tolist() == [java_hash(key) % partitions for key in keys]


@pytest.mark.parametrize(
    ("key", "value", "found"),
    [
        (b"own", b'{"key": "other"}', b"own"),
        (None, b'{"key": "\\u00e9"}', "é".encode()),
        (b"", b'{"key": "k"}', b"k"),
        (None, b'{"key": "k", "ignored": NaN}', b"k"),  # The engine accepts these two.
        (None, b'{"key": "k", "ignored": 1e999}', b"k"),
        (None, b'{"key": "k", "padding": "%b"}' % bytes(100 * b"x"), None),
        *((None, value, None) for value in (None, b"", b"[1]", b"7", b"{}", b'{"key": 1}', b'{"key": "k"', b"\xff")),
    ],
)
def test_a_record_without_a_key_takes_its_events(key, value, found):
    assert homes.with_keys(records_of([key], [value]), most_bytes=100).keys.tolist() == [found]


@given(st.lists(st.binary(max_size=40)))
def test_a_rerouted_event_keeps_its_origin_and_its_time(values):
    sent = records_of([b"k"] * len(values), values)
    arrived, origins = homes.unwrap(records_of([b"k"] * len(values), homes.wrap(sent, 3).tolist()))
    assert arrived.values.tolist() == values
    assert arrived.timestamps_ms.tolist() == sent.timestamps_ms.tolist()
    assert origins.tolist() == [[3, offset] for offset in sent.offsets.tolist()]


def test_a_strangers_record_on_the_rerouted_topic_has_no_event():
    arrived, origins = homes.unwrap(records_of([b"k", b"k"], [b"short", None]))
    assert (arrived.values.tolist(), origins.tolist()) == ([None, None], [[-1, -1]] * 2)
