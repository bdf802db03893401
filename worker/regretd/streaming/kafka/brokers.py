"""Which broker to ask, and a link to it. A consumer's thread keeps the metadata fresh, and opens the connections."""

import math
import time
from collections.abc import Collection, Sequence
from concurrent.futures import Future, wait
from socket import socket
from typing import Any

from kafka import KafkaConsumer, TopicPartition, errors
from kafka.protocol.metadata import FindCoordinatorRequest

from regretd.streaming.kafka import internals
from regretd.streaming.kafka.link import Link, Piece, Receipt, Throttling

GROUP, TRANSACTION = 0, 1  # Kinds of coordinator

_LOGIN_USED_FOR = 0.8  # Of its lifetime. A new link then takes the place of a second login.


class Brokers:
    def __init__(self, consumer: KafkaConsumer, throttling: Throttling | None) -> None:
        self._throttling = throttling or Throttling()
        self._consumer, self._config, self._cluster = consumer, consumer.config, internals.cluster(consumer)
        self._links: dict[int, Link] = {}
        self._dialling: dict[int, Future[tuple[socket, float]]] = {}
        self._coordinators: dict[tuple[int, str], int] = {}
        self.deadline_s = math.inf  # No wait goes beyond it.

    def close(self) -> None:
        for link in self._links.values():
            link.close()
        for dialling in self._dialling.values():
            dialling.add_done_callback(_hang_up)

    @property
    def patience_s(self) -> float:
        """How long one request may take."""
        return max(min(float(self._config["request_timeout_ms"]) / 1000, self.deadline_s - time.monotonic()), 0.001)

    def follow(self, topics: Collection[str]) -> None:
        self._cluster.set_topics(topics)

    def look_again(self) -> None:
        """After an error: leaders and coordinators may have moved."""
        self._coordinators.clear()
        self._cluster.request_update()

    def partition_count(self, topic: str) -> int:
        if not (numbers := self._cluster.partitions_for_topic(topic)):
            raise self._why_unknown(topic)
        return len(numbers)

    def leader(self, partition: TopicPartition) -> int:
        node: int | None = self._cluster.leader_for_partition(partition)
        if node is None or node < 0:
            raise self._why_unknown(partition.topic)
        return node

    def leader_epoch(self, partition: TopicPartition) -> int:
        epoch: int | None = self._cluster.leader_epoch_for_partition(partition)
        return -1 if epoch is None else epoch

    def anyone(self) -> int:
        if (node := internals.least_loaded_node(self._consumer)) is None:
            raise errors.NodeNotReadyError("no broker can be reached")
        return node

    def coordinator(self, kind: int, key: str) -> int:
        if (kind, key) not in self._coordinators:
            found = self.ask(self.anyone(), FindCoordinatorRequest(version=2, key=key, key_type=kind))
            check([(found.error_code, key)])
            self._coordinators[kind, key] = found.node_id
        return self._coordinators[kind, key]

    def ask(self, node: int, request: Any) -> Any:
        return self.answer(self.send(node, request))

    def send(self, node: int, request: Any, last_array: Sequence[Piece] = ()) -> Receipt:
        return self.link(node, self.patience_s).send(request, self.patience_s, last_array)

    def answer(self, receipt: Receipt) -> Any:
        return receipt.answer(self.patience_s)

    def link(self, node: int, wait_s: float) -> Link:
        """If it is not open in time, the attempt goes on in the background."""
        if link := self._links.get(node):
            if link.usable:
                return link
            self._links.pop(node).close()
        opened, login_s = self._dial(node, wait_s)
        idle_s = self._config["connections_max_idle_ms"] / 1000
        lifetime_s = _LOGIN_USED_FOR * login_s or math.inf
        self._links[node] = Link(opened, self._config["client_id"], lifetime_s, idle_s, self._throttling)
        return self._links[node]

    def _dial(self, node: int, wait_s: float) -> tuple[socket, float]:
        if node not in self._dialling:
            self._dialling[node] = internals.dial(self._consumer, node)
        if not wait([self._dialling[node]], wait_s).done:
            raise errors.NodeNotReadyError(f"no connection to broker {node}")
        return self._dialling.pop(node).result()

    def _why_unknown(self, topic: str) -> Any:
        if topic in self._cluster.unauthorized_topics:
            return errors.TopicAuthorizationFailedError(topic)
        return errors.LeaderNotAvailableError(f"{topic} is missing, or a partition of it has no leader")


def _hang_up(dialled: Future[tuple[socket, float]]) -> None:
    if not dialled.exception():
        dialled.result()[0].close()


def check(outcomes: Collection[tuple[int, object]]) -> None:
    """Raise the gravest of these error codes, each of which comes with what it is about."""
    failures = [errors.for_code(code)(about) for code, about in outcomes if code]
    if failures:  # What was not attempted only points to another error.
        raise min(failures, key=lambda error: (isinstance(error, errors.OperationNotAttemptedError), error.retriable))
