"""One connection to a broker, used by the caller's own thread, so that no request waits for another thread's turn."""

import select
import socket
import time
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from kafka.errors import CorrelationIdError, InvalidReceiveError, KafkaConnectionError

Piece = bytes | bytearray | memoryview

_JOINED_BELOW = 2**16  # Copying this much costs less than a system call for each piece.
_LARGEST_ANSWER = 2**29


class Link:
    """kafka-python has opened the socket and logged in. It encodes the requests, and decodes the answers."""

    def __init__(self, opened: socket.socket, client_id: str, lifetime_s: float, most_idle_s: float) -> None:
        self._socket, self._client_id, self._most_idle_s = opened, client_id, most_idle_s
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

    def send(self, request: Any, timeout_s: float, last_array: Sequence[Piece] = ()) -> None:
        """`last_array` takes the place of the empty array that ends the request. The library would copy it thrice."""
        self._sent, self.sent_at_s = (self._sent + 1) % 2**31, time.monotonic()
        request.with_header(self._sent, self._client_id)
        encoded = request.encode(header=True)
        pieces = [encoded[:-4], *last_array] if last_array else [encoded]
        size = sum(map(len, pieces))
        pieces[0] = size.to_bytes(4) + pieces[0]
        try:
            self._socket.settimeout(timeout_s)
            for piece in [b"".join(pieces)] if size < _JOINED_BELOW else pieces:
                self._socket.sendall(piece)
        except OSError as error:
            self.close()
            raise KafkaConnectionError(f"{request.name}: {error}") from error

    def receive(self, request: Any, timeout_s: float) -> Any:
        """The answer to a request that was sent. Answers to earlier ones, which nobody asked for, are dropped."""
        try:
            self._socket.settimeout(timeout_s)
            while (number := int.from_bytes((answer := self._next_answer())[:4])) != request.header.correlation_id:
                if number == self._sent:
                    raise CorrelationIdError(f"{request.name} was not answered")
        except OSError as error:
            self.close()
            raise KafkaConnectionError(f"{request.name}: {error}") from error
        header_bytes = 5 if request.flexible_version_q(request.version) else 4
        return request.header.get_response_class().decode(answer[header_bytes:])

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


def answering(links: Collection[Link], wait_s: float) -> list[Link]:
    """Those that have something to read, as soon as one has. Each must owe one answer only, as TLS reads ahead."""
    watch = select.poll()
    for link in links:
        watch.register(link, select.POLLIN)
    ready = dict(watch.poll(1000 * max(wait_s, 0)))
    return [link for link in links if link.fileno() in ready]
