"""One connection to a broker, used by the caller's own thread, so that no request waits for another thread's turn."""

import functools
import selectors
import socket
import struct
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from kafka.errors import InvalidReceiveError, KafkaConnectionError
from kafka.protocol.api_header import RequestHeader

Piece = bytes | bytearray | memoryview
Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)  # Windows has no poll.

_JOINED_BELOW = 2**16  # Copying this much costs less than a system call for each piece.
_LARGEST_ANSWER = 2**29
_HEADER = struct.Struct(">ihhi")  # A request's size, API, version and number. The client id follows.


@dataclass
class Throttling:
    """How long brokers have said that they would not listen to some links."""

    seconds: float = 0


class Receipt(NamedTuple):
    """For a request that was sent."""

    link: Link
    number: int
    answer_class: Any
    header_bytes: int

    def answer(self, timeout_s: float) -> Any:
        answer = self.answer_class.decode(self.link.receive(self.number, timeout_s)[self.header_bytes :])
        self.link.throttling.seconds += answer.throttle_time_ms / 1000
        return answer


class Link:
    """kafka-python has opened the socket and logged in. It encodes the requests, and decodes the answers."""

    def __init__(
        self, opened: socket.socket, client_id: str, lifetime_s: float, most_idle_s: float, throttling: Throttling
    ) -> None:
        self._socket, self._most_idle_s, self.throttling = opened, most_idle_s, throttling
        self._client_id = len(client_id.encode()).to_bytes(2) + client_id.encode()
        self.sent_at_s = time.monotonic()
        self._expires_at_s = self.sent_at_s + lifetime_s
        self._sent = 0

    def close(self) -> None:
        self._socket.close()

    def fileno(self) -> int:
        return self._socket.fileno()

    @property
    def usable(self) -> bool:
        return self.fileno() >= 0 and time.monotonic() < min(self._expires_at_s, self.sent_at_s + self._most_idle_s)

    def send(self, request: Any, timeout_s: float, last_array: Sequence[Piece] = ()) -> Receipt:
        """`last_array` takes the place of the empty array that ends the request. The library would copy it thrice."""
        self._sent, self.sent_at_s = (self._sent + 1) % 2**31, time.monotonic()
        tags, answer = _layout(request.API_KEY, request.version)
        body = request.encode()
        pieces = [self._client_id + tags, body[:-4], *last_array] if last_array else [self._client_id + tags, body]
        size = _HEADER.size + sum(map(len, pieces))
        pieces[0] = _HEADER.pack(size - 4, request.API_KEY, request.version, self._sent) + pieces[0]
        try:
            self._socket.settimeout(timeout_s)
            for piece in [b"".join(pieces)] if size < _JOINED_BELOW else pieces:
                self._socket.sendall(piece)
        except OSError as error:
            self.close()
            raise KafkaConnectionError(f"sending a {request.name}: {error}") from error
        return Receipt(self, self._sent, answer, 4 + len(tags))

    def receive(self, number: int, timeout_s: float) -> memoryview:
        """The answer to that request. Answers to earlier ones, which nobody waited for, are dropped."""
        try:
            self._socket.settimeout(timeout_s)
            while int.from_bytes((answer := self._next_answer())[:4]) != number:
                pass
        except OSError as error:
            self.close()
            raise KafkaConnectionError(f"waiting for an answer: {error}") from error
        return answer

    def _next_answer(self) -> memoryview:
        if (size := int.from_bytes(self._read(4))) > _LARGEST_ANSWER:
            self.close()
            raise InvalidReceiveError(f"an answer of {size} bytes")
        return self._read(size)

    def _read(self, size: int) -> memoryview:
        whole = rest = np.empty(size, np.uint8).data  # A bytearray would be filled with zeros first.
        while rest:
            if not (count := self._socket.recv_into(rest)):
                raise ConnectionResetError("the broker hung up")
            rest = rest[count:]
        return whole


@functools.cache
def _layout(api: int, version: int) -> tuple[bytes, Any]:
    """What ends a header, where a flexible version has an empty set of tags; and the class of the answer."""
    answer = RequestHeader(request_api_key=api, request_api_version=version).get_response_class()
    return b"\0" if answer.flexible_version_q(version) else b"", answer


def answering(links: Collection[Link], wait_s: float) -> list[Link]:
    """Those that have something to read, as soon as one has. Each must owe one answer only, as TLS reads ahead."""
    if not links:
        time.sleep(max(wait_s, 0))
        return []
    watch = Selector()
    for link in links:
        watch.register(link, selectors.EVENT_READ, link)
    return [key.data for key, _ in watch.select(wait_s)]
