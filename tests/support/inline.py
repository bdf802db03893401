"""Workers and commands inside the test's own process, which spares each the time that Python takes to start."""

from contextlib import ExitStack, closing, contextmanager
from unittest.mock import patch

import pytest
from click.testing import CliRunner

from regretd.cli.loading import load
from regretd.cli.main import regretd
from regretd.contract.settings import LearnerSettings, Limits
from regretd.errors import RegretdError
from regretd.streaming.kafka.admin import Admin
from regretd.streaming.kafka.log import KafkaLog
from regretd.streaming.settings import Connection, Topics, WorkerSettings
from regretd.streaming.worker import Worker
from tests.support.pipeline import Pipeline, eventually

_MODELS = {"connection": Connection, "topics": Topics, "settings": WorkerSettings, "limits": Limits}


class QuickPipeline(Pipeline):
    """For tests that send often: an idempotent producer waits half a second for its id."""

    def producer(self, **config):
        return super().producer(**{"enable_idempotence": False, "max_in_flight": 1} | config)


@contextmanager
def stepped_worker(pipeline, **flags):
    """A worker that moves only within `step_until`."""
    models = load(_MODELS, {"brokers": pipeline.brokers, "name": pipeline.name} | flags, None)
    with ExitStack() as stack:
        # A log that refuses to open counts on the end of the process to close its admin client.
        with patch("regretd.streaming.kafka.log.Admin", lambda *given: stack.enter_context(closing(Admin(*given)))):
            log = stack.enter_context(closing(KafkaLog(**models)))
        yield Worker(log, models["settings"], LearnerSettings(), log.limits)


def step_until(worker, condition):
    eventually(lambda: worker.step() and condition())


def work(pipeline, events, **flags):
    """Run a worker until it is ready and has dealt with this many events, and return its totals."""
    with stepped_worker(pipeline, **flags) as worker:
        totals = worker.totals
        step_until(worker, lambda: worker.ready and totals.events.total() + totals.rejections.total() >= events)
    return totals


def failure(pipeline, events=0, **flags):
    """Why a worker stops."""
    with pytest.raises(RegretdError) as caught:
        work(pipeline, events, **flags)
    return caught.value


def command(pipeline, name, *flags, **options):
    """What a command prints. Its errors are raised."""
    arguments = [name, "--brokers", pipeline.brokers, "--name", pipeline.name, *map(str, flags)]
    result = CliRunner().invoke(regretd, arguments, catch_exceptions=False, **options)
    assert result.exit_code == 0, result.output
    return result.stdout
