"""A client for a service that must choose within a request."""

import logging
import random
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import orjson
import pydantic_core
from pydantic import ValidationError

from regretd.contract.events import Parsed, event_adapter
from regretd.contract.rejections import explain
from regretd.contract.settings import Limits
from regretd.errors import BadEvent, BadSettings, RegretdError
from regretd.streaming.kafka import clients
from regretd.streaming.kafka.following import Follower
from regretd.streaming.kafka.sender import Event, Sender
from regretd.streaming.log import Records
from regretd.streaming.settings import Connection, Topics
from regretd.streaming.stream import Stream

logger = logging.getLogger(__name__)

_LOOKBACK = 10_000  # Decisions of each partition, read at the start
_RETRY_S = 1


class Choice:
    """An expert drawn for one request. Used in `with`, it reports `missing_loss` if the block raises first."""

    def __init__(self, client: "Client", key: str, expert: str, probability: float, offered: list[str]) -> None:
        self.key, self.expert, self.probability = key, expert, probability
        self._client, self._offered, self._reported = client, offered, False

    def report(self, loss: float) -> None:
        """Queue the loss, with what was served. It returns at once."""
        if self._reported:
            raise BadEvent("duplicate", "this choice has had its loss; make a new choice for each request")
        served = {"choice": self.expert, "probability": self.probability, "offered": self._offered}
        self._client.send(self.key, {"loss": loss, "served": served})
        self._reported = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type and not self._reported:
            self.report(self._client.missing_loss)


class Client:
    """Follows its keys' committed decisions in the background, draws locally, and sends losses in the background.

    No call waits for Kafka, except `flush` and `close`. It is safe for several threads. `missing_loss` is what a
    request that raises costs its expert: set it to the worst loss that you report. Events that could not be sent are
    counted in `unsent` and passed to `on_unsent`, or else logged. Other keywords are the connection and topic settings
    of `regretd run`, such as `brokers` and `name`.
    """

    def __init__(
        self,
        keys: Iterable[str] = (),
        *,
        missing_loss: float = 1.0,
        on_unsent: Callable[[list[Parsed], RegretdError], None] | None = None,
        seed: int | None = None,
        **kafka: Any,
    ) -> None:
        try:
            self._topics = Topics(**{name: kafka.pop(name) for name in Topics.model_fields if name in kafka})
            self._connection = Connection(**kafka)
        except ValidationError as error:
            fault = error.errors()[0]
            raise BadSettings(": ".join(map(str, (*fault["loc"], fault["msg"])))) from None
        clients.check(self._connection)
        self.missing_loss, self.unsent = missing_loss, 0
        self._on_unsent, self._random, self._limits = on_unsent, random.Random(seed), Limits()
        self._validator = event_adapter(self._limits.max_magnitude).validator
        self._decisions: dict[bytes | None, Parsed | None] = {key.encode(): None for key in keys}
        self._asked: set[str] = set()
        self._caught_up, self._closed = threading.Event(), threading.Event()
        self._sender = Sender(self._connection, self._topics, self._limits, self._report_unsent)
        self._follower = threading.Thread(target=self._follow, name="regretd-follower", daemon=True)
        self._follower.start()

    def choose(self, key: str, experts: Sequence[str]) -> Choice:
        """Draw among these experts by the latest decision, or evenly if there is none yet."""
        offered = list(dict.fromkeys(experts))
        if not offered or isinstance(experts, str):
            raise BadEvent("wrong_shape", "there is no expert to choose; give a list of names")
        decision = self.decision(key)
        if decision is None and self._caught_up.is_set() and key not in self._asked:
            self._asked.add(key)  # The learner may have been idle for long. This has it publish again.
            self.send(key, {"ask": offered})
        weights = _weights(decision, offered)
        [index] = self._random.choices(range(len(offered)), weights)
        return Choice(self, key, offered[index], weights[index] / sum(weights), offered)

    def decision(self, key: str) -> Parsed | None:
        """The latest committed decision that has been seen. From now on, the key is followed."""
        return self._decisions.setdefault(key.encode(), None)

    def send(self, key: str, event: Parsed) -> None:
        """Queue any event. One that is malformed raises BadEvent here."""
        text = pydantic_core.to_json(event, fallback=lambda array: array.tolist())  # orjson would turn NaN into null.
        try:
            self._validator.validate_json(text)
        except ValidationError as error:
            raise explain(error) from None
        self._sender.send(key.encode(), text)

    def wait_until_current(self, timeout_s: float | None = None) -> bool:
        """Wait for the decisions that were there at the start. Returns False if the time ran out."""
        return self._caught_up.wait(timeout_s)

    def flush(self, timeout_s: float | None = None) -> bool:
        """Wait until each queued event is sent or given up. Returns False if the time ran out."""
        return self._sender.flush(timeout_s)

    def close(self) -> None:
        self._closed.set()
        self._sender.close()
        self._follower.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _follow(self) -> None:
        warned = False
        while not self._closed.is_set():
            try:
                with Follower(self._connection, self._topics, Stream.OUTPUT, _LOOKBACK) as follower:
                    for records in follower.backlog():
                        self._note(records)
                    self._caught_up.set()
                    warned = False
                    while not self._closed.is_set():
                        for records in follower.poll():
                            self._note(records)
            except RegretdError as error:
                if not warned:
                    logger.warning("Choosing by the last decisions seen: %s", error)
                warned = True
                self._closed.wait(_RETRY_S)

    def _note(self, records: Records) -> None:
        """Newest first, so that each key's decision is parsed about once."""
        settled = set()
        for index, key in reversed(list(enumerate(records.keys.tolist()))):
            if key in self._decisions and key not in settled:
                decision = orjson.loads(records.values.take(slice(index, index + 1)).lines())
                if decision["event"] != "ask":
                    self._decisions[key] = None if decision["event"] == "delete" else decision
                    settled.add(key)
                elif self._decisions[key] is None:  # An ask teaches nothing, and may show only some experts.
                    self._decisions[key] = decision

    def _report_unsent(self, events: list[Event], error: RegretdError) -> None:
        before, self.unsent = self.unsent, self.unsent + len(events)
        if self._on_unsent:
            try:
                self._on_unsent([orjson.loads(text) | {"key": key and key.decode()} for key, text in events], error)
            except Exception:
                logger.exception("on_unsent failed")
        elif self.unsent.bit_length() > before.bit_length() or self._closed.is_set():  # Each time the count doubles
            logger.warning("%d events could not be sent so far: %s", self.unsent, error)


def _weights(decision: Parsed | None, offered: list[str]) -> list[float]:
    """An expert that the learner has not met starts level with the leader, as it will in the learner."""
    if decision and "top" in decision:
        known = {leader["expert"]: leader["probability"] for leader in decision["top"] if type(leader["expert"]) is str}
        others = sum(expert not in known for expert in offered)
        # `top` hides the others' shares. Each still needs some chance, or it could never catch up.
        default = max(1 - sum(known.values()), decision["round"] ** -0.5 / len(offered)) / max(others, 1)
    else:
        known = decision["distribution"] if decision and type(decision["distribution"]) is dict else {}
        default = max((known[expert] for expert in offered if expert in known), default=1)
    weights = [known.get(expert, default) for expert in offered]
    return weights if any(weights) else [1.0] * len(offered)
