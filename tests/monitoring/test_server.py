import time
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from regretd.monitoring.server import STUCK_AFTER_S, MetricsServer
from regretd.monitoring.settings import Monitoring


def statuses(server):
    def status(path):
        try:
            with urlopen(server.url.replace("/metrics", path), timeout=30) as response:
                return response.status
        except HTTPError as error:
            return error.code

    return status("/healthz"), status("/readyz")


def test_health_follows_the_loop_and_readiness_the_partitions():
    server = MetricsServer(Monitoring(metrics_port=0))
    assert statuses(server) == (200, 503)
    with urlopen(server.url, timeout=30) as response:
        assert b"regretd_build_info{" in response.read()

    server.collector.worker = worker = SimpleNamespace(stepped_at_s=time.time(), ready=False)
    assert statuses(server) == (200, 503)
    worker.ready = True
    assert statuses(server) == (200, 200)
    worker.stepped_at_s -= STUCK_AFTER_S + 1
    assert statuses(server)[0] == 503


def test_metrics_stay_on_loopback_unless_told_otherwise():
    assert MetricsServer(Monitoring(metrics_port=0)).url.startswith("http://127.0.0.1:")


@pytest.mark.parametrize("host", ["", "http://127.0.0.1", "é" * 70])
def test_what_is_no_host_is_a_bad_setting(host):
    with pytest.raises(ValueError, match="metrics_host"):
        Monitoring(metrics_host=host)
