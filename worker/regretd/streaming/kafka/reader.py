"""Reading committed records in whole batches, with one fetch in flight to each broker."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import UUID

from kafka import KafkaConsumer, TopicPartition, errors
from kafka.protocol.consumer import FetchRequest

from regretd.streaming.kafka import batches, internals
from regretd.streaming.kafka.brokers import Brokers, check
from regretd.streaming.kafka.clients import connect, translated
from regretd.streaming.kafka.link import Link, Receipt, Throttling, answering
from regretd.streaming.log import Fetched
from regretd.streaming.settings import Connection, Topics
from regretd.streaming.stream import Place, Stream

_BYTES_PER_POLL = 32 * 2**20  # A compressed fetch may inflate to far more.
_CLOSE_WITHIN_MS = 2000
_RETRY_S = 0.02
_READ_COMMITTED, _UNKNOWN = 1, -1
_BY_NAME, _BY_ID = 11, 13  # Versions of Fetch


@dataclass(eq=False)
class _Cursor:
    """One reading of a place. A seek makes another, which voids what was asked for this one."""

    place: Place
    partition: TopicPartition
    offset: int
    runs: Iterator[Fetched] | None = None  # What has come, and is not yet handed out
    stable_end: int = 0
    rests_until_s: float = 0  # After an error
    replica: int = -1  # The broker in the client's rack, if the leader named one
    replica_until_s: float = 0


class _Fetch(NamedTuple):
    node: int
    receipt: Receipt
    cursors: dict[tuple[str | UUID, int], _Cursor]


class Reader:
    """Its consumer keeps the metadata and, given a group, the membership. It is never polled."""

    def __init__(
        self,
        connection: Connection,
        topics: Topics,
        most_batch_bytes: int = 2**29,
        throttling: Throttling | None = None,
        **group: Any,
    ) -> None:
        self._names = {stream: topics.of(stream) for stream in Stream}
        self._most_batch_bytes = most_batch_bytes
        self.consumer = connect(KafkaConsumer, connection, retry_backoff_ms=20, **group)
        self._config, self._brokers = self.consumer.config, Brokers(self.consumer, throttling)
        self._cursors: dict[Place, _Cursor] = {}  # Those that have waited longest come first.
        self._fetches: dict[Link, _Fetch] = {}
        self._ends: dict[Place, int] = {}
        self._ids: dict[str, UUID] = {}  # By name

    def keep_to(self, ids: Mapping[Stream, str]) -> None:
        """Never read a topic that takes the name of one of these, if the brokers can be asked by id."""
        if internals.newest_version(self.consumer, FetchRequest) >= _BY_ID:
            self._ids = {self._names[stream]: UUID(id_) for stream, id_ in ids.items()}

    def close(self) -> None:
        self._brokers.close()
        self.consumer.close(autocommit=False, timeout_ms=_CLOSE_WITHIN_MS)

    def assign(self, offsets: Mapping[Place, int]) -> None:
        """Read just these."""
        self._brokers.follow({self._names[stream] for stream, _ in offsets})
        self._cursors.clear()
        self._ends.clear()
        for place, offset in offsets.items():
            self.read_from(place, offset)

    def read_from(self, place: Place, offset: int) -> None:
        self._cursors[place] = _Cursor(place, TopicPartition(self._names[place[0]], place[1]), offset)

    def stop_reading(self, place: Place) -> None:
        self._cursors.pop(place, None)

    def end(self, place: Place) -> int:
        return self._ends.get(place, 0)

    def poll(self, wait_s: float, busy: Collection[Place] = ()) -> list[Fetched]:
        until_s = time.monotonic() + wait_s
        wanted = [cursor for place, cursor in self._cursors.items() if place not in busy]
        with translated("Fetching"):
            polled = self._hand_out(wanted)
            while not polled:
                self._ask()
                self._hear(min(until_s - time.monotonic(), _RETRY_S))
                polled = self._hand_out(wanted)
                if time.monotonic() >= until_s:
                    break
            # Under backlog the broker can work meanwhile. Otherwise an early answer would be stale when it was read.
            if any(cursor.offset < cursor.stable_end for cursor in wanted):
                self._ask()
        return polled

    def _hand_out(self, cursors: list[_Cursor]) -> list[Fetched]:
        polled: list[Fetched] = []
        size = 0
        for cursor in cursors:
            while cursor.runs and size < _BYTES_PER_POLL:
                if run := next(cursor.runs, None):
                    polled.append(run)
                    cursor.offset, size = run.next_offset, size + len(run.records.values.data)
                    self._cursors[cursor.place] = self._cursors.pop(cursor.place)
                else:
                    cursor.runs = None
        return polled

    def _ask(self) -> None:
        now_s, shares = time.monotonic(), defaultdict(list)
        for cursor in self._cursors.values():
            if now_s >= cursor.rests_until_s:
                try:
                    near = now_s < cursor.replica_until_s
                    shares[cursor.replica if near else self._brokers.leader(cursor.partition)].append(cursor)
                except errors.RetriableError:
                    self._rest([cursor])
        asked = {cursor for fetch in self._fetches.values() for cursor in fetch.cursors.values()}
        for node in shares.keys() - {fetch.node for fetch in self._fetches.values()}:
            if cursors := [cursor for cursor in shares[node] if not cursor.runs and cursor not in asked]:
                # A fetch that waited for these would hold up the ones that it leaves out.
                request = self._request(cursors, may_wait=not any(cursor.runs for cursor in shares[node]))
                try:
                    link = self._brokers.link(node, _RETRY_S)
                    receipt = link.send(request, self._brokers.patience_s)
                    self._fetches[link] = _Fetch(node, receipt, {self._address(cursor): cursor for cursor in cursors})
                except errors.RetriableError:
                    self._rest(cursors)

    def _address(self, cursor: _Cursor) -> tuple[str | UUID, int]:
        topic, number = cursor.partition
        return self._ids.get(topic, topic), number

    def _request(self, cursors: list[_Cursor], may_wait: bool) -> Any:
        """A broker fills its answer in the order asked, so that order is kept, even if a topic comes up twice."""
        config, topics = self._config, list[tuple[str | UUID, list[Any]]]()
        for cursor in cursors:
            topic, number = self._address(cursor)
            if not topics or topics[-1][0] != topic:
                topics.append((topic, []))
            epoch = self._brokers.leader_epoch(cursor.partition)
            for_followers = (_UNKNOWN, _UNKNOWN) if self._ids else (_UNKNOWN,)
            topics[-1][1].append((number, epoch, cursor.offset, *for_followers, config["max_partition_fetch_bytes"]))
        return FetchRequest(
            version=_BY_ID if self._ids else _BY_NAME,
            max_wait_ms=config["fetch_max_wait_ms"] if may_wait else 0,
            min_bytes=config["fetch_min_bytes"],
            max_bytes=config["fetch_max_bytes"],
            isolation_level=_READ_COMMITTED,
            topics=topics,
            forgotten_topics_data=[],
            rack_id=config["client_rack"],
        )

    def _hear(self, wait_s: float) -> None:
        ready, patience_s = answering(self._fetches, wait_s), self._brokers.patience_s
        overdue = [link for link in self._fetches if time.monotonic() - link.sent_at_s > patience_s]
        for link in {*ready, *overdue}:
            _, receipt, cursors = self._fetches.pop(link)
            try:
                answer = receipt.answer(patience_s if link in ready else 0.001)
                check([(answer.error_code, "a fetch")])
            except errors.RetriableError:
                self._rest(cursors.values())
                continue
            for topic in answer.responses:
                for part in topic.partitions:
                    cursor = cursors[topic.topic_id if self._ids else topic.topic, part.partition_index]
                    if self._cursors.get(cursor.place) is cursor:
                        self._take(cursor, part)

    def _take(self, cursor: _Cursor, part: Any) -> None:
        if part.error_code:
            error = errors.for_code(part.error_code)
            if not error.retriable and cursor.replica < 0:  # Only the leader's word is final.
                raise error(f"{cursor.partition.topic}, partition {cursor.partition.partition}, offset {cursor.offset}")
            self._rest([cursor])
            return
        if part.preferred_read_replica >= 0:
            cursor.replica = part.preferred_read_replica
            cursor.replica_until_s = time.monotonic() + self._config["metadata_max_age_ms"] / 1000
        self._ends[cursor.place], cursor.stable_end = part.high_watermark, part.last_stable_offset
        if part.records:
            aborted = [(each.first_offset, each.producer_id) for each in part.aborted_transactions or ()]
            cursor.runs = batches.decode(cursor.place, cursor.offset, part.records, aborted, self._most_batch_bytes)

    def _rest(self, cursors: Collection[_Cursor]) -> None:
        self._brokers.look_again()
        for cursor in cursors:
            cursor.rests_until_s, cursor.replica, cursor.replica_until_s = time.monotonic() + _RETRY_S, -1, 0
