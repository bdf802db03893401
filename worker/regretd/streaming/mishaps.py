"""Counting what goes wrong, without flooding the log."""

import logging
import threading

logger = logging.getLogger(__name__)


class Mishaps:
    """An exact count, under any threads. It is logged with the latest cause each time that it doubles."""

    def __init__(self, what: str) -> None:
        self.count = self._logged = 0
        self._what, self._cause, self._lock = what, "", threading.RLock()

    def add(self, count: int, cause: object) -> None:
        with self._lock:
            self.count, self._cause = self.count + count, str(cause)
            if self.count >= 2 * self._logged:
                self.log()

    def log(self) -> None:
        """Unless the log has this count already."""
        with self._lock:
            if self.count > self._logged:
                self._logged = self.count
                logger.warning("%s: %d so far. %s", self._what, self.count, self._cause)
