import json
import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from regretd import Learner
from regretd.files import source, timing
from regretd.files.options import FileOptions
from regretd.files.reading import keyed_records
from regretd.files.report.story import LEADER, LEARNER, MEDIAN, OWN, UNIFORM
from regretd.files.source import Source
from regretd.files.table import sorting
from tests.support.replaying import decisions, refusal, rejections, replay, studied, write_events, write_table

TIMED = ["--key-column", "k", "--made-column", "made", "--known-column", "known"]
HEADER = "k,id,made,known,a,b,c,y"


def history(seed, count=60, keys="uv"):
    """Rows in the order that they were made. Many share a time, and outcomes overtake each other."""
    draw = random.Random(seed)
    times = sorted(draw.randrange(count // 3) for _ in range(count))
    return [
        [draw.choice(keys), f"r{row}", made, made + draw.randint(1, 6), *(draw.uniform(0, 9) for _ in range(4))]
        for row, made in enumerate(times)
    ]


def in_real_order(rows):
    happenings = []
    for order, (key, id, made, known, a, b, c, y) in enumerate(rows):
        happenings.append(((made, 1, order), {"key": key, "id": id, "forecasts": {"a": a, "b": b, "c": c}}))
        happenings.append(((known, 0, order), {"key": key, "id": id, "outcome": y}))
    return [event for _, event in sorted(happenings, key=lambda happening: happening[0])]


@pytest.fixture(params=["whole", "in pieces"])
def pieces(request, monkeypatch):
    if request.param == "in pieces":
        monkeypatch.setattr(source, "BLOCK_BYTES", 400)
        monkeypatch.setattr(sorting, "BYTES_AT_ONCE", 1000)
        monkeypatch.setattr(timing, "_FEW_WAITING", 4)


@pytest.mark.parametrize("seed", range(3))
def test_a_timed_table_gives_the_decisions_of_its_events_in_real_order(seed, pieces):
    rows = history(seed)
    expected = decisions(write_events("e.jsonl", in_real_order(rows)))
    newest_first = sorted(rows, key=lambda row: -row[2])
    flags = [*TIMED, "--id-column", "id", "--outcome-column", "y"]
    assert decisions(write_table("t.csv", HEADER, newest_first), *flags) == expected


@pytest.mark.parametrize("meaning", [{"outcome_column": "y"}, {}], ids=["forecasts", "losses"])
def test_what_is_sent_gives_what_is_replayed(meaning):
    write_table("t.csv", HEADER.replace("y", "y" if meaning else "d"), history(0))
    options = FileOptions(key_columns=("k",), id_column="id", made_column="made", known_column="known", **meaning)
    sent = [json.loads(event) | {"key": key.decode()} for key, event in keyed_records([Source("t.csv")], options)]
    flags = [*TIMED, "--id-column", "id", *["--outcome-column", "y"] * bool(meaning)]
    assert decisions(write_events("e.jsonl", sent)) == decisions("t.csv", *flags)


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from([["--outcome-column", "y"], [], ["--bandit"]]), st.booleans())
def test_an_outcome_changes_nothing_that_was_made_before_it_was_known(seed, meaning, by_delay):
    rows, changed = history(seed, 40, "u"), random.Random(seed).randrange(40)
    if by_delay:
        rows = [[key, id, row, row + 4, *rest] for row, (key, id, _, _, *rest) in enumerate(rows)]
    flags = [*TIMED[:4], *(["--delay", 3] if by_delay else TIMED[4:]), "--id-column", "id", *meaning]
    flags += ["--only-column", "[abc]"]
    learnt = sorted(range(40), key=lambda row: rows[row][3])
    earlier = [at for at, row in enumerate(learnt) if row != changed and rows[row][2] < rows[changed][3]]

    def made():
        """The requests before that time; and each contender's losses in their rounds, under each half-life."""
        command = [write_table("t.csv", HEADER, rows), *flags]
        requests = [each for each in decisions(*command) if each["event"] in ("ask", "forecasts")]
        study = studied(*command)
        [[story]] = study.stories.by_subject().values()
        trials = [trace.sums[:, -1] for trial in study.trials.values() for trace in trial.traces.values()]
        losses = np.column_stack([story.trace.sums[:, OWN, [LEARNER, UNIFORM, LEADER, MEDIAN]], *trials])
        return requests[: sum(row[2] < rows[changed][3] for row in rows)], losses

    requests, losses = made()
    rows[changed][-1:] = [-50]
    if "--outcome-column" not in meaning:
        rows[changed][4:7] = [-50, 50, 20]
    requests_then, losses_then = made()
    assert requests_then == requests
    assert losses_then[earlier] == approx(losses[earlier])
    assert losses_then != approx(losses)


@pytest.mark.parametrize("delay", [0, 1, 7, 1000])
def test_a_delay_counts_each_keys_rows_as_python_does(delay, pieces):
    rows = history(1)
    command = [write_table("t.csv", HEADER, rows), "--key-column", "k", "--only-column", "[abc]", "--delay", delay]
    blends, routes = decisions(*command, "--outcome-column", "y"), decisions(*command, "--bandit")
    for key in "uv":
        table = np.array([row[4:] for row in rows if row[0] == key])
        experts = dict(zip("abc", table.T, strict=False))
        blended = Learner(key).play_forecasts(experts, table[:, 3], delay=delay).forecast.tolist()
        assert [each["forecast"] for each in blends if each["key"] == key and "forecast" in each] == blended
        routed = Learner(key).play_routing(experts, delay=delay).probability.tolist()
        assert [each["probability"] for each in routes if each["key"] == key and "choice" in each] == routed


def test_rows_that_wait_together_get_ids_of_their_own(pieces):
    rows = [(f"2024-01-{day + ahead:02}", day, 2 * day, 3 * day) for day in range(1, 25) for ahead in (1, 2)]
    command = [
        write_table("t.csv", "ds,a,b,y", rows),
        "--outcome-column",
        "y",
        "--only-column",
        "a",
        "--only-column",
        "b",
    ]
    answers = decisions(*command, "--id-column", "ds", "--delay", 2)
    assert [each["id"] for each in answers[:4]] == ["2024-01-02", "2024-01-03", "2024-01-03 (line 4)", "2024-01-02"]
    assert answers[-1]["total_loss"] == decisions(*command, "--delay", 2)[-1]["total_loss"]


def test_a_forecast_with_no_outcome_yet_waits_under_its_id_for_the_daemon():
    write_table("t.csv", "k,id,made,known,a,y", [("k", "mon", 1, 2, 5, 6), ("k", "tue", 2, None, 5, None)])
    decisions("t.csv", *TIMED, "--id-column", "id", "--outcome-column", "y", "--export", "out.jsonl")
    assert Learner.restore(Path("out.jsonl").read_text()).outcome(7, id="tue").total_loss == 5


def test_a_bad_row_is_rejected_once_and_the_rest_go_on(pieces):
    rows = history(2)
    rows[3][4:7], rows[30][7] = [None] * 3, 1e99
    result = replay(write_table("t.csv", HEADER, rows), *TIMED, "--id-column", "id", "--outcome-column", "y")
    assert [(each["line"], each["reason"]) for each in rejections(result)] == [(5, "wrong_shape"), (32, "out_of_range")]
    assert (result.exit_code, len(result.stdout.splitlines())) == (1, 2 * 58)


@pytest.mark.parametrize("flags", [["--delay", 5], TIMED[2:]])
def test_more_rows_may_not_wait_than_the_learner_remembers(flags):
    write_table("t.csv", "made,known,a", [(row, row + 6, 0.5) for row in range(9)])
    assert "line 7: more than 5 rounds of 't' wait" in refusal(
        "t.csv", *flags, "--only-column", "a", "--max-pending", 5
    )
    assert len(decisions("t.csv", *flags, "--only-column", "a", "--max-pending", 6)) == 18


@pytest.mark.parametrize(
    "times",
    [
        ("2024-01-31", "2024-02-01", "2024-10-02"),
        ("2024-01-01T09:30:00Z", "2024-01-01 05:00-05:00", "2024-01-01T12:00:00.5+01:00"),
        ("31.01.2024", "01.02.2024", "02.10.2024"),
        ("31/01/2024 09:00", "1/2/2024 9:00", "1/2/2024 10:00"),
        ("1/31/24 11:00 AM", "2/1/24 11:00 AM", "2/1/24 1:00 PM"),
        ("31-Jan-2024", "1 February 2024", "Oct 2, 2024"),
        ("2023-12", "2024-01", "2024-10"),
        ("2024/1/31", "2024/2/1", "2024/10/2"),
        ("Dec-22", "Jan-23", "Feb-23"),
        ("2022 Dec", "2023 Jan", "2023 Apr"),
        ("Q4 2022", "2023Q1", "Q2 2023"),
        ("2022-W52", "2023 W9", "2023-W10"),
        (9, 10, 100.5),
    ],
    ids=str,
)
def test_times_are_read_as_people_write_them(times):
    def table(order):
        Path("t.csv").write_text("date;a;b\n" + "".join(f"{times[at]};0.5;0.25\n" for at in order))
        return ["t.csv", "--id-column", "date"]

    assert len(decisions(*table([0, 1, 2]))) == 3
    assert "descend" in refusal(*table([2, 1, 0]))
    assert "repeats" in refusal(*table([0, 1, 1, 2]))
    answers = decisions(*table([1, 2, 0]), "--made-column", "date", "--delay", 0)
    assert [each["id"] for each in answers] == [*map(str, times)]


@pytest.mark.parametrize(("delay", "is_sound"), [(0, False), (1, True)])
def test_a_delay_must_cover_the_overlap_of_the_dates(delay, is_sound, pieces):
    rows = [(f"2024-01-{day + ahead:02}", 0.5) for day in range(1, 28) for ahead in range(3)]
    command = [write_table("t.csv", "date,a", rows), "--ignore-column", "date", "--delay", delay]
    assert len(decisions(*command)) == 162 if is_sound else "line 5" in refusal(*command)


def test_a_table_that_is_sorted_by_horizon_cannot_pass_with_a_delay():
    rows = [
        (np.datetime64("2024-01-01") + np.timedelta64(day, "D"), ahead, 0.5) for ahead in (1, 2) for day in range(300)
    ]
    command = [write_table("t.csv", "date,horizon,a", rows), "--id-column", "date"]
    assert "--delay 3" in refusal(*command)
    assert "line 302" in refusal(*command, "--delay", 3, "--ignore-column", "horizon")


def test_dates_that_may_be_read_two_ways_are_not_sorted_by_a_guess():
    command = [write_table("t.csv", "date,a", [("02/03/2024", 0.5), ("03/02/2024", 0.5)]), "--id-column", "date"]
    assert len(decisions(*command)) == 2
    assert "descend" in refusal(*command, "--date-order", "day-first")
    command += ["--made-column", "date", "--delay", 0]
    assert "--date-order" in refusal(*command)
    assert decisions(*command, "--date-order", "day-first")[0]["id"] == "03/02/2024"
    assert decisions(*command, "--date-order", "month-first")[0]["id"] == "02/03/2024"


def test_each_keys_dates_are_followed_from_block_to_block_and_file_to_file(pieces):
    for month in (1, 2):
        rows = [(key, f"2024-0{month}-{day:02}", 0.5) for key in "uv" for day in range(1, 29)]
        write_table(f"{month}.csv", "k,date,a", rows)
    flags = ["--key-column", "k", "--ignore-column", "date"]
    assert len(decisions("1.csv", "2.csv", *flags)) == 112
    assert "1.csv, line 2, column 2 ('date'): '2024-01-01' is earlier" in refusal("2.csv", "1.csv", *flags)
    assert "line 30" in refusal("1.csv", "--only-column", "a")


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        ([("2024-01-02", "2024-01-01")], TIMED[2:], "line 2, column 2.*before the row was made"),
        ([("20240101", "2024-01-02")], TIMED[2:], "not written as --made-column is"),
        ([("2024-01-01", "2024-01-02"), ("2024-01-02", "")], TIMED[2:], "line 3, column 2.*not a date"),
        ([("2024-01-01", "2024-01-09")] * 2 + [("soon", "2024-01-09")], TIMED[2:], "line 4, column 1.*not a date"),
        ([("2024-01-01", "2024-01-03"), ("2024-01-02", "2024-01-04")], TIMED[2:4], "line 2.*--known-column known"),
    ],
)
def test_times_that_cannot_be_right_are_refused(rows, flags, message):
    write_table("t.csv", "made,known,a", [(*row, 0.5) for row in rows])
    with pytest.raises(source.BadFile, match=message):
        replay("t.csv", *flags, "--only-column", "a")
