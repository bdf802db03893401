import json
import shlex
from html.parser import HTMLParser
from importlib.resources import files

import numpy as np
import pytest
from click.testing import CliRunner

from regretd.cli.main import regretd
from regretd.contract.settings import LearnerSettings, Limits
from regretd.files.batch import Batch
from regretd.files.replay import Replay
from regretd.files.report import plots
from regretd.files.report.study import Study
from regretd.files.report.trace import Trace


def studied(events, batch_size=1000, **settings):
    """Return the study of some events, and the last decision."""

    def new_replay(defaults):
        return Replay(defaults, Limits(), "k", bandit=False)

    study, replay = Study(LearnerSettings(**settings), new_replay), new_replay(LearnerSettings(**settings))
    for start in range(0, len(events), batch_size):
        values = [json.dumps(event).encode() for event in events[start : start + batch_size]]
        batch = Batch("", range(len(values)), [None] * len(values), values)
        study.try_half_lives(batch)
        for played in replay.play(batch):
            study.observe(played)
    assert not study.rejected
    return study, json.loads(played.decisions.tolist()[-1])


def totals(study, way=0):
    scores = study.stories[0].scores
    return {"learner": scores.learner[way], **{role: total[way] for role, total in scores.rivals().items()}}


@pytest.mark.parametrize("batch_size", [1, 2, 10])
def test_rivals_of_an_experts_learner(batch_size):
    study, last = studied([{"losses": row} for row in ([1, 0], [0, 2], [3, 0], [1, 1])], batch_size)
    # The leader is a tie, then the second, the first and the second.
    expected = {"learner": last["total_loss"], "best": 3, "uniform": 4, "leader": 0.5 + 2 + 3 + 1}
    assert totals(study) == pytest.approx(expected)


@pytest.mark.parametrize("batch_size", [1, 7, 100])
def test_with_absent_and_new_experts_the_gap_to_the_best_is_the_regret(batch_size):
    random = np.random.default_rng(0)
    rows = [
        {name: random.random() for name in "abcde"[: 2 + at // 20] if name == "a" or random.random() < 0.7}
        for at in range(80)
    ]
    study, last = studied([{"losses": row} for row in rows], batch_size)
    found = totals(study)
    assert found["learner"] - found["best"] == pytest.approx(last["regret"])
    assert found["uniform"] == pytest.approx(sum(np.mean(list(row.values())) for row in rows))


def test_late_outcomes_meet_their_forecasts():
    events = [
        {"forecasts": {"a": 1, "b": 5}, "id": "mon"},
        {"forecasts": {"a": 2, "b": 4}, "id": "tue"},
        {"outcome": 2, "id": "tue"},
        {"outcome": 0, "id": "mon"},
        {"forecasts": {"a": 7, "b": 7}, "id": "wed"},
    ]
    study, last = studied(events, batch_size=2)
    assert totals(study, way=1) == pytest.approx({"learner": 10, "best": 1, "uniform": 10, "leader": 2 + 1})
    assert totals(study, way=2) == pytest.approx({"learner": 4, "best": 1, "uniform": 4, "leader": 1 + 1})
    assert last["total_loss"] == pytest.approx(10)


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("settings", [{}, {"normalize": True}, {"epsilon": 0.1}], ids=str)
def test_a_matrix_learners_gap_to_the_best_direction_is_its_regret(center, settings):
    vectors = np.random.default_rng(1).normal(1, [3, 1, 1], (50, 2, 3)).tolist()
    study, last = studied(
        [{"vector": {"re": re, "im": im}} for re, im in vectors], batch_size=16, center=center, **settings
    )
    found = totals(study)
    assert found["learner"] - found["best"] == pytest.approx(last["regret"])
    variance = 50 if settings else np.sum((vectors - center * np.mean(vectors, axis=0)) ** 2)
    assert (study.stories[0].scores.variance, found["uniform"]) == pytest.approx((variance, variance * 2 / 3))


def test_the_spectrum_shows_shares_of_the_variance(monkeypatch):
    drawn = []
    monkeypatch.setattr(plots, "_spectrum", lambda losses, _: drawn.extend(1 - losses))
    plots.plots_of(studied([{"vector": [3, 0]}, {"vector": [0, 1]}])[0].stories[0])
    assert drawn == pytest.approx([0.9, 0.1])


def test_diagonal_matrices_have_the_rivals_of_their_diagonals():
    rows = np.random.default_rng(2).random((30, 3))
    matrices, _ = studied([{"matrix": np.diag(row).tolist()} for row in rows], batch_size=7)
    assert totals(matrices) == pytest.approx(
        totals(studied([{"losses": row.tolist()} for row in rows], rule="adahedge")[0])
    )


def test_half_lives_are_real_replays():
    events = [{"losses": [1, 0]}] * 200 + [{"losses": [0, 1]}] * 200
    study, _ = studied(events)
    losses = study.loss_by_half_life(study.stories)
    assert list(losses) == [30, 300, 3000, None]
    for half_life, (loss,) in losses.items():
        assert loss == pytest.approx(studied(events, half_life=half_life)[1]["total_loss"])


def test_a_deleted_learner_starts_its_story_again():
    study, _ = studied([{"losses": [9, 9]}, {"delete": True}, {"matrix": [[1, 0], [0, 0]]}])
    (story,) = study.stories
    assert (story.kind, story.trace.rounds, story.follows_defaults) == ("matrix", 1, False)
    assert totals(study)["learner"] == pytest.approx(0.5)


@pytest.mark.parametrize("step", [1, 37, 9_990])
def test_a_trace_stays_small_and_even_and_keeps_the_last_round(step):
    trace = Trace()
    for start in range(0, 9_990, step):
        trace.extend(step, lambda at, start=start: start + at, most_points=100)
    assert trace.points == [*range(0, 9_990, 128), 9_989]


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
def report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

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
        {"key": "b", "losses": []},
    ]
    (tmp_path / "<blink>.jsonl").write_text("\n".join(map(json.dumps, events)))
    page = report("<blink>.jsonl", status=1)
    assert "blink" not in page.tags
    for words in (f"Experts: {name}", "Pinball loss", "A bandit's log does not tell", "1 of 6 events"):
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
