"""The committed dashboard and alerts, on a real Prometheus that scrapes two real workers."""

import math
import re
import signal
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import pytest
from prometheus_client import CollectorRegistry, Gauge, start_http_server
from pytest import approx

from regretd.local.ports import LOOPBACK
from tests.deploy.files import ALERTS_FILE, alerts, dashboard, panels
from tests.deploy.traffic import AWKWARD_EXPERT, AWKWARD_KEY, AWKWARD_ROUTER, outage, report, rounds, unanswered_asks
from tests.support.pipeline import Pipeline, eventually
from tests.support.prometheus import Prometheus

THRESHOLD = r" [<>] [\d.]+"
ROUTED = [
    report(AWKWARD_EXPERT, 0, [AWKWARD_EXPERT, "b"]) | {"settings": {"missing_loss": 2}},
    report("b", 0.5, "b"),
    *outage(AWKWARD_EXPERT),
    report("b", -1, "b"),
]


@dataclass
class Scene:
    pipeline: Pipeline
    prometheus: Prometheus
    decisions: list = field(default_factory=list)

    def shown(self, title, key=AWKWARD_KEY):
        """A panel's values by legend, with the variables filled in as Grafana does."""
        values = {}
        for target in panels()[title]["targets"]:
            query = target["expr"].replace("$job", "regretd").replace("$__rate_interval", "5m")
            for labels, value in self.prometheus.query(query.replace("${key:raw}", key)):
                legend = target.get("legendFormat", "").replace("{{", "{").replace("}}", "}").format(**labels)
                assert legend not in values, f"{title} shows {legend} twice"
                values[legend] = value
        return values

    def values(self, query):
        return sorted(value for _, value in self.prometheus.query(query))

    def latest(self):
        return {decision["key"]: decision for decision in self.decisions}

    def play(self, events):
        events = list(events)
        self.pipeline.send(events)
        self.decisions = self.pipeline.decisions(len(self.decisions) + len(events))

    def settle(self, partitions=(3, 3)):
        """Wait until Prometheus has seen workers run this many partitions each, and the latest round of every key."""
        learnt = Counter(decision["key"] for decision in self.decisions if decision["event"] != "ask")

        def settled():
            reported = self.prometheus.query("regretd_learner_rounds > 0")
            return (
                self.values('regretd_partitions{state="running"}') == list(partitions)
                and sorted((labels["key"], count) for labels, count in reported) == sorted(learnt.items())
                and self.values("sum(regretd_events_total)") == [len(self.decisions)]
            )

        eventually(settled)


@contextmanager
def two_workers(broker, folder):
    with Pipeline(broker.address, folder) as pipeline:
        workers = [pipeline.start(), pipeline.start()]
        targets = [f"{LOOPBACK}:{worker.port}" for worker in workers]
        with Prometheus(folder / "prometheus", targets, [ALERTS_FILE]) as prometheus:
            scene = Scene(pipeline, prometheus)
            scene.settle()
            yield scene


@pytest.fixture(scope="module")
def scene(broker, tmp_path_factory):
    with two_workers(broker, tmp_path_factory.mktemp("dashboard")) as scene:
        scene.play([*rounds(1, seed=1), (AWKWARD_ROUTER, ROUTED[0]), (AWKWARD_ROUTER, ROUTED[1])])
        scene.settle()
        scene.pipeline.send([("experts-0", b"{"), ("experts-0", {"losses": [1]}), ("experts-1", {"losses": [1]})])
        scene.play([*unanswered_asks(5), *rounds(40, seed=2), *((AWKWARD_ROUTER, each) for each in ROUTED[2:])])
        scene.settle()
        eventually(lambda: scene.shown("Lag") == {"": 0})
        yield scene


def assert_key_agrees(scene, key):
    decision = scene.latest()[key]
    figures = {name: decision[name] for name in ("regret", "bound") if decision[name] is not None}
    assert scene.shown("Regret and bound", key) == approx(figures)
    if isinstance(weights := decision["distribution"], dict):
        assert scene.shown("Weights", key) == approx(weights)
        entropy = -sum(weight * math.log(weight) for weight in weights.values() if weight)
        assert scene.shown("Entropy", key) == approx({"entropy": entropy})


def assert_fleet_agrees(scene):
    latest = scene.latest()
    assert scene.shown("Learners") == {"": len(latest)}
    bounded = sum(decision["bound"] is not None for decision in latest.values())
    assert scene.values('sum(regretd_regret_to_bound_ratio{le="+Inf"})') == [bounded]
    for key in latest:
        assert_key_agrees(scene, key)


@pytest.mark.parametrize("title", panels())
def test_every_query_of_a_panel_returns_numbers(scene, title):
    shown = scene.shown(title, AWKWARD_ROUTER if title.startswith("The key's") else AWKWARD_KEY)
    assert len(shown) >= len(panels()[title]["targets"])
    assert all(math.isfinite(value) for value in shown.values()), shown


def test_the_lists_at_the_top_offer_the_job_and_every_key(scene):
    offered = {}
    for variable in dashboard()["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
            offered[label] = {labels[label] for labels, _ in scene.prometheus.query(series.replace("$job", "regretd"))}
    assert offered == {"job": {"regretd"}, "key": set(scene.latest())}


@pytest.mark.parametrize("name", alerts())
def test_every_alert_has_data_to_judge(scene, name):
    measured = scene.prometheus.query(re.sub(THRESHOLD, "", alerts()[name]["expr"]))
    assert {labels.get("job") for labels, _ in measured} == {"regretd"}


def test_only_the_faults_that_were_played_raise_alerts(scene):
    def raised():
        return {labels["alertname"] for labels, _ in scene.prometheus.query("ALERTS")}

    eventually(lambda: raised() == {"RegretdEventsRejected", "RegretdDecisionsEvicted", "RegretdExpertDown"})


def test_figures_agree_with_the_decisions(scene):
    assert_fleet_agrees(scene)
    assert scene.shown("Workers") == {"": 2}
    assert scene.shown("Over their bound") == {"": 0}
    assert scene.shown("Awaiting feedback") == {"": 2}
    assert scene.shown("Learners by kind") == {"experts": 13, "matrix": 1, "forecasts": 1, "bandit": 2, "undecided": 1}
    assert scene.shown("Partitions") == {"running": 6, "restoring": 0}


def test_counters_agree_with_the_topics(scene):
    def counted(counter, label):
        sums = scene.prometheus.query(f"sum by ({label}) (regretd_{counter}) > 0")
        return {labels[label]: value for labels, value in sums}

    reasons = Counter(rejection["reason"] for rejection in scene.pipeline.rejections(3))
    assert counted("events_total", "event") == Counter(decision["event"] for decision in scene.decisions)
    assert counted("rejected_events_total", "reason") == reasons
    assert {reason for reason, rate in scene.shown("Rejections").items() if rate} == set(reasons)
    assert scene.values("sum(regretd_evicted_decisions_total)") == [3]
    assert counted("expert_failures_total", "expert") == {AWKWARD_EXPERT: 40}
    assert scene.values("sum(regretd_expert_reports_total)") == [41 + len(ROUTED)]


@pytest.mark.parametrize(("measure", "figure"), [("bound", "bound"), ("loss", "total_loss")])
def test_the_worst_keys_are_the_worst_in_order(scene, measure, figure):
    ratios = {key: each["regret"] / each[figure] for key, each in scene.latest().items() if each[figure]}
    worst = sorted(ratios, key=ratios.get, reverse=True)[:10]
    shown = scene.shown(f"Worst keys by regret / {measure}")
    assert list(shown) == worst
    assert shown == approx({key: ratios[key] for key in worst})


def test_recent_loss_is_the_mean_since_the_key_was_first_scraped(scene):
    first, *_, last = (decision for decision in scene.decisions if decision["key"] == AWKWARD_KEY)
    mean = (last["total_loss"] - first["total_loss"]) / (last["round"] - first["round"])
    assert scene.shown("Recent loss per round") == approx({"loss": mean})


def test_a_keys_experts_are_shown_since_it_was_first_scraped(scene):
    def shown(title):
        return scene.shown(f"The key's {title}", AWKWARD_ROUTER)

    assert shown("traffic") == approx({AWKWARD_EXPERT: 140 / 241, "b": 101 / 241})
    assert shown("loss") == approx({AWKWARD_EXPERT: 85 / 140, "b": 54 / 101, "as routed": 139 / 241})
    assert shown("failures") == approx({AWKWARD_EXPERT: 40 / 140, "b": 0})
    assert shown("outages") == {AWKWARD_EXPERT: 1, "b": 0}


def test_an_outage_is_shown_and_marked(scene):
    assert scene.shown("Outages") == {AWKWARD_EXPERT: 1, "(other)": 0}
    [marks] = dashboard()["annotations"]["list"]
    assert scene.prometheus.query(marks["expr"].replace("$job", "regretd")) == [({"expert": AWKWARD_EXPERT}, 1)]


def test_no_key_is_counted_twice_after_a_worker_drops_out_and_returns(broker, tmp_path):
    with two_workers(broker, tmp_path) as scene:
        scene.play(rounds(5, seed=3))
        scene.settle()
        paused = scene.pipeline.workers[1].process

        paused.send_signal(signal.SIGSTOP)
        scene.play(rounds(5, seed=4))
        paused.send_signal(signal.SIGCONT)  # It wakes up holding learners that have moved on without it.

        scene.settle()
        assert_fleet_agrees(scene)


def test_a_worker_that_still_reports_old_copies_of_keys_is_not_believed(scene, tmp_path):
    laggard = CollectorRegistry()
    old = {"rounds": 1, "regret": 1e6, "regret_bound": 1e6, "entropy": 1e6}
    for name, value in old.items():
        Gauge(f"regretd_learner_{name}", "", ["key"], registry=laggard).labels(AWKWARD_KEY).set(value)
    Gauge("regretd_learner_probability", "", ["key", "expert"], registry=laggard).labels(AWKWARD_KEY, "retired").set(1)

    server, _ = start_http_server(0, LOOPBACK, laggard)
    ports = [server.server_port, *(worker.port for worker in scene.pipeline.workers)]
    with server, Prometheus(tmp_path, [f"{LOOPBACK}:{port}" for port in ports]) as prometheus:
        confused = replace(scene, prometheus=prometheus)
        eventually(lambda: confused.values("up") == [1, 1, 1])
        assert_key_agrees(confused, AWKWARD_KEY)
        server.shutdown()
