"""What workers get through with no operator."""

import os
import signal
import time
from contextlib import closing

import psutil
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions, OffsetSpec
from kafka import KafkaAdminClient

from regretd.local.broker import Broker
from tests.support.audit import Feed
from tests.support.pipeline import Pipeline, eventually
from tests.support.proxy import Api

OUTAGE_S = float(os.environ.get("REGRETD_TEST_OUTAGE_S", 3))


@pytest.fixture(scope="module")
def own_broker(tmp_path_factory):
    forgetful = {
        "transactional.id.expiration.ms": "2000",
        "transaction.remove.expired.transaction.cleanup.interval.ms": "200",
    }
    with Broker(tmp_path_factory.mktemp("own"), properties=forgetful) as running:
        yield running
        running.kill()


@pytest.fixture
def apart(own_broker, tmp_path):
    """A pipeline on a broker that no other module uses."""
    with Pipeline(own_broker.address, tmp_path) as fresh:
        yield fresh


def add_partitions(feed, count):
    [added] = feed.pipeline.admin.create_partitions([NewPartitions(feed.pipeline.topic("losses"), count)]).values()
    added.result()
    eventually(lambda: feed.pipeline.partition_count("losses") == count)
    feed.traffic.partitions, feed.producer = count, feed.pipeline.producer()


def test_lost_group_offsets_and_a_trimmed_rerouted_topic(pipeline):
    feed = Feed(pipeline)
    worker = pipeline.start()
    feed.drain()

    def rerouted_start():
        [found] = pipeline.admin.list_offsets(
            {TopicPartition(pipeline.topic("rerouted"), 0): OffsetSpec.earliest()}
        ).values()
        return found.result().offset

    eventually(rerouted_start)
    assert worker.stop() == 0
    [deleted] = pipeline.admin.delete_consumer_groups([pipeline.name]).values()  # As expiry does, after a week
    deleted.result()
    pipeline.start()
    assert feed.audit()


def test_an_expired_transactional_id(apart):
    feed = Feed(apart)
    worker = apart.start()
    feed.drain()
    with closing(KafkaAdminClient(bootstrap_servers=apart.brokers)) as admin:
        eventually(lambda: not any(admin.list_transactions().values()))
    assert feed.audit()
    assert worker.metrics()["transactions_total", "aborted"] > 0


@pytest.mark.parametrize("static", [False, True], ids=["dynamic", "restarted static leader"])
def test_added_input_partitions(pipeline, static):
    feed, flags = Feed(pipeline, partitions=2), ("--instance-id", "one", "--session-timeout-ms", 60_000) * static
    worker = pipeline.start(*flags)
    feed.drain()
    if static:
        assert worker.stop() == 0
        pipeline.start(*flags)
    add_partitions(feed, 5)
    assert feed.audit()
    assert pipeline.partition_count("rerouted") == 2


def test_four_workers_start_together_on_no_topics(pipeline):
    workers = [pipeline.launch() for _ in range(4)]
    for worker in workers:
        worker.wait_until_ready()
    eventually(lambda: sorted(each.metrics()["partitions", "running"] for each in workers) == [1, 1, 2, 2])
    assert Feed(pipeline, partitions=6).audit()
    assert [worker.process.poll() for worker in workers] == [None] * 4


@pytest.mark.timeout(OUTAGE_S + 300)
def test_a_broker_that_is_away(apart, own_broker):
    feed = Feed(apart)
    worker = apart.start()
    feed.drain()
    process = psutil.Process(worker.process.pid)
    threads = process.num_threads()
    feed.send()
    own_broker.kill()
    eventually(lambda: worker.get("/readyz")[0] == 503)
    progress = worker.metrics()["last_progress_timestamp_seconds",]
    time.sleep(OUTAGE_S)
    assert (worker.get("/healthz")[0], worker.get("/readyz")[0]) == (200, 503)
    assert worker.metrics()["last_progress_timestamp_seconds",] == progress

    own_broker.start()
    assert feed.audit()
    eventually(lambda: process.num_threads() <= threads + 1)


def test_a_worker_whose_fetches_vanish_does_not_look_idle(proxied, proxy):
    feed = Feed(proxied, partitions=1)
    worker = proxied.start("--client-property", "client_id=deaf")
    proxy.swallowed.add(("deaf", Api.FETCH))
    before = proxy.requests["deaf", Api.FETCH]
    eventually(lambda: proxy.requests["deaf", Api.FETCH] > before)
    feed.send()
    eventually(lambda: worker.metrics().get(("lag_records", "0")) == feed.sent)

    proxy.reset()
    proxy.cut("deaf")
    assert feed.audit()


def test_a_static_member_outlives_a_join_under_its_id_that_nobody_follows_up(pipeline):
    flags = ("--instance-id", "one", "--session-timeout-ms", 60_000)
    worker = pipeline.start(*flags)
    worker.process.send_signal(signal.SIGSTOP)
    pipeline.start(*flags).kill()
    worker.process.send_signal(signal.SIGCONT)
    pipeline.send([("k", {"losses": [0, 1]})])
    assert [decision["round"] for decision in pipeline.decisions(1)] == [2]
    assert worker.process.poll() is None
