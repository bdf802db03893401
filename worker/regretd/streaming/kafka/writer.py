"""Writing whole batches, inside a transaction or not."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from kafka import KafkaProducer, OffsetAndMetadata, TopicPartition

from regretd.streaming.kafka import batches, internals
from regretd.streaming.kafka.clients import connect, translated
from regretd.streaming.log import Write
from regretd.streaming.settings import Connection, Topics
from regretd.streaming.stream import Place, Stream

BATCH_BYTES = 1_000_000  # Within Kafka's default limit


class Writer:
    """After any failure, close it and make another: its transaction's offsets would leak into the next."""

    def __init__(
        self,
        connection: Connection,
        topics: Topics,
        streams: Iterable[Stream],
        timeout_ms: int,
        transactional_id: str | None = None,
        batch_bytes: int = BATCH_BYTES,
    ) -> None:
        self._names = {stream: topics.of(stream) for stream in Stream}
        self._timeout_s, self._batch_bytes, self._transactional = timeout_ms / 1000, batch_bytes, bool(transactional_id)
        self._producer = connect(
            KafkaProducer,
            connection,
            transactional_id=transactional_id,
            transaction_timeout_ms=timeout_ms,
            max_block_ms=timeout_ms,
            # Most transactions begin with one retry, while the last one's markers are written.
            retry_backoff_ms=1 if transactional_id else 100,
        )
        try:
            with translated("Starting a producer"):
                internals.never_split(self._producer)
                self.partitions = {each: len(self._producer.partitions_for(topics.of(each))) for each in streams}
                if transactional_id:
                    self._producer.init_transactions()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        internals.discard(self._producer)

    def send(self, writes: Sequence[Write]) -> dict[Place, int]:
        """Wait until all are acknowledged, and return where each place ends."""
        with translated("Sending"):
            if self._transactional:
                self._producer.begin_transaction()
            framed = [
                (place, batch)
                for place, keys, values in writes
                for batch in batches.frame(keys, values, self._batch_bytes)
            ]
            sent = [
                (place, internals.enqueue(self._producer, self._partition(place), *batch)) for place, batch in framed
            ]
            internals.wake(self._producer)
            deadline = time.monotonic() + self._timeout_s
            return {place: internals.acknowledged(self._producer, batch, deadline) for place, batch in sent}

    def commit(self, offsets: Mapping[Place, int], token: Any) -> bool:
        """Returns whether a copy of the commit may still be on its way, to end a later transaction early."""
        positions = {self._partition(place): OffsetAndMetadata(offset, "", -1) for place, offset in offsets.items()}
        with translated("Committing"):
            return internals.commit(self._producer, positions, token, time.monotonic() + self._timeout_s)

    def _partition(self, place: Place) -> TopicPartition:
        stream, number = place
        if stream in (Stream.OUTPUT, Stream.REJECTED):  # Users may have created these with fewer partitions.
            number %= self.partitions[stream]
        return TopicPartition(self._names[stream], number)
