"""A learner's remembered decisions while a batch is applied. Finding, adding and spending one take constant time."""

from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import chain

from regretd.contract.state import FORMAT, HEADER, SEPARATOR
from regretd.engine.tape import Tape
from regretd.jit import Floats
from regretd.learning import layout as at


@dataclass(slots=True)
class Usage:
    """Bytes of state in the partition, kept exact from event to event so that its limit ignores batching."""

    size_bytes: int


class Memos:
    """The stored ones, less those spent, and then the new ones, by id. The store itself is left as it was."""

    __slots__ = ("_by_age", "_key", "_new", "_spent", "_stored", "_tape", "_usage", "count", "overhead_bytes")

    def __init__(self, key: bytes, stored: Mapping[bytes, bytes], tape: Tape, usage: Usage) -> None:
        self.count = len(stored)
        self.overhead_bytes = len(key) + len(SEPARATOR) + HEADER.size  # Of a record, beyond its id and its memo
        self._key, self._tape, self._usage = key, tape, usage
        self._stored, self._by_age = stored, iter(stored)
        self._spent: set[bytes] = set()
        self._new: OrderedDict[bytes, tuple[int, int]] = OrderedDict()  # Its place in the pool, and its bytes

    def __contains__(self, request: bytes) -> bool:
        return request in self._new or (request in self._stored and request not in self._spent)

    def find(self, request: bytes) -> int:
        """Where its memo is in the pool."""
        return self._new[request][0] if request in self._new else self._tape.place(self._stored[request][HEADER.size :])

    def add(self, request: bytes, memo: int, size_bytes: int) -> None:
        self._new[request] = memo, size_bytes
        self.count += 1
        self._usage.size_bytes += self.overhead_bytes + len(request) + size_bytes

    def spend(self, request: bytes) -> int:
        """Forget it, and return where its memo is, or NO_MEMO if there was none."""
        if request in self._new:
            memo, size_bytes = self._new.pop(request)
        elif request in self._stored and request not in self._spent:
            self._spent.add(request)
            numbers = self._stored[request][HEADER.size :]
            memo, size_bytes = self._tape.place(numbers), len(numbers)
        else:
            return at.NO_MEMO
        self.count -= 1
        self._usage.size_bytes -= self.overhead_bytes + len(request) + size_bytes
        return memo

    def oldest(self) -> bytes:
        """To be spent at once, since it is not offered again."""
        for request in self._by_age:
            if request not in self._spent:
                return request
        return next(iter(self._new))

    def newest_serial(self) -> float:
        waiting = (request for request in chain(reversed(self._new), reversed(list(self._stored))) if request in self)
        return next((float(self._tape.read_memo(self.find(request))[at.SERIAL]) for request in waiting), 0)

    def rewrite(self, change: Callable[[Floats], Floats]) -> None:
        for _ in range(self.count):
            request = self.oldest()
            numbers = change(self._tape.read_memo(self.spend(request)))
            self.add(request, self._tape.place(numbers.tobytes()), numbers.nbytes)

    def clear(self) -> None:
        while self.count:
            self.spend(self.oldest())

    def save(self, changes: dict[bytes, bytes | None]) -> None:
        prefix, pool = self._key + SEPARATOR, self._tape.pool
        for request in sorted(self._spent.difference(self._new)) if self._spent else ():
            changes[prefix + request] = None
        for request, (memo, size) in self._new.items():
            changes[prefix + request] = HEADER.pack(FORMAT, 0, size) + pool[8 * memo : 8 * memo + size]
