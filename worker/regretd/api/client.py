"""A client for a service that must choose within a request."""

import math
import random
import time
from collections.abc import Iterable, Mapping
from typing import Any, Self

from pydantic import ValidationError

from regretd.api import forks, tokens, values
from regretd.api.choice import Choice
from regretd.api.mirror import Mirror
from regretd.api.outbox import OnUnsent, Outbox, checked_loss
from regretd.api.tokens import Draw
from regretd.api.watching import Watch
from regretd.contract.events import Parsed
from regretd.contract.rejections import shown
from regretd.errors import BadEvent, BadSettings
from regretd.streaming.kafka import clients
from regretd.streaming.kafka.following import Follower
from regretd.streaming.log import Records
from regretd.streaming.settings import Connection, Topics
from regretd.streaming.stream import Stream

_STATE_REST_S, _REJECTIONS_REST_S = 0.02, 0.5


class Client:
    """Keeps a copy of the daemon's learners, draws from it as `ask` would, and sends reports in the background.

    No call waits for Kafka, except `wait_until_current`, `flush` and `close`. It is safe for several threads, and goes
    on in a forked child. It follows every learner with named experts, and those in `keys` whatever they are. Given
    `missing_loss`, it sends a failure as that loss. Events that could not be sent are passed to `on_unsent`. Other
    keywords are the connection and topic settings of `regretd run`, such as `brokers` and `name`.
    """

    def __init__(
        self,
        keys: Iterable[str | int] = (),
        *,
        missing_loss: float | None = None,
        on_unsent: OnUnsent | None = None,
        seed: int | None = None,
        **kafka: Any,
    ) -> None:
        if isinstance(keys, str):
            raise BadSettings(f"keys is {shown(keys)}; give a list of keys")
        self._connection, self._topics = _kafka_settings(kafka)
        self._outbox = Outbox(self._connection, self._topics, on_unsent)
        self.missing_loss = missing_loss
        self._mirror, self._random = Mirror(map(values.name, keys)), random.Random(seed)
        self._state = Follower(self._connection, self._topics, Stream.STATE, on_start_over=self._mirror.clear)
        self._watches: list[Watch] = []
        self._closed = False
        forks.guard(self._renew, self._mirror.lock)
        self._watch()

    @property
    def missing_loss(self) -> float | None:
        return self._outbox.missing_loss

    @missing_loss.setter
    def missing_loss(self, loss: float | None) -> None:
        try:
            self._outbox.missing_loss = None if loss is None else checked_loss(loss)
        except BadEvent as error:
            raise BadSettings(f"missing_{error}") from None

    @property
    def unsent(self) -> int:
        """How many of this process's events were given up."""
        return self._outbox.sender.unsent.count

    @property
    def rejected(self) -> int:
        """How many of this process's events the daemon has been seen to reject."""
        return self._outbox.rejected.count

    def choose(
        self,
        key: str | int,
        experts: Iterable[str | int],
        *,
        context: Mapping[str, str | int] | None = None,
        timeout_s: float | None = None,
    ) -> Choice:
        """Draw among these experts. A choice that has no report within `timeout_s` is reported as a failure.

        An integer is a name, never a position: 7 is "7", which is also what the choice calls it.
        """
        if timeout_s is not None and not (isinstance(timeout_s, int | float) and 0 < timeout_s < math.inf):
            raise BadEvent("out_of_range", f"timeout_s is {shown(timeout_s)}; give a number of seconds above 0")
        self._watch()
        name, offered, fields = values.name(key), _distinct(experts), values.context(context)
        expert, probability, is_back = self._mirror.draw(name, offered, fields, self._random.random())
        if is_back:  # No report brings back an expert that has retired.
            self._outbox.send(name, {"ask": offered})
        draw = Draw(name, offered, offered.index(expert), probability, fields or None)
        return Choice(self._outbox, draw, timeout_s)

    def report(self, token: str, loss: float) -> None:
        """Queue the loss of the choice that had this token, in any process."""
        self._watch()
        self._outbox.report(tokens.decode(token), checked_loss(loss))

    def fail(self, token: str) -> None:
        """Report that its call failed."""
        self._watch()
        self._outbox.report(tokens.decode(token), None)

    def send(self, key: str | int, event: Parsed) -> None:
        """Queue any event. One that is malformed raises BadEvent here."""
        self._watch()
        self._outbox.send(values.name(key), event)

    def decision(self, key: str | int) -> Parsed | None:
        """What an `ask` would publish now, or None if no such learner is known."""
        self._watch()
        return self._mirror.decision(values.name(key))

    def wait_until_current(self, timeout_s: float | None = None) -> bool:
        """Wait for all that had been learnt when this process began to follow. Returns False if the time ran out."""
        self._watch()
        return bool(self._watches) and self._watches[0].current.wait(timeout_s)

    def flush(self, timeout_s: float | None = None) -> bool:
        """Wait until each queued event is sent or given up. Returns False if the time ran out."""
        return self._outbox.sender.flush(timeout_s)

    def close(self) -> None:
        """Send what is queued, if Kafka can be reached. Time-outs that are not yet due blame nobody."""
        with self._mirror.lock:
            self._closed = True
        for watch in self._watches:
            watch.stop()
        self._outbox.timeouts.stop()
        self._outbox.sender.close()
        for watch in self._watches:
            watch.join()
        self._outbox.rejected.log()
        forks.release(self._renew)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _watch(self) -> None:
        """A forked child starts at its first call, so that one which never uses the client opens no connection."""
        if self._watches:
            return
        with self._mirror.lock:
            if not self._watches and not self._closed:
                rejections = Follower(self._connection, self._topics, Stream.REJECTED, int(1000 * time.time()))
                self._watches = [
                    Watch(self._state, self._take, _STATE_REST_S, "Choosing by the last state seen"),
                    Watch(rejections, self._outbox.note_rejections, _REJECTIONS_REST_S, "Rejections go unseen"),
                ]

    def _take(self, records: Records) -> None:
        self._mirror.take(records.keys, records.values)

    def _renew(self) -> None:
        """A forked child keeps the learners and their place in the topic, and nothing else."""
        self._watches = []
        self._outbox.renew()
        self._random.seed()


def _kafka_settings(given: dict[str, Any]) -> tuple[Connection, Topics]:
    try:
        topics = Topics(**{name: given.pop(name) for name in Topics.model_fields if name in given})
        connection = Connection(**given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise BadSettings(": ".join(map(str, (*fault["loc"], fault["msg"])))) from None
    clients.check(connection)
    return connection, topics


def _distinct(experts: Iterable[str | int]) -> list[str]:
    try:
        if not isinstance(experts, str | bytes) and (offered := list(dict.fromkeys(map(values.name, experts)))):
            return offered
    except TypeError:
        pass
    raise BadEvent("wrong_shape", f"there is no expert to choose in {shown(experts)}; give a list of names")
