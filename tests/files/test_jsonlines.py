import gzip

import pytest

from regretd.files import source
from regretd.files.options import FileOptions
from regretd.files.reading import keyed_records, read
from regretd.files.source import BadFile, Source

TEXT = '{"key":"é","ask":true}\n\n  \n{"losses":[1,0]}\nnot json\n'


def sources_of(tmp_path, content, name="events.jsonl"):
    (tmp_path / name).write_bytes(content)
    return [Source(str(tmp_path / name))]


@pytest.mark.parametrize("block_bytes", [7, 1000])
@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.rstrip().encode(),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        gzip.compress(TEXT.encode()),
    ],
)
def test_lines_keep_their_text_and_numbers(tmp_path, monkeypatch, content, block_bytes):
    monkeypatch.setattr(source, "BLOCK_BYTES", block_bytes)
    batches = read(sources_of(tmp_path, content), FileOptions())
    found = [pair for batch in batches for pair in zip(batch.lines, batch.values, strict=True)]
    assert found == [(1, '{"key":"é","ask":true}'.encode()), (4, b'{"losses":[1,0]}'), (5, b"not json")]


@pytest.mark.parametrize("default", [None, "rest"])
def test_the_default_key_goes_only_to_events_that_name_none(tmp_path, default):
    content = TEXT.encode() + b'[1]\n{"key":5}\n\xff\n'
    keys = [key for key, _ in keyed_records(sources_of(tmp_path, content, "no-suffix"), FileOptions(key=default))]
    assert keys == ["é".encode(), *[default and default.encode()] * 5]


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "LONGEST_LINE_BYTES", 100)
    with pytest.raises(BadFile, match="one event on each line"):
        list(read(sources_of(tmp_path, b"[" + b"0," * 100), FileOptions()))
