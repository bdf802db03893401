import numpy as np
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
