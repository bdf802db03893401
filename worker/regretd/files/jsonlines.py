"""JSON Lines. The lines are only split here: parsing them is the engine's job."""

import json
from collections.abc import Iterator, Sequence

from regretd.files.batch import Batch
from regretd.files.source import Source, peek


def read_lines(source: Source, chunks: Iterator[bytes]) -> Iterator[Batch]:
    head, chunks = peek(chunks)
    # UTF-8 passes unchecked, so that a bad byte costs one event and not the file.
    if (encoding := json.detect_encoding(head)) != "utf-8":
        chunks = source.as_utf8(chunks, encoding)
    first = 1
    for block in source.whole_lines(chunks):
        values = block.splitlines()
        lines: Sequence[int] = range(first, first + len(values))
        first += len(values)
        if not all(values) or any(map(bytes.isspace, values)):
            lines = [line for line, value in zip(lines, values, strict=True) if value.strip()]
            values = [value for value in values if value.strip()]
        if values:
            yield Batch(source.name, lines, [None] * len(values), values)
