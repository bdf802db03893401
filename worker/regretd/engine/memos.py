"""A learner's remembered decisions while a batch is applied. Each operation takes constant time."""

from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import chain

from regretd.contract import state
from regretd.engine.tape import Tape
from regretd.jit import Floats
from regretd.learning import layout as at


@dataclass(slots=True)
class Usage:
    """Bytes of state in the partition, kept exact from event to event so that its limit ignores batching."""

    size_bytes: int


class Memos:
    """The stored ones, less those spent, and then the new ones. The store itself is left as it was."""

    def __init__(self, key: bytes, stored: Mapping[bytes, bytes], tape: Tape, usage: Usage) -> None:
        self.count = len(stored)
        self._prefix = key + state.SEPARATOR
        self._stored, self._by_age = stored, iter(stored)
        self._spent: set[bytes] = set()
        self._new: OrderedDict[bytes, int] = OrderedDict()
        self._tape, self._usage = tape, usage

    def find(self, request: bytes) -> int | None:
        """Where its memo is in the pool."""
        if request in self._stored and request not in self._spent:
            return self._tape.place(self._stored[request][state.HEADER.size :])
        return self._new.get(request)

    def record_bytes(self, request: bytes, memo_bytes: int) -> int:
        return len(self._prefix) + len(request) + state.HEADER.size + memo_bytes

    def add(self, request: bytes, memo: int) -> None:
        self._new[request] = memo
        self.count += 1
        self._usage.size_bytes += self.record_bytes(request, self._tape.memo_bytes(memo))

    def spend(self, request: bytes, memo: int) -> None:
        if self._new.pop(request, None) is None:
            self._spent.add(request)
        self.count -= 1
        self._usage.size_bytes -= self.record_bytes(request, self._tape.memo_bytes(memo))

    def spend_oldest(self) -> tuple[bytes, int]:
        request = next((request for request in self._by_age if request not in self._spent), None)
        if request is None:
            request = next(iter(self._new))
        memo = self.find(request)
        assert memo is not None
        self.spend(request, memo)
        return request, memo

    def newest_serial(self) -> float:
        requests = chain(reversed(self._new), reversed(list(self._stored)))
        memo = next((memo for memo in map(self.find, requests) if memo is not None), None)
        return 0 if memo is None else float(self.read(memo)[at.SERIAL])

    def read(self, memo: int) -> Floats:
        return self._tape.read(memo, self._tape.memo_bytes(memo))

    def rewrite(self, change: Callable[[Floats], Floats]) -> None:
        for _ in range(self.count):
            request, memo = self.spend_oldest()
            self.add(request, self._tape.place(change(self.read(memo)).tobytes()))

    def clear(self) -> None:
        while self.count:
            self.spend_oldest()

    def save(self, changes: dict[bytes, bytes | None]) -> None:
        for request in sorted(self._spent.difference(self._new)):
            changes[self._prefix + request] = None
        for request, memo in self._new.items():
            size = self._tape.memo_bytes(memo)
            header = state.HEADER.pack(state.FORMAT, 0, size)
            changes[self._prefix + request] = header + self._tape.pool[8 * memo : 8 * memo + size]
