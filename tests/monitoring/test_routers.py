"""What a scrape says of routers, on a worker with an in-memory log."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from pytest import approx

from regretd.contract.settings import LearnerSettings, Limits
from regretd.errors import Interrupted
from regretd.monitoring import fleet
from regretd.monitoring.census import OUTAGE_KEYS, SHOWN_KEYS
from regretd.monitoring.collector import WorkerCollector
from regretd.monitoring.fleet import ROUTED_EXPERTS
from regretd.streaming.experts import NAMED_EXPERTS, OTHER
from regretd.streaming.settings import WorkerSettings
from regretd.streaming.warming import warm_up
from regretd.streaming.worker import Worker
from tests.deploy.traffic import outage, report
from tests.support.logs import INPUT
from tests.support.memory_log import MemoryKafka, MemoryLog
from tests.support.playing import as_json


@pytest.fixture(scope="module", autouse=True)
def _compiled():
    warm_up()


class Scraped:
    def __init__(self, **limits):
        self.kafka, self.failing, self.sent = MemoryKafka(partitions=1), [], 0
        self.collector, self.registry = WorkerCollector(()), CollectorRegistry(auto_describe=False)
        self.registry.register(self.collector)
        log = MemoryLog(self.kafka, self._meanwhile)
        self.collector.worker = Worker(log, WorkerSettings(), LearnerSettings(), Limits(**limits), lambda: 0)

    def _meanwhile(self, step):
        self.kafka.mark_ended()
        if step in self.failing:
            raise Interrupted(self.failing.pop())

    def play(self, events, key="k"):
        """Each is an event, or a key and an event."""
        for each in events:
            name, event = each if isinstance(each, tuple) else (key, each)
            self.kafka.append(INPUT, name.encode(), as_json(event))
            self.sent += 1
        worker = self.collector.worker
        while worker.totals.events.total() + worker.totals.rejections.total() < self.sent:
            worker.step()

    def __getitem__(self, metric):
        """Its values by expert, or else by key."""
        families = text_string_to_metric_families(generate_latest(self.registry).decode())
        samples = [sample for family in families for sample in family.samples if sample.name == f"regretd_{metric}"]
        values = {sample.labels.get("expert", sample.labels.get("key")): sample.value for sample in samples}
        assert len(values) == len(samples)
        return values


@pytest.fixture
def scraped(monkeypatch):
    monkeypatch.setattr(fleet, "_QUICK_S", 60)  # So that each scrape waits for its census
    return Scraped()


@pytest.mark.parametrize("rule", ["adaptive", "adahedge"])
def test_reports_are_totalled_by_name_over_routers_and_outlast_them(scraped, rule):
    settings = {"settings": {"rule": rule, "missing_loss": 7}}
    scraped.play([report("a", 2) | settings, report("b", -3), report("a", None), {"delete": True}])
    scraped.play([report("b", 0.5, "ba"), report("a", 1, "ba"), {"retire": ["a"]}, report("a", 4)], "another")
    scraped.play([{"ask": {"experts": 2}}, {"loss": 9, "served": {"choice": 1, "probability": 0.5}}], "listed")
    assert scraped["expert_reports_total"] == {"a": 3, "b": 2, "1": 1, OTHER: 1}
    assert scraped["expert_failures_total"] == {"a": 1, "b": 0, "1": 0, OTHER: 0}
    assert scraped["expert_losses_total"] == {"a": 10, "b": 0.5, "1": 9, OTHER: 4}
    assert scraped["expert_gains_total"] == {"a": 0, "b": 3, "1": 0, OTHER: 0}


def test_a_router_and_the_fleet_agree_on_what_failures_counted_as(scraped):
    scraped.play(outage())
    assert scraped["learner_expert_reports"] == {"a": 140, "b": 100}
    assert scraped["learner_expert_failures"] == {"a": 40, "b": 0}
    assert scraped["expert_losses_total"] == approx(scraped["learner_expert_loss"] | {OTHER: 0})
    assert sum(scraped["learner_expert_loss"].values()) == approx(scraped["learner_loss"]["k"])


def test_each_blamed_eviction_counts_once_though_the_engine_starts_the_event_again(scraped):
    scraped.play({"ask": ["a"], "id": str(n), "settings": {"missing_loss": 2}} for n in range(3000))
    scraped.play([{"configure": {"max_pending": 10}}, {"ask": ["a"], "id": "last"}])
    assert scraped["expert_failures_total"] == scraped["expert_reports_total"] == {"a": 2991, OTHER: 0}


def test_a_report_that_is_rejected_after_it_was_learnt_does_not_count():
    scraped = Scraped(max_record_bytes=8000)  # A decision can hold one of these names, as they are escaped.
    scraped.play([report("a", 1, ["a", control * 1000]) for control in "\1\2"])
    assert scraped.collector.worker.totals.rejections == {"too_large": 1}
    assert scraped["expert_reports_total"]["a"] == 1


def test_an_aborted_transaction_does_not_count(scraped):
    scraped.play([report("a", 1)])
    scraped.failing.append("send")
    scraped.play([report("a", 1)])
    assert (scraped.collector.worker.totals.aborted, scraped["expert_reports_total"]["a"]) == (1, 2)


def test_names_are_bounded_and_one_that_becomes_busy_takes_the_place_of_an_idle_one(scraped):
    scraped.play([(f"k{n}", report(f"e{n}", 1, [f"e{n}"])) for n in range(200)] + [report(OTHER, 1, [OTHER])])
    before = scraped["expert_reports_total"]
    assert (len(before), sum(before.values())) == (NAMED_EXPERTS + 1, 201)
    for _ in range(3):
        scraped.play([report("late", 1, ["late"])] * 5000)
    after = scraped["expert_reports_total"]
    assert (after.keys() - before.keys(), len(after)) == ({"late"}, NAMED_EXPERTS + 1)
    assert after["late"] + after[OTHER] - before[OTHER] == 15_000


def test_a_wide_router_shows_its_leaders_and_what_is_down(scraped):
    names = [f"e{n}" for n in range(30)]
    scraped.play(report(name, 0.3 + t % 2 / 10, names) for t in range(150) for name in names)
    scraped.play(outage())
    shown = scraped["learner_expert_down"]
    assert (len(shown), shown["a"]) == (ROUTED_EXPERTS, 1)
    assert shown.keys() > scraped["learner_probability"].keys()


@pytest.mark.parametrize(
    "ending",
    [
        [report("a", t % 2 / 10) for t in range(20)],
        [{"configure": {"shares": {"a": {"max": 0}}}}],
        [{"retire": ["a"]}],
        [{"delete": True}],
    ],
    ids=["mended", "blocked", "retired", "deleted"],
)
def test_an_outage_lasts_until_it_is_dealt_with(scraped, ending):
    scraped.play(outage(failures=0))
    assert scraped["expert_outages"] == {OTHER: 0}
    scraped.play([*outage(), {"configure": {"shares": {"a": {"max": 0.1}, "b": {"max": 0}}}}])
    assert (scraped["expert_outages"], scraped["learner_expert_down"]) == ({"a": 1, OTHER: 0}, {"a": 1, "b": 0})
    scraped.play(ending)
    assert scraped["expert_outages"] == {OTHER: 0}
    assert not any(scraped["learner_expert_down"].values())


def test_an_expert_that_leaves_its_asks_unanswered_is_down(scraped):
    scraped.play(outage(failures=0))
    scraped.play({"ask": ["a"], "id": str(n)} for n in range(100))
    scraped.play([{"ask": ["b"], "id": "answered"}, {"loss": 0.5, "id": "answered"}])
    assert scraped["expert_outages"] == {"a": 1, OTHER: 0}


def test_an_expert_that_fails_from_its_first_request_is_down(scraped):
    served = {"choice": "new", "probability": 0.5}
    scraped.play([*outage(failures=0), *[{"failure": True, "served": served}] * 5])
    assert scraped["expert_outages"] == {"new": 1, OTHER: 0}


def test_a_lasting_rise_in_all_losses_is_no_outage(scraped):
    scraped.play([*outage(failures=0), *(report("ab"[t % 2], 9 + t % 3) for t in range(8000))])
    assert scraped["expert_outages"] == {OTHER: 0}


def test_outages_are_counted_in_routers_without_series_and_their_names_are_bounded(scraped):
    scraped.play((f"full{n}", {"losses": [0, 1]}) for n in range(100))
    scraped.play(outage(failures=0), "sound")
    scraped.play([report("a", 0) | {"settings": {"rule": "adahedge"}}, *outage()], "adahedge")
    for n in range(100):
        scraped.play(outage("a" if n % 10 == 0 else f"e{n}"), f"k{n}")
    outages = scraped["expert_outages"]
    assert (outages["a"], sum(outages.values()), len(outages)) == (10, 100, NAMED_EXPERTS + 1)
    assert len(scraped["learner_rounds"]) == SHOWN_KEYS


def test_a_quiet_router_with_an_outage_gets_series(scraped):
    for n in range(SHOWN_KEYS + OUTAGE_KEYS):
        scraped.play([{"losses": [0, 1], "settings": {"epsilon": 1e-6}}] * 250, f"busy{n}")
    assert len(scraped["learner_rounds"]) == SHOWN_KEYS
    scraped.play(outage())
    assert scraped["learner_expert_down"] == {"a": 1, "b": 0}


def test_the_busiest_keys_of_late_get_series_and_keep_them(scraped):
    random, sizes = np.random.default_rng(0), 1 / np.arange(1, 301)
    for n in range(25):  # These were the busiest once.
        scraped.play([report("a", 1)] * 400, f"old{n}")
    shown = [scraped["learner_rounds"].keys()]
    for _ in range(12):
        tenants = random.choice(len(sizes), 1000, p=sizes / sizes.sum())
        scraped.play((f"t{n}", report("ab"[int(random.random() < 0.5)], random.random())) for n in tenants)
        shown.append(scraped["learner_rounds"].keys())
    assert all(keys >= {f"t{n}" for n in range(10)} for keys in shown[1:])
    assert all(len(keys) == SHOWN_KEYS for keys in shown[1:])
    arrivals = Counter(key for before, after in pairwise(shown[1:]) for key in after - before)
    assert max(arrivals.values()) == 1
    assert all(len(after - before) <= 3 for before, after in pairwise(shown[-4:]))
