"""Following the committed records of one topic, outside any group."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing

from kafka.admin import OffsetSpec

from regretd.errors import Interrupted
from regretd.streaming.kafka import internals
from regretd.streaming.kafka.admin import Admin
from regretd.streaming.kafka.reader import Reader
from regretd.streaming.log import Fetched
from regretd.streaming.settings import Connection, Topics
from regretd.streaming.stream import Place, Stream

END_OF_TIME = 2**62

_WAIT_S = 0.2
_SILENCE_S = 30


class Follower:
    """Reads every partition from its start, or from a time on, and keeps its place from one connection to the next.

    If that place is gone, as when the topic was created again, it calls `on_start_over` and begins anew.
    """

    def __init__(
        self,
        connection: Connection,
        topics: Topics,
        stream: Stream,
        since_ms: int | None = None,
        on_start_over: Callable[[], None] = lambda: None,
    ) -> None:
        self._connection, self._topics, self._stream = connection, topics, stream
        self._since_ms, self._on_start_over = since_ms, on_start_over
        self._topic_id = ""
        self._offsets: dict[Place, int] = {}

    def connect(self) -> None:
        with closing(Admin(self._connection, self._topics)) as admin:
            topic = admin.require(self._stream)
            places = [(self._stream, number) for number in range(topic.partitions)]
            starts, self._ends = admin.offsets(places, OffsetSpec.EARLIEST), admin.offsets(places, OffsetSpec.LATEST)
            if self._offsets and (topic.id != self._topic_id or not self._is_within(starts, self._ends)):
                self._on_start_over()
                self._offsets = {}
            if self._since_ms is not None:
                starts = self._ends | admin.offsets_since(places, self._since_ms)
        self._topic_id, self._offsets = topic.id, starts | self._offsets
        self._reader = Reader(self._connection, self._topics)
        self._reader.assign(self._offsets)
        self._heard_at_s = time.monotonic()

    def close(self) -> None:
        self._reader.close()

    def poll(self) -> Iterator[Fetched]:
        """Each counts as read only once the caller asks for the next, so a fork in between misses none."""
        polled, name = self._reader.poll(_WAIT_S), self._topics.of(self._stream)
        if internals.topic_id(self._reader.consumer, name) not in ("", self._topic_id):  # Fetches go by name.
            raise Interrupted(f"The topic {name} was deleted and created again")
        for fetched in polled:
            yield fetched
            self._offsets[fetched.place], self._heard_at_s = fetched.next_offset, time.monotonic()

    def is_behind(self) -> bool:
        """Whether some of what was there at `connect` is yet to come. Raises if it does not come."""
        behind = [place for place, end in self._ends.items() if self._offsets[place] < end]
        if behind and time.monotonic() - self._heard_at_s > _SILENCE_S:
            raise Interrupted(f"Partition {behind[0][1]} has no leader, or an open transaction holds it up")
        return bool(behind)

    def _is_within(self, starts: dict[Place, int], ends: dict[Place, int]) -> bool:
        return all(place in ends and starts[place] <= at <= ends[place] for place, at in self._offsets.items())
