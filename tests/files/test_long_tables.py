import random
import sys
from pathlib import Path

import duckdb
import pytest

from regretd.files import source
from regretd.files.table import parquet, sorting
from tests.support.replaying import decisions, refusal, replay, write_events, write_table

LONG = ["--model-column", "model", "--value-column", "value"]
FLAGS = ["--key-column", "store", "--key-column", "item", "--id-column", "ds", "--outcome-column", "y"]
draw = random.Random(0).random
WIDE = [
    (store, item, f"2024-01-{day:02}", draw(), draw(), draw(), draw())
    for day in range(1, 13)
    for store in ("north", "south")
    for item in (7, 8)
]
ROWS = [(*row[:4], model, value, draw()) for row in WIDE for model, value in zip("abc", row[4:], strict=True)]
HEADER = "store,item,ds,y,model,value,seconds"


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(sorting, "BYTES_AT_ONCE", 1000)
    monkeypatch.setattr(parquet, "CELLS_AT_ONCE", 200)


def as_parquet(table, name):
    duckdb.execute(f"COPY (FROM '{table}') TO '{name}' (FORMAT parquet)").fetchall()
    return name


@pytest.mark.parametrize("picking", [[], ["--only-column", "[AC]"], ["--only-column", "a", "--only-column", "b"]])
def test_a_long_table_in_any_order_and_any_number_of_files_is_its_wide_one(picking):
    expected = decisions(write_table("wide.csv", "store,item,ds,y,a,b,c", WIDE), *FLAGS, *picking)
    assert expected[1]["key"] == "north/8"
    rows = random.Random(1).sample(ROWS, len(ROWS))
    files = write_table("1.csv", HEADER, rows[:50]), as_parquet(write_table("2.csv", HEADER, rows[50:]), "2.parquet")
    assert decisions(*files, *FLAGS, *LONG, *picking) == expected


def test_a_round_names_only_its_own_experts_and_ids_go_in_their_natural_order():
    rows = [("u", "q10", "b", 0.5), ("u", "q9", "b", None), ("v", "q9", "c", 0.5), ("u", "q9", "a", 0.25)]
    events = [
        {"key": "u", "id": "q9", "losses": {"a": 0.25, "b": None}},
        {"key": "v", "id": "q9", "losses": {"c": 0.5}},
        {"key": "u", "id": "q10", "losses": {"b": 0.5}},
    ]
    command = [write_table("t.csv", "k,q,model,value", rows), *LONG, "--key-column", "k", "--id-column", "q"]
    assert decisions(*command) == decisions(write_events("e.jsonl", events))
    assert "experts are named in 'model', and their values are in 'value'. Rounds are in" in replay(*command).stderr


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        ("1,a,1,5 1,b,1,5 1,a,2,5", [], "line 4: this row and line 2 give 'a' two values"),
        ("1,a,1,5 1,c,1, 1,b,1,6", [], "line 4: this row and line 2 give one round two outcomes"),
        ("1,a,1,5 1,,1,5", [], "line 3, column 2 ('model'): '' names no expert"),
        ("1,a,1,5", ["--only-column", "z*"], "No row fits --only-column"),
        ("1,a,1,5", ["--where", "q=2"], "No row fits --where"),
    ],
)
def test_rows_that_make_no_round_are_refused(rows, flags, message):
    Path("t.csv").write_text("\n".join(["q,model,value,y", *rows.split()]))
    assert message in refusal("t.csv", *LONG, "--id-column", "q", "--outcome-column", "y", *flags)


def test_where_leaves_rows_unread():
    rows = [("quantile", "0.500", 1), ("pmf", "high", "?"), ("quantile", 0.9, 2), ("Quantile", 0.1, 3)] * 200
    command = [write_table("t.csv", "type,quantile,a", rows), "--where", "type=quantile"]
    assert "Add --where quantile=0.5." in refusal(*command)
    last = decisions(*command, "--where", "quantile=0.5", "--where", "quantile=.1")[-1]
    assert (last["round"], last["total_loss"]) == (401, 800)


def test_dates_are_not_left_out_of_the_order_unasked():
    write_table("t.csv", "run,date,model,value", [("x", "2024-02-01", "a", 1), ("y", "2024-01-01", "a", 1)])
    command = ["t.csv", *LONG, "--id-column", "run"]
    assert "Add --made-column date" in refusal(*command)
    assert decisions(*command, "--made-column", "date")[0]["id"] == "y"
    assert decisions(*command, "--ignore-column", "date")[0]["id"] == "x"


def test_months_without_years_are_not_sorted_as_text():
    command = ["t.csv", *LONG, "--id-column", "month"]
    write_table("t.csv", "month,model,value", [("Jan", "a", 1), ("Feb", "a", 1)])
    assert "whose order cannot be told" in refusal(*command)
    write_table("t.csv", "month,model,value", [("m10", "a", 1), ("m9", "a", 1)])
    assert decisions(*command)[0]["id"] == "m9"


def test_a_file_for_each_model_is_one_table():
    files = [write_table(f"{model}.csv", "q,model,value", [(1, model, 0.5), (2, model, 0.5)]) for model in "ab"]
    assert [(each["key"], len(each["distribution"])) for each in decisions(*files, *LONG, "--id-column", "q")] == [
        ("a", 2)
    ] * 2


@pytest.mark.parametrize("other", ["ETS", "ets.", "\N{FULLWIDTH LATIN SMALL LETTER E}ts"])
def test_two_spellings_of_one_expert_are_refused(other):
    command = [write_table("t.csv", "q,model,value", [(1, "ets", 0.5), (2, other, 0.5)]), *LONG, "--id-column", "q"]
    assert f"line 3, column 2 ('model'): '{other}' is nearly 'ets'" in refusal(*command)
    assert len(decisions(*command, "--expert-column", "model")[-1]["distribution"]) == 2
    wide = [write_table(f"{at}.csv", header, [(0.5, 0.5)]) for at, header in enumerate(["ets,b", f"{other},b"])]
    assert f"1.csv, line 1: '{other}' is nearly 'ets'" in refusal(*wide, "--key", "k")
    assert decisions(write_table("both.csv", f"ets,{other}", [(0.5, 0.5)]))


def test_joined_keys_that_would_merge_are_refused():
    write_table("t.csv", "p,q,a", [("x/y", "z", 0.5), ("x", "y/z", 0.5)])
    assert "line 3, column 1 ('p'): 'x' makes the key 'x/y/z'" in refusal(
        "t.csv", "--key-column", "p", "--key-column", "q"
    )


def test_parquet_keeps_its_types_and_its_name_is_no_pattern():
    rows = [("2024-01-01 10:00:00+02", True, 1.234), ("2024-01-01 09:00:00+00", False, None)]
    write_table("t.csv", "when,a,b", rows)
    as_parquet(write_table("other.csv", "z", [(1,)]), "t1")
    flags = ["--key", "k", "--ignore-column", "when"]
    assert decisions(as_parquet("t.csv", "t[1]"), *flags) == decisions("t.csv", *flags)
    assert "from a pipe" in refusal("-", input=Path("t1").read_bytes())
    Path("cut.parquet").write_bytes(Path("t1").read_bytes()[:-9])
    assert "cut.parquet: cannot be read as Parquet" in refusal("cut.parquet")


def test_without_its_extra_sorting_says_how_to_install_it(monkeypatch):
    for module in ("sorting", "database"):
        monkeypatch.delitem(sys.modules, f"regretd.files.table.{module}")
    monkeypatch.setitem(sys.modules, "duckdb", None)
    assert "pip install '.[tables]'" in refusal(write_table("t.csv", HEADER, ROWS), *FLAGS, *LONG)
