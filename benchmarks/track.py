"""The broker on which all entrants run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from regretd.local.broker import Broker

PARTITIONS = 6
TIMEOUT_S = 60

# A deleted topic frees its gigabytes at once.
BROKER_PROPERTIES = {"log.segment.delete.delay.ms": "0", "log.initial.task.delay.ms": "0"}


class Track:
    def __init__(self, broker: Broker, folder: Path) -> None:
        self.address = broker.address
        self.folder = folder
        self.broker_process = psutil.Process(broker.pid)
        self.admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})  # Silent when the broker ends.
        self._serials = count()

    @contextmanager
    def fresh_name(self) -> Iterator[str]:
        """A name not used before. All topics that have it in theirs are deleted afterwards."""
        name = f"race{next(self._serials):04}"
        yield name
        topics = [topic for topic in self.admin.list_topics(timeout=TIMEOUT_S).topics if name in topic]
        for deleted in self.admin.delete_topics(topics).values():
            deleted.result()

    @contextmanager
    def input_topic(self) -> Iterator[str]:
        with self.fresh_name() as name:
            yield self.create_topic(f"{name}-losses")

    def create_topic(self, topic: str) -> str:
        self.admin.create_topics([NewTopic(topic, PARTITIONS)])[topic].result()
        return topic

    @contextmanager
    def consumer(self, settings: dict[str, object] | None = None) -> Iterator[Consumer]:
        """A reader of committed records, which joins no group and commits nothing."""
        defaults = {"bootstrap.servers": self.address, "group.id": "onlooker", "enable.auto.commit": False}
        consumer = Consumer(defaults | (settings or {}))
        try:
            yield consumer
        finally:
            consumer.close()

    def end_offsets(self, topic: str) -> list[int]:
        with self.consumer() as consumer:
            return [consumer.get_watermark_offsets(partition, TIMEOUT_S)[1] for partition in partitions_of(topic)]


def partitions_of(topic: str, offsets: list[int] | None = None) -> list[TopicPartition]:
    return [TopicPartition(topic, number, offset) for number, offset in enumerate(offsets or [0] * PARTITIONS)]


@contextmanager
def open_track(jvm_flags: Sequence[str]) -> Iterator[Track]:
    with TemporaryDirectory(prefix="regretd-race-") as folder:
        broker = Broker(Path(folder, "broker"), properties=BROKER_PROPERTIES, jvm_flags=jvm_flags)
        with broker:
            yield Track(broker, Path(folder))
