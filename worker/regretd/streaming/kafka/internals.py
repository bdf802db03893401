"""Every use of a private name of kafka-python, whose version is pinned for their sake."""

import socket
import ssl
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer
from kafka.errors import KafkaConnectionError, KafkaError, NodeNotReadyError
from kafka.net.connection import KafkaConnection
from kafka.net.manager import KafkaConnectionManager

from regretd.errors import RegretdError


def cluster(consumer: KafkaConsumer) -> Any:
    """The metadata, which the consumer's thread keeps fresh."""
    return consumer._manager.cluster


def newest_version(consumer: KafkaConsumer, request: Any) -> int:
    """That the broker which answered first offers, or -1."""
    return int(consumer._manager.broker_version_data.api_versions.get(request.API_KEY, (-1, -1))[1])


def least_loaded_node(consumer: KafkaConsumer) -> int | None:
    return consumer._manager.least_loaded_node()  # type: ignore[no-any-return]


def dial(consumer: KafkaConsumer, node: int) -> Future[tuple[socket.socket, float]]:
    """A socket that is ours, once the library has been through TLS and SASL; and how long the login lasts, or 0."""
    manager, timeout_ms = consumer._manager, consumer.config["request_timeout_ms"]

    async def log_in() -> tuple[socket.socket, float]:
        if (broker := manager.cluster.broker_metadata(node)) is None:
            raise NodeNotReadyError(f"broker {node} is not in the cluster")
        until_s = time.monotonic() + timeout_ms / 1000
        transport = await manager._build_transport(broker, until_s)
        connection = KafkaConnection(manager._net, node, manager.broker_version_data, **manager.config)
        connection.connection_made(transport)
        await connection.initialize(until_s)
        await connection
        opened, transport._sock = transport._sock, None
        transport.close()
        return opened, connection._reauth.session_lifetime_ms / 1000

    async def in_turn() -> tuple[socket.socket, float]:
        """Any failure may pass, even a refused login: a token may be renewed, or the broker may still be starting."""
        await manager._net.sleep(manager.connection_delay(pace := f"link to {node}"))
        try:  # The TLS handshake has no time limit of its own.
            opened: tuple[socket.socket, float] = await manager.wait_for(manager.call_soon(log_in), timeout_ms)
        except (KafkaError, OSError, RegretdError) as error:
            manager.update_backoff(pace)
            raise KafkaConnectionError(f"broker {node}: {error}") from None
        manager.reset_backoff(pace)
        return opened

    dialled: Future[tuple[socket.socket, float]] = Future()
    manager.call_soon(in_turn).add_callback(dialled.set_result).add_errback(dialled.set_exception)
    return dialled


def ask_coordinator(admin: KafkaAdminClient, group: str, request: Any) -> Any:
    async def ask() -> Any:
        return await admin._manager.send(request, node_id=(await admin._find_coordinator_ids([group]))[group])

    return admin._manager.run(ask)


def topic_id(consumer: KafkaConsumer, topic: str) -> str:
    """As the consumer last heard it, or empty."""
    return str(cluster(consumer).topic_id(topic) or "")


def needs_to_join(consumer: KafkaConsumer) -> bool:
    """Heartbeats stop for good in a fenced static member, or after an error. A join says why, or restarts them."""
    coordinator = consumer._coordinator
    coordinator.poll_heartbeat()  # Without this sign of life, the library leaves the group.
    if not (coordinator._heartbeat_enabled and coordinator._heartbeat_loop_future):
        coordinator.request_rejoin()
    return bool(coordinator.need_rejoin())


def join_in_background(consumer: KafkaConsumer) -> Any:
    """A future."""
    return consumer._manager.call_soon(consumer._coordinator.ensure_active_group_async, None)


def forget_member_id(consumer: KafkaConsumer) -> None:
    consumer._coordinator.reset_generation()


def request_rebalance(consumer: KafkaConsumer) -> None:
    consumer._coordinator.request_rejoin()


class Manager(KafkaConnectionManager):  # type: ignore[misc]
    """Our clients' connections. It mends the library for them alone, since the process may have clients of its own."""

    def __init__(self, net: Any, on_failure: Callable[[Exception], None], **config: Any) -> None:
        super().__init__(net, **config)
        self._on_failure = on_failure

    def get_connection(self, *node: Any, **options: Any) -> Any:
        """A failed bootstrap raises only a time-out. Its cause, such as a wrong password, is in its connections."""
        connection = super().get_connection(*node, **options)
        if not self.bootstrapped:
            connection.init_future.add_errback(self._on_failure)
        return connection

    async def _build_transport(self, node: Any, timeout_at: float | None = None) -> Any:
        try:
            transport = await super()._build_transport(node, timeout_at)
        except KafkaError as error:
            _drop_sockets(error)
            raise
        transport._sock_recv = partial(_receive, transport._sock)
        return transport


def _drop_sockets(error: BaseException | None) -> None:
    """The library leaves a socket that failed open, in a cycle with the frames of its error."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def _receive(opened: socket.socket) -> tuple[bytes, Exception | None]:
    """The library reads 4 KiB at a time. And it drops bytes that come with a hang-up, such as why a login failed."""
    pieces, error = [], None
    try:
        while piece := opened.recv(2**18):
            pieces.append(piece)
        error = KafkaConnectionError("socket disconnected")
    except BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError:
        pass
    except OSError as cause:
        error = KafkaConnectionError(cause)
    return b"".join(pieces), None if pieces else error
