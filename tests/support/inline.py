"""Workers and commands inside the test's own process, which spares each the time that Python takes to start."""

from contextlib import closing, contextmanager

import pytest
from click.testing import CliRunner

from regretd.cli.loading import load
from regretd.cli.main import regretd
from regretd.contract.settings import LearnerSettings, Limits
from regretd.errors import RegretdError
from regretd.streaming.kafka.log import KafkaLog
from regretd.streaming.settings import Connection, Topics, WorkerSettings
from regretd.streaming.worker import Worker
from tests.support.pipeline import eventually

_MODELS = {"connection": Connection, "topics": Topics, "settings": WorkerSettings, "limits": Limits}


@contextmanager
def stepped_worker(pipeline, **flags):
    """A worker that moves only within `step_until`."""
    models = load(_MODELS, {"brokers": pipeline.brokers, "name": pipeline.name} | flags, None)
    with closing(KafkaLog(**models)) as log:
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
