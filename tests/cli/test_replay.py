import csv
import gzip
import json
import math
import os
import pty
import subprocess
import sys
from contextlib import suppress
from statistics import mean

import pytest

from regretd import Learner
from regretd.cli.main import main
from tests.support.data import shared_table
from tests.support.replaying import decisions, rejections, replay

COMMAND = [sys.executable, "-m", "regretd", "replay"]
MMLU = ["--as", "rewards", "--id-column", "question_id"]
EVENT = b'{"key":"k","losses":[1,0]}\n'


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def column(path, name):
    with path.open() as file:
        return [float(row[name]) for row in csv.DictReader(file)]


def test_a_table_gives_what_its_events_give(tmp_path):
    (tmp_path / "eu.csv").write_text("a,b\n1,0\n,0.5\n0.25,1\n")
    events = '{"losses":{"a":1,"b":0}}\n{"losses":{"b":0.5}}\n{"losses":{"a":0.25,"b":1}}\n'
    (tmp_path / "events.jsonl.gz").write_bytes(gzip.compress(events.encode()))
    from_table = decisions("eu.csv", "--epsilon", 0.5)
    assert from_table[0]["distribution"] == pytest.approx({"a": 1 / 3, "b": 2 / 3})
    assert from_table == decisions("events.jsonl.gz", "--key", "eu", "--epsilon", 0.5)
    assert from_table == decisions("-", "--key", "eu", "--epsilon", 0.5, input=(tmp_path / "eu.csv").read_text())


def test_the_key_flag_leaves_named_events_alone():
    answers = decisions("-", "--key", "rest", input=EVENT + b'{"losses":[1,0]}\n')
    assert [answer["key"] for answer in answers] == ["k", "rest"]


def test_rejections_say_where_and_stop_nothing(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(EVENT + b'\n{"key":"k","losses":[1]}\n' + EVENT)
    (tmp_path / "b.csv").write_text("Title\na,b\n0.5,7\n")
    result = replay("a.jsonl", "b.csv", "--epsilon", 0.5)
    assert [(one["file"], one["line"], one["reason"]) for one in rejections(result)] == [
        ("a.jsonl", 3, "wrong_shape"),
        ("b.csv", 3, "out_of_range"),
    ]
    assert (result.exit_code, len(result.stdout.splitlines())) == (1, 2)


def test_an_export_carries_on_where_the_history_ended(tmp_path):
    (tmp_path / "old.csv").write_text("a,b\n1,0\n0.5,0.75\n")
    (tmp_path / "new.csv").write_text("a,b\n0,1\n0.25,1\n")
    whole = decisions("old.csv", "new.csv", "--key", "k")
    decisions("old.csv", "--key", "k", "--export", "learners.jsonl")
    assert decisions("learners.jsonl", "new.csv", "--key", "k")[1:] == whole[2:]


def test_a_backtest_reveals_the_drawn_cell_alone_and_keeps_keys_apart(tmp_path):
    rows = [("xxy"[row % 3], "" if row % 4 == 0 else row % 5, row % 7) for row in range(60)]
    for name, kept in [("both.csv", "xy"), ("y.csv", "y")]:
        (tmp_path / name).write_text("k,a,b\n" + "".join(f"{k},{a},{b}\n" for k, a, b in rows if k in kept))
    answers = decisions("both.csv", "--key-column", "k", "--bandit")
    totals = {"x": 0, "y": 0}
    for (key, a, b), ask, loss in zip(rows, answers[::2], answers[1::2], strict=True):
        totals[key] += {"a": a, "b": b}[ask["choice"]]
        assert (ask["event"], loss["event"], loss["key"], loss["total_loss"]) == ("ask", "loss", key, totals[key])
    alone = decisions("y.csv", "--key-column", "k", "--bandit")
    assert [one["distribution"] for one in alone] == [one["distribution"] for one in answers if one["key"] == "y"]


def test_a_backtest_takes_contexts_from_columns_as_python_does(tmp_path):
    tenants = ["acme", "7", None] * 100
    losses = {"a": [float(tenant == "acme") for tenant in tenants], "b": [0.5] * len(tenants)}
    rows = "".join(f"{tenant or ''};x;{a};0.5\n" for tenant, a in zip(tenants, losses["a"], strict=True))
    (tmp_path / "k.csv").write_text("tenant;topic;a;b\n" + rows)
    flags = "--context-column", "Tenant", "--context-column", "topic", "--shares", '{"b": {"min": 0.1}}'
    asks = decisions("k.csv", "--bandit", *flags)[::2]
    context = {"tenant": tenants, "topic": ["x"] * len(tenants)}
    rounds = Learner("k", shares={"b": {"min": 0.1}}).play_routing(losses, context=context)
    assert [[*ask["distribution"].values()] for ask in asks] == rounds.distribution.tolist()
    assert (asks[-3]["distribution"]["b"] > 0.9, asks[-2]["distribution"]["b"]) == (True, 0.1)


def test_a_backtest_rejects_a_bad_row_once(tmp_path):
    (tmp_path / "t.csv").write_text("id,a,b\nw,1,0\nx,,\ny,1e99,0\nz,,1\n")
    result = replay("t.csv", "--bandit", "--id-column", "id")
    assert [(each["line"], each["reason"]) for each in rejections(result)] == [(3, "wrong_shape"), (4, "out_of_range")]
    assert [json.loads(line)["id"] for line in result.stdout.splitlines()] == [*"wwzz"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("bad.csv --export out.jsonl", 1, "bad.csv, line 3, column 2"),
        ("absent.csv", 2, "does not exist"),
        ("e.jsonl --bandit", 2, "--bandit needs a table"),
        ("e.jsonl --as rewards", 2, "JSON Lines"),
        ("t.csv --bandit --as vector", 2, "losses or rewards"),
        ("t.csv --outcome-column a --as rewards", 2, "--as does not apply"),
        ("t.csv --context-column a", 2, "--bandit"),
        ("t.csv --known-column a", 2, "needs --made-column"),
        ("t.csv --made-column a --known-column a --delay 1", 2, "place of --delay"),
        ("t.csv --as vector --delay 1", 2, "waits for no outcome"),
        ("t.csv --model-column a", 2, "Give both"),
        ("t.csv --choice-column a --value-column b", 2, "all three"),
        ("t.csv --report r.json --export r.json", 2, "a file of its own"),
        ("--report e.json t.csv", 2, "is no report"),
        ("t.csv --shares {a}", 2, "--shares"),
        ("t.csv --key-column c", 2, "names no column"),
        ("t.csv --encoding rot13", 2, "not a known encoding"),
        ("t.csv --separator ab", 2, "one character"),
        ("t.csv --epsilon 2", 2, "epsilon"),
        ("--report t.csv bad.csv", 2, ".html"),
        ("--export t.csv bad.csv", 2, "JSON Lines"),
        ("e.jsonl --export e.jsonl", 2, "one of the files to read"),
        ("t.csv --report absent/r.html", 2, "no folder"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(tmp_path, monkeypatch, capsys, arguments, status, message):
    files = {"t.csv": b"a,b\n1,0\n", "bad.csv": b"a,b\n1,0\n1,x\n", "e.jsonl": EVENT, "e.json": EVENT}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    monkeypatch.setattr(sys, "argv", ["regretd", "replay", *arguments.split()])
    with pytest.raises(SystemExit) as ending:
        main()
    printed = capsys.readouterr()
    assert (ending.value.code, printed.out) == (status, "")
    assert message in printed.err
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files


@pytest.mark.parametrize(("opening", "line"), [(b"", EVENT), (b"a,b\n", b"1,0\n")], ids=["events", "table"])
def test_standard_input_is_answered_as_it_arrives(opening, line):
    with subprocess.Popen([*COMMAND, "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(opening)
        for next_round in (2, 3, 4):
            process.stdin.write(line)
            assert json.loads(process.stdout.readline())["round"] == next_round
    assert process.returncode == 0


def test_a_closed_pipe_ends_quietly_with_the_export_whole(tmp_path):
    (tmp_path / "e.jsonl").write_bytes(EVENT * 50_000)
    command = [*COMMAND, "e.jsonl", "--export", "out.jsonl"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert decisions("out.jsonl")[0]["round"] == 50_001


def test_a_terminal_shows_progress(tmp_path):
    (tmp_path / "e.jsonl").write_bytes(EVENT)
    screen, terminal = pty.openpty()
    shown = b""
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([*COMMAND, "e.jsonl"], stdout=subprocess.PIPE, stderr=terminal, env=environment) as process:
        os.close(terminal)
        with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as reader:  # Linux signals the end with an error
            while text := reader.read(4096):
                shown += text
        assert json.loads(process.stdout.read())["round"] == 2
    assert b"100%" in shown


@pytest.mark.parametrize(
    ("flags", "figures"),
    [
        (["--rule", "adahedge"], (3578.583347, 6.583347, 159.603214)),
        (["--epsilon", 0.1], (3598.029299, 26.029299, 382.049066)),
    ],
)
def test_language_models_as_one_key(flags, figures):
    last = decisions(shared_table("mmlu_pro_correct.csv"), *MMLU, "--ignore-column", "category", *flags)[-1]
    assert (last["total_loss"], last["regret"], last["bound"]) == pytest.approx(figures, rel=1e-6)


def test_a_lone_quantile_means_pinball():
    event = '{"key": "k", "forecasts": [1], "outcome": 3}'
    assert decisions("-", "--quantile", 0.9, input=event)[0]["total_loss"] == 1.8
    assert decisions("-", "--quantile", 0.9, "--loss-function", "square", input=event)[0]["total_loss"] == 4


def test_language_models_by_category():
    answers = decisions(shared_table("mmlu_pro_correct.csv"), *MMLU, "--key-column", "category", "--rule", "adahedge")
    totals = {answer["key"]: answer["total_loss"] for answer in answers}
    assert sum(totals.values()) == pytest.approx(3429.489931, rel=1e-6)


def test_language_models_routed_as_a_bandit():
    flags = [shared_table("mmlu_pro_correct.csv"), *MMLU, "--ignore-column", "category", "--bandit"]
    losses = [decisions(*flags, "--seed", seed)[-1]["total_loss"] for seed in range(8)]
    assert 1 - mean(losses) / 12_002 >= 0.683


@pytest.mark.parametrize(
    ("name", "date", "flags", "rmse"),
    [
        ("pollsters", "ordinal_date", ["--rule", "mlpol"], 0.625665),
        ("pollsters", "ordinal_date", ["--rule", "adahedge"], 0.622674),
        ("regional_load", "date", ["--rule", "mlpol"], 1056.946250),
    ],
)
def test_blended_forecasts(name, date, flags, rmse):
    answers = decisions(shared_table(f"{name}.csv"), "--id-column", date, "--outcome-column", "y", *flags)
    assert math.sqrt(answers[-1]["total_loss"] / len(answers)) == pytest.approx(rmse, rel=1e-6)
    if "mlpol" in flags:
        by_opera = column(shared_table(f"{name}.opera.csv"), "pred")
        assert [answer["forecast"] for answer in answers] == pytest.approx(by_opera, rel=1e-6)
