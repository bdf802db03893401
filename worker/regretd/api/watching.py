"""Keeping a follower going in the background, whatever Kafka does."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing

from regretd.errors import Interrupted, RegretdError
from regretd.streaming.kafka.following import Follower
from regretd.streaming.log import Records
from regretd.streaming.mishaps import Mishaps

logger = logging.getLogger(__name__)

_RETRY_S, _RETRY_REFUSED_S = 0.5, 10


class Watch:
    """Hands what is read to `take`. Once current it rests between fetches, which bounds its cost on a busy topic."""

    def __init__(self, follower: Follower, take: Callable[[Records], None], rest_s: float, if_broken: str) -> None:
        self._follower, self._take, self._rest_s, self._if_broken = follower, take, rest_s, if_broken
        self.current, self._stopping = threading.Event(), threading.Event()
        self._unreadable = Mishaps("Fetches with records that could not be read")
        self._warned = False
        self._thread = threading.Thread(target=self._run, name="regretd-follower", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()

    def join(self) -> None:
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._follower.connect()
                with closing(self._follower):
                    self._follow()
            except Exception as error:
                is_ours = isinstance(error, RegretdError)
                if not self._warned and not self._stopping.is_set():
                    logger.warning("%s: %s", self._if_broken, error, exc_info=not is_ours)
                self._warned = True
                self._stopping.wait(_RETRY_S if isinstance(error, Interrupted) else _RETRY_REFUSED_S)

    def _follow(self) -> None:
        while not self._stopping.is_set():
            self._poll()
            if not self._follower.is_behind():
                self.current.set()
                self._warned = False
                self._stopping.wait(self._rest_s)

    def _poll(self) -> None:
        for fetched in self._follower.poll():
            try:
                if fetched.unreadable:
                    raise fetched.unreadable
                if len(fetched.records):
                    self._take(fetched.records)
            except RegretdError as error:
                self._unreadable.add(1, error)
