"""The checker on a real cluster, through confluent-kafka."""

from contextlib import closing, contextmanager
from itertools import islice

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from tests.support.checker import check
from tests.support.pipeline import eventually
from tests.support.traffic import Traffic

READER = {
    "group.id": "unused",
    "enable.auto.commit": False,
    "isolation.level": "read_committed",
    "auto.offset.reset": "error",
    "fetch.wait.max.ms": 10,
    "fetch.queue.backoff.ms": 10,
}


@contextmanager
def reading(pipeline):
    """A function that gives a partition's committed records as (offset, key, value), up to any open transaction."""

    def read(suffix, number):
        consumer.list_topics(pipeline.topic(suffix), 90)  # Or it waits a second before it looks for the leader.
        consumer.assign([TopicPartition(pipeline.topic(suffix), number, OFFSET_BEGINNING)])
        while (message := consumer.poll(90)) is not None:
            if not message.error():
                yield message.offset(), message.key(), message.value()
            elif message.error().code() == KafkaError._PARTITION_EOF:
                return
        raise TimeoutError(f"cannot read partition {number} of {suffix}")

    with closing(Consumer(pipeline.config | READER | {"enable.partition.eof": True})) as consumer:
        yield read


def audit(pipeline, witnesses=None, reader=reading, **defaults):
    """Run the checker on all that is committed."""
    with reader(pipeline) as read:
        return check(read, *map(pipeline.partition_count, ("losses", "rerouted")), witnesses, **defaults)


class Feed:
    """Mixed traffic for a pipeline, whose input topic it creates if need be."""

    def __init__(self, pipeline, partitions=3, **traffic):
        if not pipeline.partition_count("losses"):
            pipeline.create_topic("losses", partitions)
        self.pipeline, self.traffic, self.sent = pipeline, Traffic(0, partitions=partitions, **traffic), 0
        self.producer = pipeline.producer(reconnect_backoff_max_ms=500)

    def send(self, count=500):
        for partition, key, value in islice(self.traffic, count):
            self.producer.produce(self.pipeline.topic("losses"), value, key, partition)
        assert self.producer.flush(60) == 0
        self.sent += count

    def answered(self):
        return sum(len(self.pipeline.messages(suffix, 0)) for suffix in ("decisions", "rejected"))

    def drain(self, count=500):
        """Send some more, and wait until all are answered."""
        self.send(count)
        eventually(lambda: self.answered() >= self.sent)

    def audit(self):
        self.drain()
        return self.check()

    def check(self, **defaults):
        counts = audit(self.pipeline, **defaults)
        assert counts.total() == self.sent
        return counts
