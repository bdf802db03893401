"""`inspect` and `export`."""

import json
import random
import re

import pytest

from regretd.errors import RegretdError
from tests.deploy.traffic import outage
from tests.support.inline import command, work
from tests.support.pipeline import Pipeline

AWKWARD = 'say "hi"\n[bold red]\x1b[2J\u202e'


def history(first, last):
    """Rounds of every kind of learner. Feedback comes five rounds late, so some is always awaited."""
    for n in range(first, last):
        for key in range(6):
            a, b, c = (random.Random(f"{n} {key} {i}").random() for i in range(3))
            yield f"named{key}", {"losses": {"a": a, f"b{n % 3}": b}, "seq": n, "settings": {"half_life": 9}}
            yield f"matrix{key}", {"matrix": {"re": [[a, b], [b, c]], "im": [[0, c], [-c, 0]]}}
            yield f"router{key}", {"ask": ["x", "y", "z"], "id": f"r{n}"}
            yield f"blend{key}", {"forecasts": {"p": a, "q": b}, "id": f"r{n}"}
            if n >= 5:
                yield f"router{key}", {"loss": c, "id": f"r{n - 5}"}
                yield f"blend{key}", {"outcome": c, "id": f"r{n - 5}"}


def by_key(decisions):
    return sorted((each | {"partition": None, "offset": None} for each in decisions), key=lambda each: each["key"])


def test_a_move_from_6_partitions_to_12_goes_on_as_if_uninterrupted(pipeline, tmp_path):
    before, after = list(history(0, 12)), list(history(12, 24))
    pipeline.create_topic("losses", 6)
    pipeline.send(before)
    work(pipeline, len(before))
    backup = command(pipeline, "export")
    pipeline.send(after)
    work(pipeline, len(after))

    with Pipeline(pipeline.brokers, tmp_path) as moved:
        command(moved, "send", "-", "--partitions", 12, input=backup)
        moved.send([("named0", {"losses": {"a": 0}, "seq": 11}), *after])
        totals = work(moved, 24 + 1 + len(after))
        assert (moved.partition_count("state"), totals.rejections) == (12, {"duplicate": 1})
        continued = [each for each in moved.decisions(24 + len(after)) if each["event"] != "restore"]
        uninterrupted = by_key(pipeline.decisions(len(before) + len(after)))
        for key in {key for key, _ in after}:
            own = [each for each in by_key(continued) if each["key"] == key]
            assert len(own) >= 12
            assert own == [each for each in uninterrupted if each["key"] == key][-len(own) :]
        assert sorted(command(moved, "export").splitlines()) == sorted(command(pipeline, "export").splitlines())


@pytest.fixture(scope="module")
def learnt(broker, tmp_path_factory):
    events = [
        *[("steady", {"losses": {"good": 0, AWKWARD: 1}, "settings": {"epsilon": 0.5}})] * 3,
        (AWKWARD, {"losses": [0, 100]}),
        ("asked", {"ask": ["a", "b"], "id": "r"}),
        ("matrix", {"matrix": [[0.1, 0], [0, 0]]}),
        ("gone", {"losses": [0, 1]}),
        ("gone", {"delete": True}),
    ]
    with Pipeline(broker.address, tmp_path_factory.mktemp("learnt")) as pipeline:
        pipeline.create_topic("losses", 3)
        pipeline.send(events)
        work(pipeline, len(events))
        pipeline.latest = {each["key"]: each for each in pipeline.decisions(len(events))}
        yield pipeline


def listed(pipeline, *flags):
    return [json.loads(line) for line in command(pipeline, "inspect", "--json", *flags).splitlines()]


def test_the_figures_are_those_of_the_last_decisions(learnt):
    rows = listed(learnt)
    assert [row["key"] for row in rows] == [AWKWARD, "steady", "matrix", "asked"]
    assert [row["kind"] for row in rows] == ["experts", "experts", "matrix", "undecided"]
    for row in rows:
        decision = learnt.latest[row["key"]]
        assert row["rounds"] == decision["round"] - 1
        assert all(row[name] == decision[name] for name in ("total_loss", "regret", "bound"))


@pytest.mark.parametrize(("order", "first"), [("key", "asked"), ("rounds", "steady"), ("loss", AWKWARD)])
def test_sorting_and_limiting(learnt, order, first):
    assert [row["key"] for row in listed(learnt, "--sort", order, "--limit", 1)] == [first]


def test_sorting_by_a_ratio(learnt):
    ratios = [row["regret"] / row["bound"] for row in listed(learnt, "--sort", "regret/bound") if row["bound"]]
    assert ratios == sorted(ratios, reverse=True)
    assert len(set(ratios)) > 1


def test_one_learner_has_its_settings_and_weights(learnt):
    [row] = listed(learnt, "steady")
    assert (row["weights"], row["settings"]["epsilon"]) == (learnt.latest["steady"]["distribution"], 0.5)
    assert listed(learnt, "asked")[0]["pending"] == 1
    assert sum(listed(learnt, "matrix")[0]["weights"].values()) == pytest.approx(1)


def test_a_router_has_its_experts_figures_and_outages(pipeline):
    events = [("k", event | {"context": {"tenant": n % 3}}) for n, event in enumerate(outage(AWKWARD))]
    pipeline.create_topic("losses", 1)
    pipeline.send([("k", events[0][1] | {"settings": {"missing_loss": 2}}), *events[1:]])
    work(pipeline, len(events))
    [row] = listed(pipeline, "k")
    assert row["experts"] == {
        AWKWARD: {"reports": 140, "loss": pytest.approx(85), "failures": 40, "down": True},
        "b": {"reports": 100, "loss": pytest.approx(55), "failures": 0, "down": False},
    }
    shown = command(pipeline, "inspect", "k")
    assert re.search(r"contexts +4\b.*\[bold red\].* 140 +0.607143 +40 +down", shown, re.DOTALL)
    assert shown.replace("\n", "").isprintable()


@pytest.mark.parametrize("arguments", [[], ["steady"], [AWKWARD]])
def test_users_text_stays_text(learnt, arguments):
    shown = command(learnt, "inspect", *arguments)
    assert r'say "hi"\n[bold red]\x1b[2J\u202e' in shown
    assert shown.replace("\n", "").isprintable()


def test_a_short_table_says_what_it_leaves_out(learnt):
    assert command(learnt, "inspect", "--limit", 2).splitlines()[3:] == ["2 of 4 learners"]


def test_export_takes_keys(learnt):
    lines = command(learnt, "export", AWKWARD, "asked", "asked").splitlines()
    assert sorted(json.loads(line)["key"] for line in lines) == ["asked", AWKWARD]


@pytest.mark.parametrize("name", ["inspect", "export"])
def test_a_missing_learner_or_topic_is_an_error(learnt, pipeline, name):
    with pytest.raises(RegretdError, match="no learner 'gone'"):
        command(learnt, name, "gone")
    with pytest.raises(RegretdError, match="Check --name"):
        command(pipeline, name)


def test_a_saved_learner_undoes_a_mistake(pipeline):
    pipeline.create_topic("losses", 1)
    pipeline.send([("k", {"losses": [0, 1]})])
    work(pipeline, 1)
    saved = command(pipeline, "export", "k")
    pipeline.send([("k", {"losses": [1e9, 0]}), ("k", {"ask": True, "id": "later"})])
    command(pipeline, "send", "-", input=saved)
    work(pipeline, 3)
    assert command(pipeline, "export") == saved
