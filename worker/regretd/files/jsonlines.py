"""JSON Lines. The lines are only split here: parsing them is the engine's job."""

import json
import re
from collections.abc import Iterator, Sequence

from regretd.files.batch import Batch
from regretd.files.source import Source, peek

ARRAY, SPREAD_OBJECT = re.compile(rb"\s*\[\s*\{"), re.compile(rb'\s*\{[ \t]*[\r\n]\s*"')


def read_lines(source: Source, chunks: Iterator[bytes]) -> Iterator[Batch]:
    head, chunks = peek(chunks)
    # UTF-8 passes unchecked, so that a bad byte costs one event and not the file.
    if (encoding := json.detect_encoding(head)) != "utf-8":
        head, chunks = peek(source.as_utf8(chunks, encoding))
    if ARRAY.match(head):
        raise source.error("is a JSON array. Put one event on each line, as `jq -c '.[]' FILE` does.")
    if SPREAD_OBJECT.match(head):
        raise source.error("has an event that is spread over lines. Put each on one, as `jq -c . FILE` does.")
    first = 1
    for block in source.whole_lines(chunks):
        values = block.splitlines()
        lines: Sequence[int] = range(first, first + len(values))
        first += len(values)
        if not all(values) or any(map(bytes.isspace, values)):
            lines = [line for line, value in zip(lines, values, strict=True) if value.strip()]
            values = [value for value in values if value.strip()]
        if values:
            yield Batch(source.name, lines, values)
