"""One key, one learner: whichever partition an event arrives in, it is applied in its key's home."""

import struct

import numpy as np

from regretd.engine.column import Column
from regretd.jit import Integers, Octets, kernel
from regretd.streaming.log import Records

# A rerouted record's value is the event's partition, offset and timestamp, and then the event.
_ORIGIN = struct.Struct("<3q")


def homes_of(keys: Column, partitions: int) -> Integers:
    """As Java's producer would choose them."""
    hashes = np.empty(len(keys), np.int64)
    _murmur2(keys.data, keys.starts, keys.lengths, hashes)
    return hashes % partitions


@kernel
def _murmur2(data: Octets, starts: Integers, lengths: Integers, hashes: Integers) -> None:
    multiplier, low_32 = 0x5BD1E995, 0xFFFFFFFF
    for i in range(len(hashes)):
        key = data[starts[i] : starts[i] + max(lengths[i], 0)]
        state = 0x9747B28C ^ len(key)
        for start in range(0, len(key), 4):
            word = 0
            for j in range(min(4, len(key) - start)):
                word |= int(key[start + j]) << 8 * j
            if start + 4 <= len(key):
                word = word * multiplier & low_32
                state = (state * multiplier ^ (word ^ word >> 24) * multiplier) & low_32
            else:
                state = (state ^ word) * multiplier & low_32
        state = (state ^ state >> 13) * multiplier & low_32
        hashes[i] = (state ^ state >> 15) & 0x7FFFFFFF


def wrap(records: Records, partition: int) -> Column:
    events = zip(records.offsets.tolist(), records.timestamps_ms.tolist(), records.values.tolist(), strict=True)
    return Column.of([_ORIGIN.pack(partition, offset, time) + (value or b"") for offset, time, value in events])


def unwrap(records: Records) -> tuple[Records, Integers]:
    """The events as they were sent, and each one's partition and offset. A stranger's record counts as null."""
    wrapped = records.values
    whole = wrapped.lengths >= _ORIGIN.size
    origins = np.full((len(records), 3), -1, np.int64)
    origins[whole] = wrapped.data[wrapped.starts[whole, None] + np.arange(_ORIGIN.size)].view(np.int64)
    values = Column(
        wrapped.data, wrapped.starts + _ORIGIN.size * whole, np.where(whole, wrapped.lengths - _ORIGIN.size, -1)
    )
    return Records(records.offsets, origins[:, 2], records.keys, values), origins[:, :2]
