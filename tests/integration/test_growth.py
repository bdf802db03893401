"""State that outgrows a worker: alerts on a real Prometheus, then a refusal that loses nothing."""

import threading

import pytest

from regretd.errors import RegretdError
from regretd.local.ports import LOOPBACK, free_port
from regretd.monitoring.server import MetricsServer
from regretd.monitoring.settings import Monitoring
from regretd.streaming.memory import MemoryWatch
from tests.deploy.files import ALERTS_FILE
from tests.support.inline import step_until, stepped_worker, work
from tests.support.machine import MIB, machine
from tests.support.pipeline import eventually
from tests.support.prometheus import Prometheus

WIDE = {"ask": {"experts": 50_000}, "settings": {"top": 1}}


def raised(prometheus):
    return {labels["alertname"] for labels, _ in prometheus.query("ALERTS")}


def test_growth_raises_alerts_and_then_stops_the_worker_with_nothing_lost(pipeline, tmp_path):
    pipeline.create_topic("losses", 1)
    pipeline.send((f"early-{n}", WIDE) for n in range(10))
    port = free_port()
    with stepped_worker(pipeline, max_state_bytes=100 * MIB) as worker:
        MetricsServer(Monitoring(metrics_port=port)).collector.worker = worker
        worker.memory = MemoryWatch(machine(tmp_path / "machine", available=250))
        step_until(worker, lambda: worker.totals.events.total() == 10)
        late = int(10 * 0.75 / worker.fill_ratio) - 10
        pipeline.send((f"late-{n}", WIDE) for n in range(late))
        step_until(worker, lambda: worker.totals.events.total() == 10 + late)
        worker.memory.check([worker.partitions[0].replica.table], 1)
        with Prometheus(tmp_path / "prometheus", [f"{LOOPBACK}:{port}"], [ALERTS_FILE]) as prometheus:
            eventually(lambda: raised(prometheus) == {"RegretdMemoryLow", "RegretdPartitionFilling"})

        machine(tmp_path / "machine", available=150)
        pipeline.send((f"last-{n}", WIDE) for n in range(5))
        with pytest.raises(RegretdError, match="running out of memory"):
            worker.run(threading.Event())

    work(pipeline, 15 + late - worker.totals.events.total())
    assert len({decision["key"] for decision in pipeline.decisions(15 + late)}) == 15 + late


def test_a_worker_that_keeps_dying_raises_an_alert(pipeline, tmp_path, monkeypatch):
    port = free_port()
    monkeypatch.setattr("tests.support.pipeline.free_port", lambda: port)
    with Prometheus(tmp_path / "prometheus", [f"{LOOPBACK}:{port}"], [ALERTS_FILE]) as prometheus:
        for restarts in range(4):
            assert "RegretdWorkerRestarting" not in raised(prometheus)
            worker, query = pipeline.launch(), f"changes(process_start_time_seconds[30m]) == {restarts}"
            eventually(lambda query=query: prometheus.query(query))
            worker.kill()
        eventually(lambda: prometheus.query('ALERTS{alertname="RegretdWorkerRestarting", alertstate="firing"}'))
