"""Kernels for Kafka's record batches (message format 2). They check every bound: the bytes come from outside."""

import numpy as np

from regretd.jit import Integers, Octets, inlined, kernel
from regretd.jit.memory import part, put

BATCH_HEADER, CRC_FROM = 61, 21
MOST_OVERHEAD = 24  # Bytes that a record takes beyond its key and value
MOST_RECORDS = 1_000_000  # That are walked at once
_SMALLEST_RECORD = 7

# What `scan` finds out about a batch. Its CRC covers CHECKED to END, and its records lie from START to END.
CHECKED, END, CRC, START = range(4)
BASE_OFFSET, NEXT_OFFSET, MAGIC, ATTRIBUTES, FIRST_TIME, LAST_TIME, PRODUCER, COUNT = range(4, 12)
BATCH_FIELDS = 12
CODEC_BITS, LOG_APPEND_TIME, TRANSACTIONAL, CONTROL = 7, 8, 16, 32

# What `walk` finds out about a record.
OFFSET, TIME, KEY_START, KEY_LENGTH, VALUE_START, VALUE_LENGTH = range(6)
RECORD_FIELDS = 6


@inlined
def _signed(data: Octets, start: int, size: int) -> int:
    number = np.int64(np.int8(data[start]))
    for i in range(start + 1, start + size):
        number = number << 8 | data[i]
    return int(number)


@kernel
def count(data: Octets) -> int:
    """How many whole batches `data` starts with. A fetch may end in mid-batch."""
    start = batches = 0
    while start + 12 <= len(data) and 5 <= _signed(data, start + 8, 4) <= len(data) - start - 12:
        start, batches = start + 12 + _signed(data, start + 8, 4), batches + 1
    return batches


@kernel
def scan(data: Octets, batches: Integers) -> None:
    """Describe the batches that `count` found."""
    start = 0
    for index in range(len(batches)):
        batch, base, size = batches[index], _signed(data, start, 8), _signed(data, start + 8, 4)
        batch[BASE_OFFSET], batch[NEXT_OFFSET] = base, base + 1
        batch[CHECKED] = batch[START] = batch[END] = start + 12 + size  # In an older format, nothing is read.
        if data[start + 16] == 2 and 12 + size >= BATCH_HEADER:
            batch[MAGIC], batch[CHECKED], batch[START] = 2, start + CRC_FROM, start + BATCH_HEADER
            batch[CRC] = _signed(data, start + 17, 4) & 0xFFFFFFFF
            batch[ATTRIBUTES] = _signed(data, start + 21, 2)
            batch[NEXT_OFFSET] += max(_signed(data, start + 23, 4), 0)
            batch[FIRST_TIME], batch[LAST_TIME] = _signed(data, start + 27, 8), _signed(data, start + 35, 8)
            batch[PRODUCER], batch[COUNT] = _signed(data, start + 43, 8), max(_signed(data, start + 57, 4), 0)
        start += 12 + size


# numpy could do the next four, but its calls would cost a small fetch more than all the rest.


@kernel
def in_order(batches: Integers) -> bool:
    index = 1
    while index < len(batches) and batches[index, BASE_OFFSET] >= batches[index - 1, NEXT_OFFSET]:
        index += 1
    return index >= len(batches)


@kernel
def keep_users(batches: Integers, offset: int) -> int:
    """Move the batches that have users' records from `offset` on to the front, and return how many they are."""
    kept = 0
    for index in range(len(batches)):
        if not batches[index, ATTRIBUTES] & CONTROL and batches[index, NEXT_OFFSET] > offset:
            for field in range(BATCH_FIELDS if kept < index else 0):
                batches[kept, field] = batches[index, field]
            kept += 1
    return kept


@kernel
def any_compressed(batches: Integers) -> bool:
    attributes = 0
    for index in range(len(batches)):
        attributes |= batches[index, ATTRIBUTES]
    return attributes & CODEC_BITS != 0


@kernel
def credible(batches: Integers) -> tuple[int, int]:
    """How many of the first batches could hold the records that they claim, and how many records those are."""
    records = 0
    for index in range(len(batches)):
        batch = batches[index]
        if batch[MAGIC] != 2 or batch[COUNT] > min((batch[END] - batch[START]) // _SMALLEST_RECORD, MOST_RECORDS):
            return index, records
        records += batch[COUNT]
    return len(batches), records


@inlined
def _read(data: Octets, at: int, end: int) -> tuple[int, int]:
    """A zigzag varint, and where the next field starts: past `end` if it was cut short."""
    number = shift = 0
    while at < end and shift < 64:
        octet = int(data[np.uint64(at)])
        number, shift, at = number | (octet & 127) << shift, shift + 7, at + 1
        if octet < 128:
            return (number >> 1 & 0x7FFFFFFFFFFFFFFF) ^ -(number & 1), at
    return 0, end + 1


@kernel
def whole_records(data: Octets) -> tuple[int, int]:
    """How many a batch's body starts with, and where they end."""
    records = end = 0
    while True:
        size, at = _read(data, end, len(data))
        if not 0 < size <= len(data) - at:
            return records, end
        records, end = records + 1, at + size


@kernel
def first_record(data: Octets) -> tuple[int, int]:
    """Where it ends, even if that is beyond `data`, and its offset within the batch."""
    size, start = _read(data, 0, len(data))
    return start + size, _read(data, _read(data, start + 1, len(data))[1], len(data))[0]


@kernel
def walk(data: Octets, batches: Integers, records: Integers) -> int:
    """Describe each record of the batches. Returns how many batches were sound."""
    found = 0
    for index in range(len(batches)):
        batch = batches[index]
        at, least = batch[START], 0
        for _ in range(batch[COUNT]):
            size, at = _read(data, at, batch[END])
            if not 0 < size <= batch[END] - at:
                return index
            end = at + size
            time, at = _read(data, at + 1, end)
            offset, at = _read(data, at, end)
            if not least <= offset < batch[NEXT_OFFSET] - batch[BASE_OFFSET]:
                return index
            records[OFFSET, found], least = batch[BASE_OFFSET] + offset, offset + 1  # Compaction leaves gaps.
            records[TIME, found] = batch[LAST_TIME] if batch[ATTRIBUTES] & LOG_APPEND_TIME else batch[FIRST_TIME] + time
            for field in (KEY_START, VALUE_START):
                size, at = _read(data, at, end)
                if at > end or not -1 <= size <= end - at:
                    return index
                records[field, found], records[field + 1, found] = at, size
                at += max(size, 0)
            at, found = end, found + 1  # Headers are skipped.
        if at != batch[END]:
            return index
    return len(batches)


@inlined
def _width(number: int) -> int:
    width, rest = 1, max(number, 0) >> 6
    while rest:
        width, rest = width + 1, rest >> 7
    return width


@inlined
def _write(out: Octets, at: int, number: int) -> int:
    zigzag = number << 1 ^ number >> 63
    while zigzag > 127:
        out[at], zigzag, at = zigzag & 127 | 128, zigzag >> 7, at + 1
    out[at] = zigzag
    return at + 1


@kernel
def fit(key_lengths: Integers, value_lengths: Integers, room: int, most_bytes: int) -> tuple[int, int]:
    """How many of these records fit in a batch that needs this room so far, and the room that it then needs."""
    for i in range(len(key_lengths)):
        size = max(key_lengths[i], 0) + max(value_lengths[i], 0) + MOST_OVERHEAD
        if room + size > most_bytes and room > BATCH_HEADER:
            return i, room
        room += size
    return len(key_lengths), room


@kernel
def write(
    keys: Octets,
    key_starts: Integers,
    key_lengths: Integers,
    values: Octets,
    value_starts: Integers,
    value_lengths: Integers,
    earlier: int,
    out: Octets,
    at: int,
) -> int:
    """Frame records after the `earlier` ones of their batch, and return where they end."""
    for i in range(len(key_starts)):
        key_bytes, value_bytes = max(key_lengths[i], 0), max(value_lengths[i], 0)
        delta = earlier + i
        at = _write(out, at, 3 + _width(delta) + _width(key_bytes) + key_bytes + _width(value_bytes) + value_bytes)
        out[at] = out[at + 1] = 0  # No attributes, and the batch's timestamp
        at = _write(out, _write(out, at + 2, delta), key_lengths[i])
        at = _write(out, put(out, at, part(keys, key_starts[i], key_bytes)), value_lengths[i])
        at = put(out, at, part(values, value_starts[i], value_bytes)) + 1
        out[at - 1] = 0  # No headers
    return at
