"""The worker passes the checker under seeded faults, and fails it once a safeguard is taken away."""

import logging
from collections import Counter

import pytest

from regretd.engine.table import Table
from regretd.streaming import findings, worker
from regretd.streaming.partition import Partition
from tests.support.checker import Violation
from tests.support.memory_log import MemoryKafka
from tests.support.simulation import Simulation

STEPS = {"poll", "fence", "survey", "begin", "send", "offsets", "commit", "answer", "tend"}


@pytest.fixture(autouse=True)
def _quiet(caplog):
    caplog.set_level(logging.ERROR, "regretd")


def test_the_guarantee_holds_with_every_fault_at_every_step():
    faults = Counter()
    for seed in range(300):
        print(f"python -m benchmarks.simulation --seeds 1 --first {seed}")
        simulation = Simulation(seed)
        simulation.run()
        faults += simulation.faults
    assert faults.keys() == {(fault.__name__, step) for fault in Simulation.FAULTS for step in STEPS}


def test_a_seed_replays_a_run():
    first, second = Simulation(7), Simulation(7)
    assert first.run() == second.run()
    assert (first.faults, first.witnesses, first.kafka.now_s) == (second.faults, second.witnesses, second.kafka.now_s)


@pytest.fixture
def trusting(monkeypatch):
    """Workers that refuse nothing, so that only the checker can object."""
    monkeypatch.setattr(worker, "examine", lambda *arguments: (findings.examine(*arguments)[0], []))
    monkeypatch.setattr(Partition, "drop_if_stale", lambda *_: False)


def assert_caught(complaint, seeds=100):
    for seed in range(seeds):
        try:
            Simulation(seed).run()
        except Violation as violation:
            if complaint in str(violation):
                return
    pytest.fail(f"No seed gave: {complaint}")


def test_it_fails_without_fencing(monkeypatch, trusting):
    monkeypatch.setattr(MemoryKafka, "is_current", lambda *_: True)
    assert_caught("repeated")


def test_it_fails_if_a_restore_ignores_claims(monkeypatch, trusting):
    monkeypatch.setattr(MemoryKafka, "claims", lambda _: set())
    assert_caught("repeated", seeds=1000)


def test_it_fails_without_restoring_the_learners(monkeypatch, trusting):
    start = Partition.start

    def start_afresh(partition, checkpoint):
        partition.replica.table = Table()
        start(partition, checkpoint)

    monkeypatch.setattr(Partition, "start", start_afresh)
    assert_caught("differs from the replay")


def test_it_fails_if_workers_read_uncommitted(monkeypatch, trusting):
    read = MemoryKafka.read

    def fetch_uncommitted(kafka, place, start=0, most=None):
        return read(kafka, place, start, most, uncommitted=most is not None)

    monkeypatch.setattr(MemoryKafka, "read", fetch_uncommitted)
    assert_caught("never sent")


def test_it_fails_if_the_reader_reads_uncommitted(monkeypatch):
    monkeypatch.setattr(Simulation, "follow", lambda self, *where: self.kafka.read(*where, uncommitted=True))
    assert_caught("taken back")
