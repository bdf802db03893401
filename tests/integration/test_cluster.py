"""Reading and writing where there is more than one broker to ask."""

from contextlib import closing

import pytest
from confluent_kafka.admin import NewTopic

from regretd.streaming.kafka.reader import Reader
from regretd.streaming.kafka.writer import Writer
from regretd.streaming.settings import Connection, Topics
from regretd.streaming.stream import Stream
from tests.support.cluster import Cluster
from tests.support.logs import INPUT, values_until, write
from tests.support.pipeline import Pipeline, eventually


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    by_rack = {"replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector"}
    nodes = Cluster(tmp_path_factory.mktemp("racks"), properties=by_rack)
    for node, broker in enumerate(nodes.brokers, 1):
        broker.properties["broker.rack"] = f"rack-{node}"
    with nodes:
        yield nodes


@pytest.mark.parametrize("leaving", [1, 2], ids=["the leader", "the replica in the rack"])
def test_both_go_on_when_a_broker_leaves(cluster, tmp_path, leaving):
    connection = Connection(brokers=cluster.address, client_property=["client_rack=rack-2"])
    with Pipeline(cluster.address, tmp_path) as pipeline:
        name, topics = pipeline.topic("losses"), Topics(name=pipeline.name)
        eventually(lambda: len(pipeline.admin.list_topics(timeout=60).brokers) == 3)
        pipeline.admin.create_topics([NewTopic(name, 1, replica_assignment=[[1, 2, 3]])])[name].result()
        with (
            closing(Writer(connection, topics, [Stream.INPUT], 60_000)) as writer,
            closing(Reader(connection, topics)) as reader,
        ):
            reader.assign({INPUT: 0})
            assert writer.send([write(INPUT, b"a")]) == {INPUT: 1}
            assert values_until(reader, INPUT, 1) == [b"a"]
            eventually(lambda: reader.poll(0.05) or [fetch.node for fetch in reader._fetches.values()] == [2])

            cluster.brokers[leaving - 1].stop()
            assert writer.send([write(INPUT, b"b"), write(INPUT, b"c")]) == {INPUT: 3}
            assert values_until(reader, INPUT, 3) == [b"b", b"c"]
            cluster.brokers[leaving - 1].start()
