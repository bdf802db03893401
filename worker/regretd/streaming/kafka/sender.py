"""Putting events on the input topic from a thread of its own, so that the caller never waits for the network.

The thread is no daemon, so a process that ends waits for it, even a child of `multiprocessing`, which runs no exit
handlers. In return it lives only while it has work, and stops trying once the process waits for nothing else.
"""

import logging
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
from regretd.streaming.mishaps import Mishaps
from regretd.streaming.settings import Connection, Topics
from regretd.streaming.stream import Stream

logger = logging.getLogger(__name__)

Event = tuple[bytes | None, bytes]  # Its key and its JSON
OnUnsent = Callable[[list[Event], RegretdError], None]

_THREAD_NAME = "regretd-sender"
_QUEUE_BYTES = 32 * 2**20
_BYTES_AT_ONCE = 4 * 2**20
_EVENT_OVERHEAD = 150  # What Python adds to each waiting event
_LINGER_S = 0.02  # A request costs as much as a hundred events.
_IDLE_S = 0.2
_RETRY_S = 0.5
_TIMEOUT_MS = 30_000


class Sender:
    """By default it waits when its queue is full, and raises if anything was not delivered.

    Given `on_unsent`, it never waits or raises. Events stay queued while Kafka or the topic is missing, and those that
    do not fit, are not acknowledged or remain at the end are counted and handed over. An unacknowledged one may have
    arrived. Given `create_for`, it creates missing topics to suit those limits.
    """

    def __init__(
        self,
        connection: Connection,
        topics: Topics,
        *,
        create_for: Limits | None = None,
        on_unsent: OnUnsent | None = None,
    ) -> None:
        self._connection, self._topics, self._create_for, self._on_unsent = connection, topics, create_for, on_unsent
        self.unsent = Mishaps("Events that could not be sent")
        self._queue: deque[Event] = deque()
        self._queued_bytes = 0  # Those in flight too
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._thread: threading.Thread | None = None
        self._closed = self._draining = False
        self._handing_over: set[int] = set()  # The threads that are within `on_unsent`
        self._error: RegretdError | None = None
        self._writer = None if on_unsent else self._connect()

    def send(self, key: bytes | None, value: bytes) -> None:
        with self._lock:
            if not self._on_unsent:
                self._wait_for_room()
            if not (refused := self._closed or self._draining or self._queued_bytes > _QUEUE_BYTES):
                if not self._queue:
                    self._changed.notify_all()
                self._queue.append((key, value))
                self._queued_bytes += len(value) + _EVENT_OVERHEAD
                if self._thread:
                    return
                if not _process_is_ending():
                    thread = threading.Thread(target=self._run, name=_THREAD_NAME, daemon=False)
                    thread.start()
                    self._thread = thread
                    return
                self._thread = threading.current_thread()
        if refused:
            self._give_up([(key, value)], self._why_refused())
        else:  # In an exit handler, the process would no longer wait for a thread.
            self._run()

    def flush(self, timeout_s: float | None = None) -> bool:
        """Wait until nothing is waiting or in flight. Returns False if the time ran out."""
        if threading.current_thread() is self._thread:  # From `on_unsent`, it would wait for itself.
            return False
        with self._lock:
            return self._changed.wait_for(lambda: not self._queued_bytes, timeout_s)

    def close(self) -> None:
        """Send what is waiting, if Kafka can be reached."""
        with self._lock:
            self._closed = True
            self._changed.notify_all()
            if threading.current_thread() is not self._thread:
                self._changed.wait_for(lambda: not self._thread)
            self._disconnect()
        self.unsent.log()
        if self._error and not self._on_unsent:
            raise self._error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wait_for_room(self) -> None:
        while self._queued_bytes > _QUEUE_BYTES and not self._error:
            self._changed.wait()
        if self._error:
            raise self._error

    def _why_refused(self) -> RegretdError:
        if self._closed or self._draining:
            return RegretdError("The client is closed, or the process is ending")
        return RegretdError(f"The queue is full. {self._error or 'Events come faster than Kafka takes them'}")

    def _run(self) -> None:
        while self._wait_for_events():
            if self._queued_bytes < _BYTES_AT_ONCE:
                time.sleep(_LINGER_S)
            self._draining = _process_is_ending()  # Daemon threads could keep the queue filled for ever.
            self._send_some()

    def _wait_for_events(self) -> bool:
        """If none come, the thread steps down."""
        with self._lock:
            self._changed.wait_for(lambda: self._queue or self._closed or self._draining, _IDLE_S)
            if self._queue:
                return True
            self._thread, self._draining = None, False
            self._changed.notify_all()
            return False

    def _send_some(self) -> None:
        events: list[Event] = []
        try:
            self._writer = self._writer or self._connect()
            events = self._take(_BYTES_AT_ONCE)
            self._write(self._writer, events)
            self._error = None
        except Exception as error:  # Out of files, say. A dead thread would lose the queue in silence.
            self._fail(events, error if isinstance(error, RegretdError) else RegretdError(f"Sending failed: {error!r}"))
        with self._lock:
            self._queued_bytes -= sum(len(value) for _, value in events) + len(events) * _EVENT_OVERHEAD
            self._changed.notify_all()

    def _fail(self, events: list[Event], error: RegretdError) -> None:
        """Adds the whole queue to the events, if this was the last try."""
        self._disconnect()
        is_news, self._error = not self._error, error
        if self._closed or not self._on_unsent or _process_is_ending():
            self._closed = True
            events += self._take(2 * _QUEUE_BYTES)
            self._give_up(events, error)
            self.unsent.log()
        else:
            if is_news:
                logger.warning("Events wait to be sent: %s", error)
            self._give_up(events, error)
            time.sleep(_RETRY_S)

    def _take(self, most_bytes: int) -> list[Event]:
        events = []
        while self._queue and most_bytes > 0:
            events.append(self._queue.popleft())
            most_bytes -= len(events[-1][1])
        return events

    def _connect(self) -> Writer:
        with closing(Admin(self._connection, self._topics)) as admin:
            if self._create_for and not admin.describe([Stream.INPUT]):
                admin.create_missing(self._create_for)
            admin.require(Stream.INPUT)
        return Writer(self._connection, self._topics, [Stream.INPUT], _TIMEOUT_MS)

    def _write(self, writer: Writer, events: list[Event]) -> None:
        keys, values = Column.of([key for key, _ in events]), Column.of([value for _, value in events])
        homes = homes_of(keys, writer.partitions[Stream.INPUT])
        shares = {home: np.flatnonzero(homes == home) for home in set(homes.tolist())}
        writer.send([((Stream.INPUT, home), keys.take(own), values.take(own)) for home, own in shares.items()])

    def _disconnect(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()

    def _give_up(self, events: list[Event], error: RegretdError) -> None:
        """What `on_unsent` sends again in vain is counted again, but not handed over again."""
        if not self._on_unsent or not events:
            return
        self.unsent.add(len(events), error)
        if (caller := threading.get_ident()) not in self._handing_over:
            self._handing_over.add(caller)
            try:
                self._on_unsent(events, error)
            except Exception:
                logger.exception("on_unsent failed")
            finally:
                self._handing_over.remove(caller)


def _process_is_ending() -> bool:
    """Whether the main thread has ended, and so has every other that the process waits for, except senders."""
    if threading.main_thread().is_alive():
        return False
    return not any(each.is_alive() and not each.daemon and each.name != _THREAD_NAME for each in threading.enumerate())
