"""Asking brokers until they answer well, or the time is up."""

import contextlib
import time
from collections.abc import Callable

from kafka.errors import ConcurrentTransactionsError, RetriableError

from regretd.streaming.kafka.brokers import Brokers

Hear = Callable[[], None]  # Waits for the answers to what was sent, and raises their errors

_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.0002, 0.1


def persist[Outcome](brokers: Brokers, attempt: Callable[[], Outcome]) -> Outcome:
    """The first retry comes at once, since the usual cause, a transaction that is still ending, is over by then."""
    pause_s = 0.0
    while True:
        try:
            return attempt()
        except RetriableError as error:
            if time.monotonic() + pause_s > brokers.deadline_s:
                raise
            if not isinstance(error, ConcurrentTransactionsError):
                brokers.look_again()
        time.sleep(pause_s)
        pause_s = min(2 * pause_s + _SHORTEST_PAUSE_S, _LONGEST_PAUSE_S)


def start(brokers: Brokers, send: Callable[[], Hear]) -> Hear:
    """Send now and hear later, so that the caller can work meanwhile. Hearing sends again if it must."""
    under_way = []
    with contextlib.suppress(RetriableError):
        under_way.append(send())
    return lambda: persist(brokers, lambda: (under_way.pop() if under_way else send())())
