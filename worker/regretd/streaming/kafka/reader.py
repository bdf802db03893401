"""Reading committed records in whole batches, with or without a group."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from kafka import KafkaConsumer, TopicPartition

from regretd.streaming.kafka import batches, internals
from regretd.streaming.kafka.clients import connect, translated
from regretd.streaming.log import Fetched
from regretd.streaming.settings import Connection, Topics
from regretd.streaming.stream import Place, Stream

_RUNS_PER_POLL = 16
_CLOSE_WITHIN_MS = 2000


class Reader:
    def __init__(self, connection: Connection, topics: Topics, most_batch_bytes: int = 2**29, **group: Any) -> None:
        self._names = {stream: topics.of(stream) for stream in Stream}
        self._streams = {name: stream for stream, name in self._names.items()}
        self._most_batch_bytes = most_batch_bytes
        self.consumer = connect(KafkaConsumer, connection, retry_backoff_ms=20, **group)
        internals.fetch_whole_batches(self.consumer, self._decode)
        internals.time_out_without_garbage(self.consumer)

    def close(self) -> None:
        self.consumer.close(autocommit=False, timeout_ms=_CLOSE_WITHIN_MS)

    def partition(self, place: Place) -> TopicPartition:
        return TopicPartition(self._names[place[0]], place[1])

    def assign(self, offsets: Mapping[Place, int]) -> None:
        """Read just these, without a group."""
        self.consumer.assign([self.partition(place) for place in offsets])
        for place, offset in offsets.items():
            self.read_from(place, offset)

    def read_from(self, place: Place, offset: int) -> None:
        with translated("Seeking"):
            self.consumer.seek(self.partition(place), offset)
            self.consumer.resume(self.partition(place))

    def poll(self, wait_s: float, busy: Collection[Place] = ()) -> list[Fetched]:
        resting = [self.partition(place) for place in busy]
        with translated("Fetching"):
            self.consumer.pause(*resting)
            polled = self.consumer.poll(1000 * wait_s, _RUNS_PER_POLL)
            self.consumer.resume(*resting)
        return [fetched for runs in polled.values() for fetched in runs]

    def end(self, place: Place) -> int:
        with translated("Fetching"):
            return self.consumer.highwater(self.partition(place)) or 0

    def _decode(self, source: TopicPartition, offset: int, fetch: bytes, aborted: Any) -> Iterator[Fetched]:
        place = (self._streams[source.topic], source.partition)
        return batches.decode(place, offset, fetch, aborted, self._most_batch_bytes)
