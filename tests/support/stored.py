"""Stored records, sealed and read by other code than the worker's."""

import numpy as np
from crc32c import crc32c

from regretd.engine.column import Column
from regretd.streaming.log import Fetched, Records
from regretd.streaming.replica import Replica
from regretd.streaming.stream import Stream


def seal(key, value):
    return value + crc32c(key + value).to_bytes(4)


def unseal(key, sealed):
    assert sealed == seal(key, sealed[:-4])
    return sealed[:-4]


def as_dict(keys, values):
    return dict(zip(keys.tolist(), values.tolist(), strict=True))


def replica_of(sealed):
    """Of a state topic that holds these records."""
    offsets, replica = np.arange(len(sealed)), Replica(0)
    records = Records(offsets, offsets, Column.of([*sealed]), Column.of([*sealed.values()]))
    replica.take(Fetched((Stream.STATE, 0), 0, len(sealed), records))
    replica.order_requests()
    return replica


def table_of(sealed):
    replica = replica_of(sealed)
    assert replica.damaged == {}
    return replica.table


def sealed_changes(table):
    return {key: value and seal(key, value) for key, value in as_dict(*table.changes()).items()}
