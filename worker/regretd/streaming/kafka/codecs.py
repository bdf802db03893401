"""Compression. Inflating has a limit, which kafka-python's decoders lack: a small batch could fill the memory."""

import gzip
import io
import zlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import cramjam
import lz4.frame
import zstandard
from kafka.codec import gzip_encode, lz4_encode, snappy_encode, zstd_encode

from regretd.errors import BadEvent

_GZIP, _SNAPPY, _LZ4, _ZSTD = range(1, 5)
_PIECE_BYTES = 2**18
_XERIAL_MAGIC, _XERIAL_HEADER = b"\x82SNAPPY\0", 16
# lz4's is the RuntimeError.
_COMPLAINTS = (EOFError, RuntimeError, gzip.BadGzipFile, zlib.error, cramjam.DecompressionError, zstandard.ZstdError)
_ENCODERS = {
    "gzip": (_GZIP, gzip_encode),
    "snappy": (_SNAPPY, snappy_encode),
    "lz4": (_LZ4, lz4_encode),
    "zstd": (_ZSTD, zstd_encode),
}


def deflate(name: str, body: bytes) -> tuple[int, bytes]:
    """The codec's number, and what it makes of the body."""
    codec, encode = _ENCODERS[name]
    return codec, encode(body)


class Large(BadEvent):
    """A body that is too large to be held whole."""


def inflate(codec: int, body: bytes, most_bytes: int) -> bytes:
    inflated = bytearray()
    for piece in pieces(codec, body, most_bytes):
        if len(inflated) + len(piece) > most_bytes:
            raise Large("too_large", f"inflates to more than {most_bytes} bytes; send smaller batches")
        inflated += piece
    return bytes(inflated)


def pieces(codec: int, body: bytes, most_bytes: int) -> Iterator[bytes]:
    """The body, a little at a time. `most_bytes` is for snappy, whose blocks can only be inflated whole."""
    if codec > _ZSTD:
        raise BadEvent("malformed", f"cannot be decompressed (there is no codec {codec}); check the producer")
    try:
        yield from _snappy_pieces(body, most_bytes) if codec == _SNAPPY else _pieces(codec, body)
    except _COMPLAINTS as error:
        if "allocation" in str(error).lower():  # lz4 and zstd have no type for it.
            raise MemoryError(str(error)) from error
        raise BadEvent("malformed", f"cannot be decompressed ({error}); check the producer") from None


def _pieces(codec: int, body: bytes) -> Iterator[bytes]:
    source = io.BytesIO(body)
    reader: Any
    if codec == _ZSTD:
        reader = zstandard.ZstdDecompressor().stream_reader(source, read_across_frames=True)
    else:
        reader = {_GZIP: gzip.open, _LZ4: lz4.frame.open}[codec](source) if codec else source
    return iter(partial(reader.read, _PIECE_BYTES), b"")


def _snappy_pieces(body: bytes, most_bytes: int) -> Iterator[bytes]:
    """Java's producers cut snappy into blocks; librdkafka's send one."""
    for block in _xerial_blocks(body) if body.startswith(_XERIAL_MAGIC) else [body]:
        if cramjam.snappy.decompress_raw_len(block) > most_bytes:
            raise Large("too_large", f"inflates to more than {most_bytes} bytes at once; send smaller batches")
        yield from iter(partial(cramjam.snappy.decompress_raw(block).read, _PIECE_BYTES), b"")


def _xerial_blocks(body: bytes) -> Iterator[bytes]:
    source = io.BytesIO(body[_XERIAL_HEADER:])
    while size := source.read(4):
        yield source.read(int.from_bytes(size))
