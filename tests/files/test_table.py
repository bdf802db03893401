import gzip
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regretd.errors import RegretdError
from regretd.files import source
from regretd.files.options import FileOptions
from regretd.files.reading import keyed_records, read
from regretd.files.source import Source
from regretd.files.table.numerals import NOTATIONS, read_column

CLEAN = "day,Größe,b c\nmon,1234.5,0.25\ntue,,-3\nwed,2e-3,7\n"
EVENTS = [
    {"losses": {"Größe": 1234.5, "b c": 0.25}, "id": "mon"},
    {"losses": {"Größe": None, "b c": -3}, "id": "tue"},
    {"losses": {"Größe": 0.002, "b c": 7}, "id": "wed"},
]
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def records(tmp_path):
    def read_records(content, name="t.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [(key, json.loads(value)) for key, value in keyed_records([Source(str(path))], FileOptions(**options))]

    return read_records


@pytest.fixture
def events(records):
    return lambda *arguments, **options: [event for _, event in records(*arguments, **options)]


SPELLINGS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1234.5,0.25", '"1234,5","0,25"'),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1234", "1\xa0234"),
    "minus sign": CLEAN.replace(",-3", ",\N{MINUS SIGN}3"),
    "short numbers": CLEAN.replace("0.25", ".25").replace(",7", ",+7."),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ö", "o\N{COMBINING DIAERESIS}"),
    "gzip": gzip.compress(CLEAN.encode()),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "spaces": CLEAN.replace(",", " , "),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "title": "Losses of 2024,,\n,,\n" + CLEAN,
    "notes": "# Exported: 2024-05-01\n# Rows: 3\n" + CLEAN,
    "two header rows": "When,Models,\n" + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "NA": CLEAN.replace("tue,", "tue,NA"),
    "#N/A": CLEAN.replace("tue,", "tue,#N/A"),
    "NaN": CLEAN.replace("tue,", "tue,NaN"),
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_same_events(events, content):
    assert events(content, id_column="DAY") == EVENTS


@pytest.mark.parametrize("block_bytes", [5, 16, 31])
def test_events_and_lines_do_not_depend_on_the_blocks(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(source, "BLOCK_BYTES", block_bytes)
    path = tmp_path / "t.csv"
    path.write_bytes('note,é,b\r\nx,1,2\r\n"two\r\nlines",3,4\r\n\r\nz,5,6\r\n'.encode())
    parts = list(read([Source(str(path))], FileOptions(ignore_columns=("note",), encoding="utf-8")))[:-1]
    assert [line for part in parts for line in part.lines] == [2, 3, 6]
    assert [row for part in parts for row in map(list, map(np.frombuffer, part.cells))] == [[1, 2], [3, 4], [5, 6]]


COUNTED = "".join(f"{row},0.5,0.25\n" for row in range(5))
REFUSALS = {
    "bad cell": ("a,b\n1,2\n3,oops\n", r"t.csv, line 3, column 2 \('b'\): 'oops' is not a finite number"),
    "infinity": ("a,b\n1,2\n3,inf\n", "line 3, column 2"),
    "overflow": ("a,b\n1,2\n3,1e999\n", "line 3, column 2"),
    "dash": ("a,b\n1,2\n-,1\n", "line 3, column 1"),
    "two numbers in a cell": ('a,b\n1,2\n"3\n4",1\n', "line 3, column 1"),
    "control characters": ("a,b\n1,2\n3,\x1b[2J\n", r"'\\x1b\[2J'"),
    "text column": ("my note,a,b\nx,1,2\ny,3,4\n", "holds text, such as 'x'. Add --ignore-column 'my note'"),
    "date column": ("when,a,b\n2024-05-01,1,2\n", "holds text.*--ignore-column when"),
    "dotted date column": ("when;a;b\n01.05.2024;1,5;2\n", "holds text.*--ignore-column when"),
    "serial dates": ("Date,a,b\n45000,1,2\n45007,3,4\n", "counter.*--ignore-column Date"),
    "shuffled ids": ("questionId,a,b\n31,1,2\n7,3,4\n", "counter.*--ignore-column questionId"),
    "counter": ("k,a,b\n" + COUNTED, "counter.*--ignore-column k"),
    "unnamed index": (",a,b\n" + COUNTED, "column 1 has no name.*--ignore-column 1"),
    "pandas index": ("Unnamed: 0,a,b\n7,1,2\n", "--ignore-column 'Unnamed: 0'"),
    "no header": ("0.5,0.25\n0.1,0.2\n", "line 1: the header should name the experts"),
    "repeated name": ("a,a\n1,2\n", "2 columns are named 'a'"),
    "short row": ("a,b,c\n1,2,3\n1,2\n", "line 3: .*3 cells and this row has 2"),
    "long row": ("a,b\n1,2\n1,2\n1,2,5\n", "line 4: .*2 cells and this row has 3"),
    "open quote": ('a,b\n1,2\n"1,2\n3,4\n', "line 3: a quotation mark"),
    "point or thousands": ("a;b\n1.234;5\n", "line 2, column 1.*--decimal"),
    "comma or thousands": ('a,b\n"1,234",5\n', "line 2, column 1.*--decimal"),
    "mixed marks": ("a;b\n0,5;1\n0.5;1\n", "line 3, column 1.*decimal comma"),
    "header only": ("a,b\n", "no rows"),
    "empty": ("", "is empty"),
    "cut gzip": (gzip.compress(b"a,b\n1,2\n")[:-6], "cannot be read"),
}


@pytest.mark.parametrize(("content", "message"), REFUSALS.values(), ids=REFUSALS)
def test_what_would_be_misread_is_refused(events, content, message):
    with pytest.raises(RegretdError, match=message):
        events(content)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("day,a,b\nmon,1,2\ntue,3,4\nTotal,4,6\n", {"id_column": "day"}, "line 4.*summary"),
        ("a,b\n1,\n", {"meaning": "vector"}, "line 2, column 2.*no gaps"),
        ("k,a\nx,1\n,2\n", {"key_columns": ("k",)}, "line 3.*is no key"),
        ("a,b\n1,2\n", {"outcome_column": "y"}, "--outcome-column 'y' names no column. The header has 'a', 'b'"),
        ("Ab,aB,c\n1,2,3\n", {"ignore_columns": ("ab",)}, "fits several columns"),
        (b"a,\xff\n1,2\n", {"encoding": "utf-8"}, "--encoding"),
        ("a,b\n1,2\n", {"name": "t.xlsx"}, "Save it as CSV"),
    ],
)
def test_refusals_that_depend_on_flags(events, content, options, message):
    with pytest.raises(RegretdError, match=message):
        events(content, **options)


@pytest.mark.parametrize(
    ("content", "options", "first"),
    [
        ("a;b\n1.234;5\n", {"decimal": "point"}, {"losses": {"a": 1.234, "b": 5}}),
        ("a;b\n1.234;5\n", {"decimal": "comma"}, {"losses": {"a": 1234, "b": 5}}),
        ("a,b\n1.234,5\n", {}, {"losses": {"a": 1.234, "b": 5}}),
        ("0.1,0.9\n1,2\n", {"header_line": 1}, {"losses": {"0.1": 1, "0.9": 2}}),
        ("a:b\n1:2\n", {"separator": ":"}, {"losses": {"a": 1, "b": 2}}),
        ("да,нет\n1,2\n".encode("cp1251"), {"encoding": "cp1251"}, {"losses": {"да": 1, "нет": 2}}),
        (",a,b\n" + COUNTED, {"ignore_columns": ("1",)}, {"losses": {"a": 0.5, "b": 0.25}}),
        ("k,a,b\n" + COUNTED, {"expert_columns": ("k",)}, {"losses": {"k": 0, "a": 0.5, "b": 0.25}}),
        ("last_week,b\n70,1\n50,1\n60,1\n", {}, {"losses": {"last_week": 70, "b": 1}}),
        ("Row Id,a\n7,1\n", {"id_column": "row_id"}, {"losses": {"a": 1}, "id": "7"}),
        ('95%b,"q""t"\n1,2\n', {}, {"losses": {"95%b": 1, 'q"t': 2}}),
        ("a\n0.5\n", {}, {"losses": {"a": 0.5}}),
        ("a,b\n1,0.25\n", {"meaning": "rewards"}, {"losses": {"a": 0, "b": 0.75}}),
        ("a,b\n1,0.25\n", {"meaning": "vector"}, {"vector": [1, 0.25]}),
        ("a,y,b\n1,2,\n", {"outcome_column": "y"}, {"forecasts": {"a": 1, "b": None}, "outcome": 2}),
        ("a,y,b\n1,,3\n", {"outcome_column": "y"}, {"forecasts": {"a": 1, "b": 3}}),
        ("prompt,a\n{x},1\n", {"name": "export.txt", "ignore_columns": ("prompt",)}, {"losses": {"a": 1}}),
        ("a,b\n1,2\n", {"name": "export.txt"}, {"losses": {"a": 1, "b": 2}}),
    ],
)
def test_flags_say_how_to_read_a_table(events, content, options, first):
    assert events(content, **options)[0] == first


def test_a_late_cell_settles_the_decimal_mark(events, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 32)
    assert events("a;b\n" + "1;2\n" * 40 + "0,5;2\n")[-1] == {"losses": {"a": 0.5, "b": 2}}


def test_keys_come_from_the_column_then_the_flag_then_the_name(records):
    def keys(*arguments, **options):
        return [key for key, _ in records(*arguments, **options)]

    assert keys("k,a\n eu ,1\n,2\n", key_columns=("k",), key="rest") == [b"eu", b"rest"]
    assert keys("a,b\n1,2\n", key="mine") == [b"mine"]
    assert keys(gzip.compress(b"a,b\n1,2\n"), name="May.2024.CSV.gz") == [b"May.2024"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1),
    st.sampled_from(["{!r}", "{:,}", "{:+.17e}"]),
)
def test_numbers_keep_every_bit_in_both_notations(values, style):
    cells = [style.format(value) for value in values]
    swapped = [cell.translate(str.maketrans(".,", ",.")) for cell in cells]
    assert read_column(cells, NOTATIONS["point"]).tolist() == values
    assert read_column(swapped, NOTATIONS["comma"]).tolist() == values
