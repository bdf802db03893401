"""What one worker shows of itself, to a real Prometheus too."""

import json
import math

import pytest

from tests.support.pipeline import Pipeline, eventually
from tests.support.prometheus import Prometheus

AWKWARD = 'a"b\\n\n{c}\x1b[2J\r\0é'
EVENTS = [
    *[(key, {"losses": {"good": 0, AWKWARD: 1}, "settings": {"epsilon": 0.5}}) for key in ("eu", "eu", AWKWARD)],
    ("watched", {"losses": [1, 1]}),
    ("eu", b"broken"),
]


@pytest.fixture(scope="module")
def running(broker, tmp_path_factory):
    with Pipeline(broker.address, tmp_path_factory.mktemp("metrics")) as pipeline:
        worker = pipeline.start("--watch", "watched", "--log-format", "json", "--partitions", 2)
        pipeline.send(EVENTS)
        eventually(lambda: worker.metrics().get(("learner_rounds", "eu")) == 2)
        eventually(lambda: worker.metrics()["learners", "experts"] == 3)
        eventually(lambda: worker.metrics()["rejected_events_total", "malformed"] == 1)
        yield pipeline, worker


def test_prometheus_returns_the_figures_that_the_decisions_show(running, tmp_path):
    pipeline, worker = running
    latest = {each["key"]: each for each in pipeline.decisions(4)}
    with Prometheus(tmp_path, [f"127.0.0.1:{worker.port}"]) as prometheus:
        regrets = eventually(lambda: prometheus.query("regretd_learner_regret"))
        assert {labels["key"]: value for labels, value in regrets} == {k: d["regret"] for k, d in latest.items()}
        weights = prometheus.query('regretd_learner_probability{key="eu"}')
        assert {labels["expert"]: value for labels, value in weights} == latest["eu"]["distribution"]
        [(_, entropy)] = prometheus.query('regretd_learner_entropy{key="eu"}')
        assert entropy == pytest.approx(-sum(p * math.log(p) for _, p in weights))
        assert prometheus.query("sum(regretd_events_total)") == [({}, 4)]
        assert prometheus.query("sum(regretd_decision_latency_seconds_count)") == [({}, 4)]


def test_health_and_readiness(running):
    _, worker = running
    assert [worker.get(path)[0] for path in ("/healthz", "/readyz", "/other")] == [200, 200, 404]


def test_json_logs(running):
    lines = [json.loads(line) for line in running[1].log.splitlines()]
    assert {tuple(line) for line in lines} == {("time", "level", "message")}
    assert any(line["message"].startswith("Ready") for line in lines)


def test_series_do_not_grow_with_keys_and_a_watched_key_keeps_its_own(pipeline):
    worker = pipeline.start("--watch", "watched", "--partitions", 2)
    pipeline.send([("watched", {"losses": [1, 1]})])

    def series_with(learners):
        pipeline.send([(f"k{n}", {"losses": [0, 1]}) for n in range(1, learners)])
        eventually(lambda: worker.metrics()["learners", "experts"] == learners)
        metrics = worker.metrics()
        assert metrics["learner_regret", "watched"] == 0
        return len(metrics)

    assert series_with(100) == series_with(5000)
