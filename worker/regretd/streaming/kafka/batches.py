"""Whole record batches to columns and back. Record by record, kafka-python would cost ten times the rest."""

import struct
import time
from collections import deque
from collections.abc import Collection, Generator, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from crc32c import crc32c

from regretd.engine.column import Column
from regretd.errors import BadEvent, Interrupted
from regretd.jit import Integers, Octets
from regretd.streaming.kafka import framing as f
from regretd.streaming.kafka.codecs import Large, deflate, inflate
from regretd.streaming.kafka.large import AT_ONCE_BYTES, MALFORMED, piecemeal
from regretd.streaming.log import Fetched, Records
from regretd.streaming.stream import Place

_SMALL_BATCH = 2048  # Copying one is quicker than making a view of it.
_UNCHECKED = struct.Struct(">qiibI")  # A header's start: base offset, size of the rest, leader's epoch, format, CRC
_CHECKED = struct.Struct(">hiqqqhii")


class Origin(NamedTuple):
    """What lets a broker tell a retry from a new batch."""

    producer: int
    epoch: int
    sequence: int
    transactional: bool


def decode(
    place: Place, offset: int, fetch: bytes, aborted: Collection[tuple[int, int]], most_batch_bytes: int
) -> Iterator[Fetched]:
    """The committed records of a fetch from `offset` on, a few megabytes at a time.

    `aborted` has the first offset and the producer of each aborted transaction that the fetch touches.
    """
    data = np.frombuffer(fetch, np.uint8)
    batches = np.zeros((f.count(data), f.BATCH_FIELDS), np.int64)
    f.scan(data, batches)
    if not len(batches) or (end := int(batches[-1, f.NEXT_OFFSET])) <= offset:
        return
    _check_intact(fetch, batches)
    if aborted:
        batches = batches[_standing(batches, aborted)]
    batches = batches[: f.keep_users(batches, offset)]

    while offset < end:
        records, count, fault = _leading_records(data, batches, most_batch_bytes)
        reached = max(int(batches[count - 1, f.NEXT_OFFSET]), offset + 1) if count < len(batches) else end
        if isinstance(fault, Large):
            fault, offset = yield from _in_pieces(place, offset, data, batches[0], most_batch_bytes)
            if offset >= batches[0, f.NEXT_OFFSET]:  # No record is left for a fault to be about.
                batches = batches[1:]
                continue
        if fault:
            span = f"{max(batches[0, f.BASE_OFFSET], offset)} to {batches[0, f.NEXT_OFFSET] - 1}"
            fault = BadEvent(fault.reason, f"the batch of offsets {span} {fault}")
            offset = max(offset, int(batches[0, f.BASE_OFFSET]))
        if len(records) and records.offsets[0] < offset:  # A seek can land in mid-batch.
            records = records.take(slice(int(records.offsets.searchsorted(offset)), None))
        yield Fetched(place, offset, reached, records, fault)
        offset, batches = reached, batches[count:]


def _in_pieces(
    place: Place, offset: int, data: Octets, batch: Integers, most_bytes: int
) -> Generator[Fetched, None, tuple[BadEvent | None, int]]:
    """Returns what is wrong with the rest of the batch, if anything, and the offset that it has reached."""
    nothing = _records(data, np.empty((f.RECORD_FIELDS, 0), np.int64))
    try:
        for piece in piecemeal(data[batch[f.START] : batch[f.END]].tobytes(), batch, most_bytes):
            if isinstance(piece, int):
                fault = BadEvent(
                    "too_large", f"the record inflates to more than {most_bytes} bytes; see --max-record-bytes"
                )
                run = Fetched(place, piece, piece + 1, nothing, fault)
            else:
                records = _records(*piece)
                unread = records.take(slice(int(records.offsets.searchsorted(offset)), None))
                run = Fetched(place, offset, int(records.offsets[-1]) + 1, unread)
            if run.next_offset > offset:
                yield run
                offset = run.next_offset
    except BadEvent as fault:
        return fault, offset
    return None, offset


def _check_intact(fetch: bytes, batches: Integers) -> None:
    if not f.in_order(batches):  # No CRC covers the base offset.
        raise Interrupted(f"The batches after offset {batches[0, f.BASE_OFFSET]} are out of order")
    starts, ends, crcs = batches[:, : f.CRC + 1].T.tolist()
    view = fetch if len(fetch) < _SMALL_BATCH * len(batches) else memoryview(fetch)
    if [crc32c(view[start:end]) for start, end in zip(starts, ends, strict=True)] != crcs:
        raise Interrupted(f"A batch at or after offset {batches[0, f.BASE_OFFSET]} failed its CRC check")


def _standing(batches: Integers, aborted: Iterable[tuple[int, int]]) -> Octets:
    """Which batches were not aborted. A producer's abort lasts until its next marker."""
    standing = np.ones(len(batches), np.bool_)
    waiting, aborting = deque(sorted(aborted)), set()
    for index in np.flatnonzero(batches[:, f.ATTRIBUTES] & f.TRANSACTIONAL).tolist():
        batch = batches[index]
        while waiting and waiting[0][0] < batch[f.NEXT_OFFSET]:
            aborting.add(waiting.popleft()[1])
        if batch[f.ATTRIBUTES] & f.CONTROL:
            aborting.discard(batch[f.PRODUCER])
        elif batch[f.PRODUCER] in aborting:
            standing[index] = False
    return standing  # type: ignore[return-value]


def _leading_records(data: Octets, batches: Integers, most_bytes: int) -> tuple[Records, int, BadEvent | None]:
    """The records of the first few sound batches and how many those are, or else what is wrong with the first."""
    fault = None
    if f.any_compressed(batches):
        data, batches, fault = _inflated(data, batches, most_bytes)
    credible, count = f.credible(batches)
    spans = np.empty((f.RECORD_FIELDS, count), np.int64)
    sound = f.walk(data, batches[:credible], spans)
    if sound < credible:
        spans = spans[:, : batches[:sound, f.COUNT].sum()]
    if not sound and len(batches):
        is_large = f.MOST_RECORDS < batches[0, f.COUNT] <= batches[0, f.NEXT_OFFSET] - batches[0, f.BASE_OFFSET]
        fault = (Large if is_large else BadEvent)("malformed", MALFORMED)
    return _records(data, spans), sound or 1, None if sound else fault


def _inflated(data: Octets, batches: Integers, most_bytes: int) -> tuple[Octets, Integers, BadEvent | None]:
    bodies, size, fault = [], 0, None
    for start, end, attributes in batches[:, [f.START, f.END, f.ATTRIBUTES]].tolist():
        body = data[start:end].tobytes()
        try:
            bodies.append(
                inflate(attributes & f.CODEC_BITS, body, most_bytes) if attributes & f.CODEC_BITS and body else body
            )
        except BadEvent as error:
            fault = error
            break
        if (size := size + len(bodies[-1])) >= AT_ONCE_BYTES:
            break
    joined, batches = Column.of(bodies), batches[: len(bodies)].copy()
    batches[:, f.START], batches[:, f.END] = joined.starts, joined.starts + joined.lengths
    return joined.data, batches, fault


def _records(data: Octets, spans: Integers) -> Records:
    keys = Column(data, spans[f.KEY_START], spans[f.KEY_LENGTH])
    return Records(spans[f.OFFSET], spans[f.TIME], keys, Column(data, spans[f.VALUE_START], spans[f.VALUE_LENGTH]))


def frame(parts: Iterable[tuple[Column, Column]], most_bytes: int) -> Iterator[tuple[memoryview, int]]:
    """Keys and values as few batches, their headers still blank, with their counts. Too large a record goes alone."""
    held, room = [], f.BATCH_HEADER
    for keys, values in parts:
        while True:
            count, room = f.fit(keys.lengths, values.lengths, room, most_bytes)
            if count == len(keys):
                held.append((keys, values))
                break
            yield _framed([*held, (keys.take(slice(count)), values.take(slice(count)))], room)
            keys, values = keys.take(slice(count, None)), values.take(slice(count, None))
            held, room = [], f.BATCH_HEADER
    if room > f.BATCH_HEADER:
        yield _framed(held, room)


def _framed(parts: list[tuple[Column, Column]], room: int) -> tuple[memoryview, int]:
    batch, size, count = np.empty(room, np.uint8), f.BATCH_HEADER, 0
    for keys, values in parts:
        size = f.write(
            keys.data, keys.starts, keys.lengths, values.data, values.starts, values.lengths, count, batch, size
        )
        count += len(keys)
    return batch.data[:size], count


def seal(batch: memoryview, count: int, origin: Origin, compression: str | None) -> memoryview:
    """Compress a framed batch, if that makes it smaller, and fill in its header."""
    attributes = f.TRANSACTIONAL if origin.transactional else 0
    if compression:
        codec, body = deflate(compression, bytes(batch[f.BATCH_HEADER :]))
        if f.BATCH_HEADER + len(body) < len(batch):
            batch, attributes = batch[: f.BATCH_HEADER + len(body)], attributes | codec
            batch[f.BATCH_HEADER :] = body
    now_ms = int(1000 * time.time())
    _CHECKED.pack_into(
        batch, f.CRC_FROM, attributes, count - 1, now_ms, now_ms, origin.producer, origin.epoch, origin.sequence, count
    )
    _UNCHECKED.pack_into(batch, 0, 0, len(batch) - 12, -1, 2, crc32c(batch[f.CRC_FROM :]))
    return batch
