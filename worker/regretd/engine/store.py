"""One partition's state, as the bytes that the state topic holds."""

import struct
import threading
from collections import OrderedDict, deque
from collections.abc import Collection, Iterable, Mapping
from itertools import compress
from typing import NamedTuple

from regretd.contract.state import HEADER, SEPARATOR

Changes = Mapping[bytes, bytes | None]  # By record key; None deletes

_SERIAL = struct.Struct(f"<{HEADER.size}xd")
_NO_MEMOS: Mapping[bytes, bytes] = {}


class Totals(NamedTuple):
    version: int
    learners: int
    pending: int
    size_bytes: int


class Store:
    """Writes take effect at once, and can be undone until `commit`. Other threads may read what is committed."""

    def __init__(self) -> None:
        self.learners: dict[bytes, bytes] = {}
        self.version = 0  # Rises with each change
        self.pending = 0
        self.size_bytes = 0
        self.committed = Totals(0, 0, 0, 0)
        self._memos: dict[bytes, OrderedDict[bytes, bytes]] = {}
        self._unsorted: set[bytes] = set()
        self._changes: dict[bytes, bytes | None] = {}
        self._undo: dict[bytes, bytes | None] = {}
        self._lock = threading.Lock()

    def memos(self, key: bytes) -> Mapping[bytes, bytes]:
        """A learner's remembered decisions by id, oldest first."""
        if key in self._unsorted:
            self._unsorted.remove(key)
            if key in self._memos:
                self._memos[key] = OrderedDict(
                    sorted(self._memos[key].items(), key=lambda m: _SERIAL.unpack_from(m[1]))
                )
        return self._memos.get(key, _NO_MEMOS)

    def write(self, changes: Changes) -> None:
        with self._lock:
            befores = self._put(changes)
            deque(map(self._undo.setdefault, changes, befores), 0)
            self._changes.update(changes)

    def uncommitted(self) -> dict[bytes, bytes | None]:
        """Without the records that came and went."""
        if all(self._changes.values()):
            return self._changes.copy()
        return {key: value for key, value in self._changes.items() if value or self._undo[key]}

    def commit(self) -> None:
        with self._lock:
            self._settle()

    def roll_back(self) -> None:
        self.load(self._undo)

    def load(self, records: Changes | Iterable[tuple[bytes, bytes | None]]) -> None:
        """Take committed records, in which memos may come in any order."""
        changes = dict(records)
        with self._lock:
            self._put(changes)
            if self._memos:
                owners = {key.partition(SEPARATOR)[0] for key in changes if SEPARATOR in key}
                self._unsorted.update(owner for owner in owners if owner in self._memos)
            self._settle()

    def committed_learners(self) -> dict[bytes, bytes]:
        with self._lock:
            learners, undo = self.learners.copy(), self._undo.copy()
        for key, value in undo.items():
            if value is None:
                learners.pop(key, None)
            elif SEPARATOR not in key:
                learners[key] = value
        return learners

    def _settle(self) -> None:
        self._changes, self._undo = {}, {}
        self.committed = Totals(self.version, len(self.learners), self.pending, self.size_bytes)

    def _put(self, changes: Changes) -> list[bytes | None]:
        """Returns what was there."""
        if not all(changes.values()) or SEPARATOR in b"".join(changes):
            befores = list(map(self._put_one, changes, changes.values()))
        else:  # Just learners, as in most batches, need no Python for each.
            befores = list(map(self.learners.get, changes))
            self.learners.update(changes)  # type: ignore[arg-type]
        self.size_bytes += _size(changes, changes.values()) - _size(changes, befores)
        self.version += 1
        return befores

    def _put_one(self, key: bytes, value: bytes | None) -> bytes | None:
        if SEPARATOR in key:
            return self._put_memo(key, value)
        before = self.learners.pop(key, None)
        if value:
            self.learners[key] = value
        return before

    def _put_memo(self, key: bytes, value: bytes | None) -> bytes | None:
        owner, _, request = key.partition(SEPARATOR)
        memos = self._memos.get(owner) or self._memos.setdefault(owner, OrderedDict())
        before = memos.pop(request, None)
        if value:
            memos[request] = value
        elif not memos:
            del self._memos[owner]
            self._unsorted.discard(owner)
        self.pending += bool(value) - bool(before)
        return before


def _size(keys: Iterable[bytes], values: Collection[bytes | None]) -> int:
    return sum(map(len, compress(keys, values))) + sum(map(len, filter(None, values)))
