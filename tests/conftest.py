import pytest
from hypothesis import HealthCheck, settings

from regretd.streaming.warming import warm_up

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _compiled():
    """Compile once, here, so that no worker that a test starts has to."""
    warm_up()
