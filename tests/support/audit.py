"""The checker on a real cluster, through confluent-kafka."""

from contextlib import closing
from functools import partial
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
    "fetch.wait.max.ms": 50,
    "fetch.queue.backoff.ms": 10,
}


def read(pipeline, suffix, number):
    """A partition's committed records as (offset, key, value), up to its first open transaction."""
    with closing(Consumer(pipeline.config | READER | {"enable.partition.eof": True})) as consumer:
        consumer.assign([TopicPartition(pipeline.topic(suffix), number, OFFSET_BEGINNING)])
        while (message := consumer.poll(90)) is not None:
            if not message.error():
                yield message.offset(), message.key(), message.value()
            elif message.error().code() == KafkaError._PARTITION_EOF:
                return
        raise TimeoutError(f"cannot read partition {number} of {suffix}")


def audit(pipeline, witnesses=None):
    """Run the checker on all that is committed."""
    return check(partial(read, pipeline), *map(pipeline.partition_count, ("losses", "rerouted")), witnesses)


class Feed:
    """Mixed traffic for a pipeline, whose input topic it creates if need be."""

    def __init__(self, pipeline, partitions=3, **traffic):
        if not pipeline.partition_count("losses"):
            pipeline.create_topic("losses", partitions)
        self.pipeline, self.traffic, self.sent = pipeline, Traffic(0, partitions=partitions, **traffic), 0

    def send(self, count=500):
        producer = self.pipeline.producer()
        for partition, key, value in islice(self.traffic, count):
            producer.produce(self.pipeline.topic("losses"), value, key, partition)
        assert producer.flush(60) == 0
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

    def check(self):
        counts = audit(self.pipeline)
        assert counts.total() == self.sent
        return counts
