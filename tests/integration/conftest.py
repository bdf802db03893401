import pytest

from regretd.local.broker import Broker
from tests.support.cluster import Cluster
from tests.support.pipeline import Pipeline
from tests.support.proxy import Proxy


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    quick_cleaning = {"log.cleaner.backoff.ms": "500", "group.min.session.timeout.ms": "1000"}
    with Broker(tmp_path_factory.mktemp("kafka"), properties=quick_cleaning) as running:
        yield running
        running.kill()


@pytest.fixture
def pipeline(broker, tmp_path):
    with Pipeline(broker.address, tmp_path) as fresh:
        yield fresh


@pytest.fixture(scope="session")
def proxy():
    with Proxy() as listening:
        yield listening


@pytest.fixture(scope="session")
def proxied_broker(proxy, tmp_path_factory):
    impatient = {"log.cleaner.backoff.ms": "200", "group.min.session.timeout.ms": "1000"}
    with Cluster(tmp_path_factory.mktemp("proxied"), 1, properties=impatient, advertise=proxy.listen) as running:
        yield running


@pytest.fixture
def proxied(proxied_broker, proxy, tmp_path):
    """A pipeline whose every connection passes through `proxy`."""
    with Pipeline(proxied_broker.address, tmp_path) as fresh:
        yield fresh
        proxy.reset()
