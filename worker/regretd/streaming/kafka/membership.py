"""A worker's place in its group. Joins run in the background, and come back as news."""

import threading
import time
from typing import Any

from kafka import ConsumerRebalanceListener
from kafka.errors import FencedInstanceIdError

from regretd.errors import RegretdError
from regretd.streaming.kafka import internals
from regretd.streaming.log import Assigned

_TWIN_WITHIN_S = 60


class Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """The callbacks run on the I/O thread, where nothing may block. They only leave the news."""

    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer
        self._news: list[Assigned] = []
        self._join: Any = None
        self._pardoned_until_s = 0.0
        self._joined = threading.Event()

    def on_partitions_revoked(self, revoked: Any) -> None:
        """Work in hand need not be dropped here: its commit is fenced, or the next assignment voids it."""

    def on_partitions_assigned(self, assigned: Any) -> None:
        token = self._consumer.group_metadata()
        # A late heartbeat can clear the generation in mid-join, and brokers fence no commit that lacks one.
        numbers = frozenset(partition.partition for partition in assigned if token.generation_id >= 0)
        self._news.append(Assigned(numbers, token))

    @property
    def joining(self) -> bool:
        return self._join is not None

    def news(self) -> Assigned | None:
        latest = None
        while self._news:
            latest = self._news.pop(0)
        return latest

    def settled(self, wait_s: float) -> bool:
        """Whether the worker is in the group. If not, it is joining."""
        if not self.joining:
            if not internals.needs_to_join(self._consumer):
                return True
            self._joined.clear()
            self._join = internals.join_in_background(self._consumer).add_both(lambda _: self._joined.set())
        if self._joined.wait(wait_s):
            outcome, self._join = self._join, None
            if outcome.failed():
                self._join_failed(outcome.exception)
        return False

    def _join_failed(self, error: Exception) -> None:
        """A static member can be fenced by a stale join that a stalled broker held. Only a live twin does it twice."""
        if not isinstance(error, FencedInstanceIdError):
            raise error
        if time.monotonic() < self._pardoned_until_s:
            raise RegretdError("Joining the group failed: another worker has this --instance-id; give each its own")
        self._pardoned_until_s = time.monotonic() + _TWIN_WITHIN_S
        internals.forget_member_id(self._consumer)

    def ask_to_rebalance(self) -> None:
        if not self.joining:
            internals.request_rebalance(self._consumer)
