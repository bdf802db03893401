import pytest

from regretd.local.broker import Broker
from tests.support.pipeline import Pipeline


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
