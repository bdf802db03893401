import json
import shlex
from html.parser import HTMLParser
from importlib.resources import files

import pytest
from click.testing import CliRunner

from regretd.cli.main import regretd
from regretd.files.report import plots
from tests.support.replaying import write_events, write_table


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.plots, self.pieces = set(), [], [], []
        self.feed(html)
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]
        self.plots += [value for name, value in attributes if name == "alt"]

    def handle_data(self, data):
        self.pieces.append(data)


@pytest.fixture
def report(tmp_path):
    def write(*arguments, status=0):
        result = CliRunner().invoke(
            regretd, ["replay", *map(str, arguments), "--report", "r.html"], catch_exceptions=False
        )
        assert (result.exit_code, result.stdout) == (status, "")
        assert (tmp_path / "r.html").stat().st_size < 3e6
        page = Page((tmp_path / "r.html").read_text(encoding="utf-8"))
        assert all(link.startswith("data:") for link in page.links)
        assert "script" not in page.tags
        return page

    return write


def test_the_page_on_pollsters(report):
    page = report(
        files("regretd.local") / "samples/pollsters.csv", "--id-column", "ordinal_date", "--outcome-column", "y"
    )
    assert "Over 1,001 rounds, the learner's RMSE was 0.5211: 64% better than the best single expert" in page.text
    assert "1.429" in page.text
    assert page.plots == ["Weights over time", "The blend against the outcome", "Regret"]


def test_every_kind_on_one_page_with_names_as_text(report, tmp_path):
    name = "</style><script>alert(1)</script><blink>$x^$"
    events = [
        {"key": name, "losses": {name: 0, "b": 1}},
        {"key": "m", "matrix": [[1, 0], [0, 0]], "settings": {"top": 1}},
        {"key": "f", "forecasts": [1, 2], "outcome": 1, "settings": {"loss_function": "pinball"}},
        {"key": "b", "ask": [name, "b"], "id": "1"},
        {"key": "b", "loss": 1, "id": "1"},
        {"key": "b", "ask": [name], "id": "1"},
        {"key": "b", "loss": 1, "id": "1"},
        {"key": "b", "losses": []},
    ]
    (tmp_path / "<blink>.jsonl").write_text("\n".join(map(json.dumps, events)))
    page = report("<blink>.jsonl", status=1)
    assert "blink" not in page.tags
    for words in (
        f"Experts: {name}",
        "Pinball loss",
        f"Always {name}",
        "choices were the learner's own",
        "1 of 8 events",
    ):
        assert words in page.text
    assert {"Regret against its bound", "Spectrum", "Leading directions"} <= set(page.plots)


def test_many_keys_are_pooled_and_the_commands_work(report, tmp_path):
    rows = "".join(f"key {at % 40};{at % 2};{1 - at % 2}\n" for at in range(400))
    (tmp_path / "my table.csv").write_text("the key;a;b\n" + rows)
    flags = ["--key-column", "the key", "--as", "rewards", "--epsilon", "0.5", "--range", "-1", "2", "--center"]
    page = report("my table.csv", *flags, "--export", "expected.jsonl")
    assert "Each key's best expert, in hindsight 1.000 400.0" in page.text
    assert "Uniform mix 0.5000 200.0" in page.text
    assert "The 30 busiest of 40 keys" in page.text
    assert "regretd run --epsilon 0.5 --range -1 2 --center" in page.text
    command = next(piece for piece in page.pieces if piece.startswith("regretd replay")).partition(" > ")[0]
    assert CliRunner().invoke(regretd, shlex.split(command)[1:]).exit_code == 0
    assert (tmp_path / "learners.jsonl").read_bytes() == (tmp_path / "expected.jsonl").read_bytes()


def test_a_backtest_has_rivals(report, tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n" + "0.25,1\n" * 20)
    assert "Best single expert, in hindsight a 0.2500 5.000" in report("t.csv", "--bandit").text


def test_a_file_without_rounds(report, tmp_path):
    (tmp_path / "e.jsonl").write_text('{"key":"k","ask":["a"]}')
    assert "nothing to compare" in report("e.jsonl").text


def test_the_spectrum_shows_shares_of_the_variance(report, monkeypatch):
    drawn, spectrum = [], plots._spectrum
    monkeypatch.setattr(plots, "_spectrum", lambda losses, only: drawn.extend(1 - losses) or spectrum(losses, only))
    report(write_events("e.jsonl", [{"vector": [3, 0]}, {"vector": [0, 1]}]), "--key", "k")
    assert drawn == pytest.approx([0.9, 0.1])


def test_a_log_of_rewards_is_shown_as_rewards(report):
    rows = [(f"k{row % 3}", "ab"[row % 2], 0.5, int(row % 8 < 3)) for row in range(480)]
    flags = ["--key-column", "k", "--choice-column", "arm", "--probability-column", "p", "--value-column", "click"]
    page = report(write_table("t.csv", "k,arm,p,click", rows), *flags, "--as", "rewards")
    assert "the logged policy's mean reward was 0.3750" in page.text
    assert "Always a 0.5000 0.43" in page.text
    assert "Always b 0.2500 0.19" in page.text
