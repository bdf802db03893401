"""Writing columns to places, inside transactions or not. After any failure, close the writer and make another."""

import contextlib
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from kafka import KafkaConsumer, TopicPartition
from kafka.protocol.producer import TxnOffsetCommitRequest

from regretd.errors import Refusal
from regretd.streaming.kafka import batches, internals
from regretd.streaming.kafka.brokers import Brokers
from regretd.streaming.kafka.clients import connect, translated, tunables
from regretd.streaming.kafka.exchange import persist
from regretd.streaming.kafka.link import Throttling
from regretd.streaming.kafka.producer import Producer
from regretd.streaming.kafka.transactor import CLAIM_VERSION, Transactor
from regretd.streaming.log import Write
from regretd.streaming.settings import Connection, Topics
from regretd.streaming.stream import Place, Stream

BATCH_BYTES = 1_000_000  # Within Kafka's default limit

_BEGUN_EARLY_FOR = 0.25  # Of the time-out, at most. The rest is kept for the commit.


class Writer:
    """A producer cannot begin a transaction until its last one's markers are written, so two take turns."""

    def __init__(
        self,
        connection: Connection,
        topics: Topics,
        streams: Iterable[Stream],
        timeout_ms: int,
        transactional_id: str | None = None,
        batch_bytes: int = BATCH_BYTES,
        throttling: Throttling | None = None,
    ) -> None:
        self._names = {stream: topics.of(stream) for stream in Stream}
        self._timeout_s, self._batch_bytes = timeout_ms / 1000, batch_bytes
        self._client = connect(KafkaConsumer, connection, retry_backoff_ms=20)  # It only finds and dials brokers.
        self._brokers = brokers = Brokers(self._client, throttling)
        self._for_group = Brokers(self._client, throttling)  # A broker takes one link's requests in turn.
        config, wanted = tunables(connection), {stream: topics.of(stream) for stream in streams}
        self._take_id = partial(Transactor, brokers, self._for_group, config, timeout_ms, group=topics.name)
        try:
            if transactional_id and internals.newest_version(self._client, TxnOffsetCommitRequest) < CLAIM_VERSION:
                raise Refusal(
                    "This cluster cannot refuse the commit of a worker that has lost its partitions, so events could "
                    f"be decided twice. It needs version {CLAIM_VERSION} of TxnOffsetCommit, as in Kafka 2.5"
                )
            with self._doing("Starting a producer"):
                brokers.follow(wanted.values())
                self.partitions = persist(brokers, lambda: {s: brokers.partition_count(t) for s, t in wanted.items()})
                # No --instance-id has a plus sign, so the second id is no other worker's first.
                names = (transactional_id, f"{transactional_id}+") if transactional_id else ()
                self._turns = deque(map(self._take_id, names))
                self._plain = None if names else Producer(brokers, config, timeout_ms)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._brokers.close()
        self._for_group.close()
        self._client.close(autocommit=False)

    @property
    def in_transaction(self) -> bool:
        return self._turns[0].begun

    def begin(self, places: Iterable[Place]) -> None:
        """Optional: spare `send` the wait for the coordinator, if it writes to no other places."""
        with self._doing("Beginning a transaction"):
            self._turns[0].begin({self._partition(place) for place in places})

    def send(self, writes: Sequence[Write]) -> dict[Place, int]:
        """Wait until all are acknowledged, and return where each place ends."""
        queues = defaultdict(list)
        for place, keys, values in writes:
            queues[self._partition(place)].append((keys, values))
        with self._doing("Sending"):
            sender = self._plain or self._in_good_time()
            ends = sender.send(
                {partition: batches.frame(parts, self._batch_bytes) for partition, parts in queues.items()}
            )
        return {place: ends[partition] for place, _, _ in writes if (partition := self._partition(place)) in ends}

    def claim(self, offsets: Mapping[Place, int], member: Any) -> None:
        with self._doing("Committing"):
            self._in_good_time().claim({self._partition(place): offset for place, offset in offsets.items()}, member)

    def commit(self) -> bool:
        """Returns whether a copy of the commit may still be on its way, to end a later transaction early."""
        with self._doing("Committing"):
            repeated = self._turns[0].commit()
        self._turns.rotate()
        return repeated

    def _in_good_time(self) -> Transactor:
        """Slow deciding must not use up a transaction's time. Taking the id again aborts one that is still empty."""
        current = self._turns[0]
        if current.empty_for_s > _BEGUN_EARLY_FOR * self._timeout_s:
            self._turns[0] = self._take_id(current.name)
        return self._turns[0]

    @contextlib.contextmanager
    def _doing(self, what: str) -> Iterator[None]:
        self._brokers.deadline_s = self._for_group.deadline_s = time.monotonic() + self._timeout_s
        with translated(what):
            yield

    def _partition(self, place: Place) -> TopicPartition:
        stream, number = place
        if stream in (Stream.OUTPUT, Stream.REJECTED):  # Users may have created these with fewer partitions.
            number %= self.partitions[stream]
        return TopicPartition(self._names[stream], number)
