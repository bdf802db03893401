"""Driving a Log or a Worker by hand, in this process."""

from contextlib import ExitStack, closing, contextmanager, suppress

from regretd.contract.settings import LearnerSettings, Limits
from regretd.engine.column import Column
from regretd.errors import Interrupted
from regretd.streaming.kafka.log import KafkaLog
from regretd.streaming.log import Assigned
from regretd.streaming.settings import Connection, Topics, WorkerSettings
from regretd.streaming.stream import Stream
from regretd.streaming.worker import Worker
from tests.support.pipeline import eventually

INPUT, OUTPUT, STATE, REROUTED = ((Stream[name], 0) for name in ("INPUT", "OUTPUT", "STATE", "REROUTED"))


@contextmanager
def kafka_logs(pipeline):
    """A function that opens a KafkaLog, under a client id and with worker settings."""
    with ExitStack() as stack:

        def open_log(client="regretd", *properties, **settings):
            connection = Connection(brokers=pipeline.brokers, client_property=(f"client_id={client}", *properties))
            topics = Topics(name=pipeline.name, partitions=1)
            return stack.enter_context(closing(KafkaLog(connection, topics, WorkerSettings(**settings), Limits())))

        yield open_log


def worker_on(log, **options):
    return Worker(log, WorkerSettings(), LearnerSettings(), Limits(), **options)


def step_until(condition, *workers):
    eventually(lambda: [worker.step() for worker in workers] and condition())


def assignments(*logs):
    """Poll until all are in one generation, and return the latest news of each."""
    news = {}

    def agreed():
        for log in logs:
            if isinstance(polled := log.poll(0.05, ()), Assigned):
                news[log] = polled
        generations = {getattr(each.token, "generation_id", each.token) for each in news.values()}
        settled = len(news) == len(logs) and len(generations) == 1 and not any(log.joining for log in logs)
        return settled and any(each.partitions for each in news.values())

    eventually(agreed)
    return [news[log] for log in logs]


def write(place, *values):
    """Each value is its own key."""
    return place, Column.of(values), Column.of(values)


def claim_and_commit(log, offsets, token):
    log.claim(offsets, token)
    log.commit()


def values_until(log, place, end):
    """Poll a place that is being read, until its position reaches `end`."""
    polled = []
    eventually(lambda: polled.extend(log.poll(0.05, ())) or (polled and polled[-1].next_offset >= end))
    assert {fetched.place for fetched in polled} == {place}
    return [value for fetched in polled for value in fetched.records.values.tolist()]


def persist(action):
    """Try until Kafka plays along, where a short time limit might pass on a busy machine."""

    def attempt():
        with suppress(Interrupted):
            return [action()]

    return eventually(attempt)[0]
