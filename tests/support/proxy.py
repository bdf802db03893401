"""A proxy for Kafka's protocol on loopback, which cuts, delays and holds one client's requests."""

import socket
import struct
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum

from regretd.local.ports import LOOPBACK

_HEADER = struct.Struct(">4xh6xh")  # After the size: the API, its version, the correlation id, the client id's length


class Api(IntEnum):
    PRODUCE = 0
    FETCH = 1
    OFFSET_FETCH = 9  # Only a restore sends it.
    JOIN_GROUP = 11
    HEARTBEAT = 12
    INIT_PRODUCER = 22
    ADD_PARTITIONS = 24
    ADD_OFFSETS = 25
    END_TRANSACTION = 26
    OFFSET_COMMIT = 28


@dataclass
class Trap:
    """Holds one request until `release`. With `cut`, its sender's connection ends at once; the request waits on."""

    client: str
    api: Api
    cut: bool = False
    sprung: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)
    finished: threading.Event = field(default_factory=threading.Event)  # Its connection to the broker has ended.
    deliver: bool = True

    def wait(self, timeout_s=90):
        assert self.sprung.wait(timeout_s), f"{self.client} sent no {self.api.name}"

    def release(self, deliver=True):
        self.deliver = deliver
        self.released.set()


class Proxy:
    """Clients are told apart by their client id. Hand `listen` to a Cluster, as `advertise`."""

    def __init__(self):
        self.delays_s = {}  # By client, for each request
        self.swallowed = set()  # Pairs of a client and an API, whose requests vanish
        self.requests = Counter()  # By client and API
        self._traps, self._clients, self._listeners = [], {}, []
        self._lock = threading.Lock()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in (*self._listeners, *self._clients):
            _hang_up(each)

    def reset(self):
        with self._lock:
            for each in (self.delays_s, self.swallowed, self.requests, self._traps):
                each.clear()

    def listen(self, broker_port):
        self._listeners.append(listener := socket.create_server((LOOPBACK, 0)))
        _spawn(self._accept, listener, broker_port)
        return listener.getsockname()[1]

    def trap(self, client, api, cut=False):
        with self._lock:
            self._traps.append(trap := Trap(client, api, cut))
        return trap

    def cut(self, client):
        for connection, name in self._clients.copy().items():
            if name == client:
                _hang_up(connection)

    def _accept(self, listener, broker_port):
        with listener, suppress(OSError):
            while True:
                _spawn(self._serve, listener.accept()[0], broker_port)

    def _serve(self, client, broker_port):
        with suppress(OSError), client, socket.create_connection((LOOPBACK, broker_port)) as broker:
            for end in (client, broker):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answers, traps = _spawn(_pass_answers, broker, client), []
            with suppress(OSError, struct.error):
                self._pass_requests(client, broker, traps)
            self._clients.pop(client, None)
            _hang_up(broker, socket.SHUT_WR)  # The broker still reads what was sent.
            answers.join()
            for trap in traps:
                trap.finished.set()

    def _pass_requests(self, client, broker, traps):
        with client.makefile("rb") as stream:
            while size := stream.read(4):
                request = size + stream.read(int.from_bytes(size))
                api, length = _HEADER.unpack_from(request)
                self._clients[client] = name = request[_HEADER.size : _HEADER.size + length].decode()
                if trap := self._spring(name, api):
                    traps.append(trap)
                    if trap.cut:
                        _hang_up(client)
                    trap.released.wait()
                    if not trap.deliver:
                        return
                if delay_s := self.delays_s.get(name):
                    time.sleep(delay_s)
                if (name, api) not in self.swallowed:
                    broker.sendall(request)

    def _spring(self, name, api):
        with self._lock:
            self.requests[name, api] += 1
            self._traps = [trap for trap in self._traps if not (trap.sprung.is_set() or trap.released.is_set())]
            if trap := next((trap for trap in self._traps if (trap.client, trap.api) == (name, api)), None):
                trap.sprung.set()
            return trap


def _pass_answers(broker, client):
    with suppress(OSError):
        while data := broker.recv(2**18):
            client.sendall(data)
    _hang_up(client)


def _hang_up(connection, how=socket.SHUT_RDWR):
    with suppress(OSError):
        connection.shutdown(how)


def _spawn(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread
