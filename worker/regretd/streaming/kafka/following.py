"""Following the committed records of an output topic."""

import time
from collections.abc import Iterator
from contextlib import closing
from typing import Self

from kafka.admin import OffsetSpec

from regretd.contract.settings import Limits
from regretd.errors import Interrupted
from regretd.streaming.kafka.admin import Admin
from regretd.streaming.kafka.reader import Reader
from regretd.streaming.log import Records
from regretd.streaming.settings import Connection, Topics
from regretd.streaming.stream import Place, Stream

_WAIT_S = 0.2
_SILENCE_S = 30


class Follower:
    """Reads every partition from its start, or from `lookback` records before its end."""

    def __init__(self, connection: Connection, topics: Topics, stream: Stream, lookback: int | None = None) -> None:
        with closing(Admin(connection, topics)) as admin:
            found = admin.describe([stream]) or admin.create_missing(Limits())
            places = [(stream, number) for number in range(found[stream].partitions)]
            self._offsets = admin.offsets(places, OffsetSpec.EARLIEST)
            self._ends = admin.offsets(places, OffsetSpec.LATEST)
        if lookback is not None:
            self._offsets = {place: max(start, self._ends[place] - lookback) for place, start in self._offsets.items()}
        self._reader = Reader(connection, topics)
        self._reader.assign(self._offsets)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.close()

    def poll(self) -> list[Records]:
        polled = self._reader.poll(_WAIT_S)
        self._offsets.update((fetched.place, fetched.next_offset) for fetched in polled)
        return [fetched.records for fetched in polled]

    def backlog(self) -> Iterator[Records]:
        """All that was there at the start."""
        heard_at = time.monotonic()
        while behind := self._behind():
            if polled := self.poll():
                yield from polled
                heard_at = time.monotonic()
            elif time.monotonic() - heard_at > _SILENCE_S:
                raise Interrupted(f"Partition {behind[0][1]} has no leader, or an open transaction holds it up")

    def _behind(self) -> list[Place]:
        return [place for place, end in self._ends.items() if self._offsets[place] < end]
