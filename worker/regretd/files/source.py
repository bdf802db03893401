"""A file or standard input, as blocks of whole lines."""

import codecs
import gzip
import io
import os
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from regretd.errors import RegretdError

STANDARD_INPUT = "-"
BLOCK_BYTES = 1 << 19
LONGEST_LINE_BYTES = 1 << 26
GZIP_MAGIC, PARQUET_MAGIC = b"\x1f\x8b", b"PAR1\x15"


class BadFile(RegretdError):
    """A file cannot be read, or not without guessing."""


def fault_at(message: str, file: str, line: int | None = None, column: str | None = None) -> BadFile:
    place = file + (f", line {line}" if line else "") + (f", column {column}" if column else "")
    return BadFile(f"{place}: {message}")


class Source:
    """Reads its file once. `on_read` is told of the bytes that each block took on disk."""

    def __init__(self, path: str, on_read: Callable[[int], None] = lambda _: None) -> None:
        self.path = path
        self.name = "stdin" if path == STANDARD_INPUT else os.fsencode(path).decode(errors="replace")
        unzipped = Path(self.name)
        if unzipped.suffix.lower() == ".gz":
            unzipped = unzipped.with_suffix("")
        self.stem = unzipped.stem
        self.suffix = unzipped.suffix.lower()
        self._on_read = on_read

    @property
    def is_regular(self) -> bool:
        """Whether the file can be read a second time."""
        return self.path != STANDARD_INPUT and Path(self.path).is_file()

    def error(self, message: str, line: int | None = None, column: str | None = None) -> BadFile:
        return fault_at(message, self.name, line, column)

    def chunks(self) -> Iterator[bytes]:
        """Yield the bytes, unzipped. From a pipe, each chunk is whatever was waiting."""
        try:
            with ExitStack() as stack:
                file = (
                    sys.stdin.buffer if self.path == STANDARD_INPUT else stack.enter_context(Path(self.path).open("rb"))
                )
                raw = file if isinstance(file, io.BufferedReader) else io.BufferedReader(file)  # type: ignore[type-var]
                stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(GZIP_MAGIC) else raw
                read = stream.read if self.is_regular else stream.read1
                position = 0
                while chunk := read(BLOCK_BYTES):
                    yield chunk
                    reached = raw.tell() if self.is_regular else position + len(chunk)
                    self._on_read(reached - position)
                    position = reached
        except (OSError, EOFError, zlib.error) as error:
            raise self.error(f"cannot be read: {getattr(error, 'strerror', None) or error}") from error

    def as_utf8(self, chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
        try:
            yield from codecs.iterencode(codecs.iterdecode(chunks, encoding), "utf-8")
        except UnicodeError as error:
            raise self.error(
                f"is not {encoding} text throughout. Save it as UTF-8, or for a table give --encoding (cp1252, say)."
            ) from error

    def whole_lines(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Cut the chunks again so that each ends with a line."""
        rest = b""
        for chunk in chunks:
            block = rest + chunk
            # A final \r may be the first half of \r\n.
            end = max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1
            rest = block[end:]
            if len(rest) > LONGEST_LINE_BYTES:
                raise self.error(f"has a line of more than {LONGEST_LINE_BYTES >> 20} MiB. Put one event on each line.")
            if end:
                yield block[:end]
        if rest:
            yield rest


class Opened(NamedTuple):
    source: Source
    head: bytes  # The first of its chunks
    chunks: Iterator[bytes]


def peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Return the first chunk, and all of them."""
    head = next(chunks, b"")
    return head, chain([head], chunks)
