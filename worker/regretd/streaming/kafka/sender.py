"""Putting events on the input topic from a thread of its own, so that the caller never waits for the network."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from typing import Self

import numpy as np

from regretd.contract.settings import Limits
from regretd.engine.column import Column
from regretd.errors import RegretdError
from regretd.streaming.homes import homes_of
from regretd.streaming.kafka.admin import Admin
from regretd.streaming.kafka.writer import Writer
from regretd.streaming.settings import Connection, Topics
from regretd.streaming.stream import Stream

Event = tuple[bytes | None, bytes]  # Its key and its JSON
OnUnsent = Callable[[list[Event], RegretdError], None]

_QUEUE_BYTES = 32 * 2**20
_BYTES_AT_ONCE = 4 * 2**20
_EVENT_OVERHEAD = 150  # What Python adds to each waiting event
_LINGER_S = 0.002
_RETRY_S = 0.5
_TIMEOUT_MS = 30_000


class Sender:
    """By default it waits when its queue is full, and raises if anything was not delivered.

    Given `on_unsent`, it never waits or raises. Events stay queued while Kafka cannot be reached, and those that do not
    fit, are not acknowledged or remain at the close are handed over. An unacknowledged one may have arrived.
    """

    def __init__(
        self, connection: Connection, topics: Topics, limits: Limits, on_unsent: OnUnsent | None = None
    ) -> None:
        self._connection, self._topics, self._limits, self._on_unsent = connection, topics, limits, on_unsent
        self._queue: deque[Event] = deque()
        self._queued_bytes = 0  # Those in flight too
        self._changed = threading.Condition()
        self._closing = False
        self._error: RegretdError | None = None
        self._writer = None if on_unsent else self._connect()
        self._thread = threading.Thread(target=self._run, name="regretd-sender", daemon=True)
        self._thread.start()

    def send(self, key: bytes | None, value: bytes) -> None:
        with self._changed:
            while self._queued_bytes > _QUEUE_BYTES and not self._on_unsent and not self._error:
                self._changed.wait()
            if self._error and not self._on_unsent:
                raise self._error
            if refused := self._closing or self._queued_bytes > _QUEUE_BYTES:
                error = RegretdError("The sender is closed" if self._closing else f"The queue is full ({self._error})")
            else:
                if not self._queue:
                    self._changed.notify_all()
                self._queue.append((key, value))
                self._queued_bytes += len(value) + _EVENT_OVERHEAD
        if refused:
            self._give_up([(key, value)], error)

    def flush(self, timeout_s: float | None = None) -> bool:
        """Wait until nothing is waiting or in flight. Returns False if the time ran out."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._queued_bytes, timeout_s)

    def close(self) -> None:
        """Send what is waiting, if Kafka can be reached."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join()
        if self._error and not self._on_unsent:
            raise self._error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self) -> None:
        while self._wait_for_events():
            events: list[Event] = []
            last_try = self._closing or not self._on_unsent
            try:
                self._writer = self._writer or self._connect()
                events = self._take(_BYTES_AT_ONCE)
                self._write(self._writer, events)
            except RegretdError as error:
                self._disconnect()
                self._error = error
                events += self._take(2 * _QUEUE_BYTES) if last_try else []
                self._give_up(events, error)
                time.sleep(0 if last_try else _RETRY_S)
            with self._changed:
                self._queued_bytes -= sum(len(value) + _EVENT_OVERHEAD for _, value in events)
                self._changed.notify_all()
        self._disconnect()

    def _wait_for_events(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closing)
        time.sleep(_LINGER_S)
        return bool(self._queue)

    def _take(self, most_bytes: int) -> list[Event]:
        events = []
        while self._queue and most_bytes > 0:
            events.append(self._queue.popleft())
            most_bytes -= len(events[-1][1])
        return events

    def _connect(self) -> Writer:
        with closing(Admin(self._connection, self._topics)) as admin:
            if not admin.describe([Stream.INPUT]):
                admin.create_missing(self._limits)
        return Writer(self._connection, self._topics, [Stream.INPUT], _TIMEOUT_MS)

    def _write(self, writer: Writer, events: list[Event]) -> None:
        keys, values = Column.of([key for key, _ in events]), Column.of([value for _, value in events])
        homes = homes_of(keys, writer.partitions[Stream.INPUT])
        shares = {home: np.flatnonzero(homes == home) for home in set(homes.tolist())}
        writer.send([((Stream.INPUT, home), keys.take(own), values.take(own)) for home, own in shares.items()])

    def _disconnect(self) -> None:
        if self._writer:
            self._writer.close()
        self._writer = None

    def _give_up(self, events: list[Event], error: RegretdError) -> None:
        if self._on_unsent and events:
            self._on_unsent(events, error)
        elif not self._on_unsent:
            self._error = error
