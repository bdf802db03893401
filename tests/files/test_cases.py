"""Files in the shapes that people have. Each is read rightly, or refused with the flags that do read it."""

import shutil
from pathlib import Path

import pytest
from pytest import approx

from tests.support.data import shared_table
from tests.support.replaying import advised_flags, decisions, figures, refusal, replay, write_table

DAY_AHEAD = ["day_ahead.csv", "--id-column", "ds", "--outcome-column", "y", "--rule", "mlpol"]


@pytest.fixture(autouse=True)
def cases(tmp_path):
    shutil.copytree(Path(__file__).with_name("cases"), tmp_path, dirs_exist_ok=True)


def advised(*arguments):
    """The command, with what its refusal advises."""
    return [*arguments, *advised_flags(*arguments)]


def test_a_days_rows_were_forecast_at_once():
    command = advised(*DAY_AHEAD, "--ignore-column", "cutoff")
    assert command[-4:] == ["--made-column", "cutoff", "--known-column", "ds"]
    # By their times, a day's outcomes are not all known at the next cutoff. By the cutoff alone, they are.
    for report, lead in [(figures(*command), -0.2227), (figures(*DAY_AHEAD, "--made-column", "cutoff"), -0.1798)]:
        gap, tried = report["rivals"]["uniform"]["gap"], report["advice"]["tried"]
        assert gap == {"verdict": "worse", "lead": approx(lead, abs=1e-4), "within_noise": False}
        assert max(tried, key=lambda trial: trial["figure"])["half_life"] == 30
        assert not any(trial["is_advised"] for trial in tried)


def test_without_its_cutoff_the_report_says_what_it_assumed():
    rows = [line.split(",") for line in Path("day_ahead.csv").read_text().splitlines()[1:]]
    write_table("day_ahead.csv", "ds,a,b,y", [(ds, *rest) for ds, _, *rest in rows])
    report = figures(*DAY_AHEAD)
    assert "41% better than a uniform mix" in report["verdict"]
    assert "assumes that each outcome was known before" in report["timing"]
    assert "24 rows later, the RMSE is 6.005: 20% worse than a uniform mix" in report["timing"]
    assert report["later"]["figure"] == approx(figures(*DAY_AHEAD, "--delay", 24)["learner"]["rmse"])
    assert report["advice"]["verdict"].startswith("That depends on the timing")
    assert figures(*DAY_AHEAD, "--delay", 0)["advice"]["verdict"].startswith("Use --half-life 30.")


def test_dates_that_descend():
    command = ["newest_first.csv", "--id-column", "date", "--half-life", 30]
    assert "the dates descend" in refusal(*command)
    assert "the dates descend" in refusal(*command, "--delay", 3)
    last = decisions(*advised(*command))[-1]
    assert (last["id"], last["distribution"]["new"]) == ("2024-06-28", approx(1))


@pytest.mark.parametrize("flags", [["--as", "rewards", "--bandit", "--ignore-column", "item_id"], []])
def test_a_log_of_choices(flags):
    assert "a log of choices" in refusal("bandit_log.csv", *flags)
    report = figures(*advised("bandit_log.csv", *flags))
    assert {name: each["mean_loss"] for name, each in report["experts"].items()} == {"1": 0, "2": 1, "4": 1}
    assert report["logged"]["mean_loss"] == 0.5
    assert "The log cannot tell" in report["verdict"]


@pytest.mark.parametrize("flags", [["--as", "rewards", "--key-column", "dataset", "--ignore-column", "model"], []])
def test_a_long_table(flags):
    assert "a long table" in refusal("long_scores.csv", *flags)
    best = figures(*advised("long_scores.csv", *flags))["rivals"]["best"]
    assert (best["expert"], best["figures"]["mean_reward"]) == ("cnn", approx(0.85))


@pytest.mark.parametrize("flags", [[], ["--delay", 2], ["--ignore-column", "horizon"]])
def test_a_horizon_is_no_forecast(flags):
    command = ["horizon_column.csv", "--outcome-column", "y", *flags]
    assert "('horizon')" in refusal(*command)
    first, second = decisions(*advised(*command))[:2]
    assert (first["distribution"], second["round"]) == ({"arima": 0.5, "ets": 0.5}, 1)


def test_the_bounds_of_intervals_are_no_experts():
    command = ["intervals.csv", "--outcome-column", "y"]
    assert "bounds of intervals" in refusal(*command, "--only-column", "m*")
    for flags in (advised_flags(*command), ["--only-column", "m?"], ["--ignore-column", "*-90"]):
        result = replay(*command, *flags)
        assert result.stderr == "intervals.csv: the experts are 'm1', 'm2'.\n"
        assert '"forecast":11.0' in result.stdout


def test_true_and_false():
    write_table("numbers.csv", "small,large", [(1, 1), (0, 1), (0, 0)])
    assert decisions("true_false.csv", "--as", "rewards") == decisions(
        "numbers.csv", "--as", "rewards", "--key", "true_false"
    )


def test_vectors_are_matched_by_name():
    flags = ["--key", "k", "--as", "vector", "--top", 1]
    [leader] = decisions("vector_jan.csv", "vector_feb.csv", *flags)[-1]["top"]
    assert (leader["expert"], leader["variance"]) == ([1, 0], 1)
    write_table("mar.csv", "height,age", [(1, 2)])
    assert "mar.csv, line 2: the vector has 'height', 'age'" in refusal("vector_jan.csv", "mar.csv", *flags)


def test_row_names_as_r_writes_them():
    answers = decisions("r_write_table.tsv", "--outcome-column", "y")
    assert [(each["forecast"], [*each["distribution"]]) for each in answers] == [(11, ["a", "b"]), (12, ["a", "b"])]


def test_json_that_is_not_in_lines():
    assert "is a JSON array" in refusal("array.json")
    Path("one.json").write_text('{\n  "key": "k",\n  "losses": [1, 0]\n}\n')
    assert "spread over lines" in refusal("one.json")


def test_whole_floats_are_integers():
    [decision] = decisions("whole_floats.jsonl")
    assert [leader["expert"] for leader in decision["top"]] == [0]


@pytest.mark.parametrize(
    ("header", "row", "flags"),
    [
        (
            "unique_id,ds,cutoff,y,A,B",
            "u,2024-01-0{n},2024-01-01,1.5,1.25,2.5",
            "made cutoff known ds outcome y key unique_id",
        ),
        (
            "Forecast Date,Target End Date,a,b",
            "1/13/2024,1/2{n}/2024,0.5,0.25",
            "made Forecast-Date known Target-End-Date",
        ),
        ("date,variable,value", "2024-01-0{n},m,0.5", "model variable value value id date"),
        ("q_id,model,answer,n_obs,mae", "{half},{name},{name},7,0.5", "model model value mae id q_id"),
        (
            "run,cutoff,start,end,a",
            "2024-01-01,2024-01-01,2024-01-0{n},2024-02-0{n},0.5",
            "made cutoff known end ignore run ignore start",
        ),
        ("year,month,target,a", "2024,{n},1.5,0.5", "outcome target ignore year ignore month"),
        ("when,who,rmse", "2024-01-0{half},{name},0.5", "model who value rmse id when"),
        ("arm,latency,pscore", "{name},0.5,0.5", "choice arm probability pscore value latency"),
        ("yhat,yhat_lower,yhat_upper,b,actual", "1.5,0.5,2.5,1.25,1.75", "outcome actual only yhat only b"),
    ],
)
def test_advice_leads_to_a_reading(header, row, flags):
    Path("t.csv").write_text(
        "\n".join([header, *(row.format(n=n, half=n // 2, name="pq"[n % 2]) for n in range(2, 6))])
    )
    roles, names = flags.split()[::2], flags.split()[1::2]
    expected = [
        word for role, name in zip(roles, names, strict=True) for word in (f"--{role}-column", name.replace("-", " "))
    ]
    assert advised_flags("t.csv") == expected
    assert decisions("t.csv", *expected)


def test_a_hubs_forecasts_are_not_taken_for_losses():
    rows = [
        (model, "2024-01-06", f"2024-01-{day}", level, value, 100)
        for model, value in [("good", 100), ("zero", 0)]
        for day in (13, 20)
        for level in (0.1, 0.5)
    ]
    header = "model_id,reference_date,target_end_date,output_type_id,value"
    assert figures(*advised(write_table("t.csv", f"{header},oracle_value", rows)))["rivals"]["best"]["expert"] == "good"
    write_table("t.csv", header, [row[:-1] for row in rows])
    assert "--outcome-column COLUMN" in refusal("t.csv")
    assert "need a column of outcomes" in refusal("t.csv", "--model-column", "model_id", "--value-column", "value")


def test_a_value_is_not_picked_by_its_position():
    write_table("t.csv", "q_id,model,this,that", [(1, "m", 0.5, 7.5)])
    assert "--value-column COLUMN" in refusal("t.csv")


def test_an_a_b_test_is_no_long_table():
    write_table("t.csv", "user_id,group,converted", [(user, "ab"[user % 2], user % 2) for user in range(20)])
    assert "it is a log" in refusal(*advised("t.csv"))


@pytest.mark.parametrize("header", ["o3-low,o3-high", "lead,zinc", "x,y", "model,baseline", "p,q", "origin,b"])
def test_experts_may_have_names_like_those_signs(header):
    write_table("t.csv", header, [(0.25, 0.5), (0.75, 0.125)])
    assert [*decisions("t.csv")[-1]["distribution"]] == header.split(",")


@pytest.mark.parametrize(("name", "timed", "ahead"), [("de", 5.864872, 5.6007), ("pjm", 4.788992, 4.5218)])
def test_power_prices(name, timed, ahead):
    command = [shared_table(f"prices_{name}.csv.gz"), "--rule", "mlpol"]
    assert figures(*advised(*command))["learner"]["rmse"] == approx(timed, rel=1e-6)
    flags = ["--outcome-column", "y", "--id-column", "ds", "--ignore-column", "cutoff", "--delay", 0]
    assert figures(*command, *flags)["learner"]["rmse"] == approx(ahead, abs=5e-5)


def test_flu_admissions():
    report = figures(*advised(shared_table("flu.csv.gz"), "--rule", "mlpol"))
    assert (report["keys"], report["rounds"], report["learner"]["rmse"]) == (26, 3224, approx(187.180682, rel=1e-6))
