"""`regretd run`: the daemon."""

import gc
import logging
import threading
from contextlib import closing

import click

from regretd.cli.options import settings_options
from regretd.cli.tuning import tune_memory
from regretd.contract.settings import LearnerSettings, Limits
from regretd.monitoring import logs
from regretd.monitoring.settings import Monitoring
from regretd.signals import on_stop
from regretd.streaming.settings import Connection, Topics, WorkerSettings
from regretd.streaming.stream import Stream

logger = logging.getLogger(__name__)


@click.command()
@settings_options(
    connection=Connection,
    topics=Topics,
    settings=WorkerSettings,
    monitoring=Monitoring,
    defaults=LearnerSettings,
    limits=Limits,
)
def run(
    connection: Connection,
    topics: Topics,
    settings: WorkerSettings,
    monitoring: Monitoring,
    defaults: LearnerSettings,
    limits: Limits,
) -> None:
    """Run a worker: read events, learn, and publish decisions exactly once.

    Workers with one --name share the partitions. Learner settings are defaults for new learners.
    """
    stop = threading.Event()
    on_stop(lambda *_: stop.set())
    logs.start(monitoring.log_format)
    tune_memory()

    from regretd.engine.engine import check_defaults
    from regretd.monitoring.server import MetricsServer
    from regretd.streaming.kafka.log import KafkaLog
    from regretd.streaming.warming import warm_up
    from regretd.streaming.worker import Worker

    check_defaults(defaults)
    server = MetricsServer(monitoring)
    with closing(KafkaLog(connection, topics, settings, limits)) as log:
        logger.info("Reading %s from %s; metrics at %s", topics.of(Stream.INPUT), connection.brokers, server.url)
        warm_up()
        gc.freeze()
        server.collector.worker = worker = Worker(log, settings, defaults, log.limits)
        worker.run(stop)
    logger.info("Stopped, after %d events", worker.totals.events.total() + worker.totals.rejections.total())
