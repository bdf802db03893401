"""Record batches, built by kafka-python or by hand."""

import gzip
import struct

import cramjam
import lz4.frame
import zstandard
from crc32c import crc32c
from kafka.codec import snappy_encode
from kafka.record.default_records import DefaultRecordBatchBuilder

from regretd.streaming.kafka import batches
from regretd.streaming.stream import Stream

HEADER = 61
PLACE = (Stream.INPUT, 0)
# Each codec's number, and its compressor
CODECS = {
    "gzip": (1, gzip.compress),
    "snappy": (2, lambda body: bytes(cramjam.snappy.compress_raw(body))),
    "snappy in blocks": (2, snappy_encode),
    "lz4": (3, lz4.frame.compress),
    "zstd": (4, zstandard.compress),
}


def batch(base, records, codec=0, producer=-1):
    """`records` are tuples of an offset's delta, a timestamp, a key, a value and headers."""
    builder = DefaultRecordBatchBuilder(2, codec, producer >= 0, producer, 0, 0, 2**30)
    for record in records:
        builder.append(*record)
    return struct.pack(">q", base) + builder.build()[8:]


def plain(base, *values, **options):
    return batch(base, [(delta, 1, b"k", value, []) for delta, value in enumerate(values)], **options)


def altered(original, attributes=0, body=None, count=None):
    """With more attribute bits, another body or another count, and still with a true length and checksum."""
    data = bytearray(original[:HEADER] + (original[HEADER:] if body is None else body))
    data[22] |= attributes
    if count is not None:
        struct.pack_into(">i", data, 57, count)
    struct.pack_into(">i", data, 8, len(data) - 12)
    struct.pack_into(">I", data, 17, crc32c(data[21:]))
    return bytes(data)


def decoded(fetch, offset=0, aborted=(), most_bytes=2**20):
    return list(batches.decode(PLACE, offset, fetch, aborted, most_bytes))


def rows(runs):
    """The offset, timestamp, key and value of each record."""
    columns = [(r.offsets, r.timestamps_ms, r.keys, r.values) for r in (run.records for run in runs)]
    return [row for four in columns for row in zip(*(column.tolist() for column in four), strict=True)]
