"""One partition's state, as the bytes that the state topic holds."""

import struct
import threading
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from regretd.contract.state import HEADER, SEPARATOR

Changes = Mapping[bytes, bytes | None]  # By record key; None deletes

_SERIAL = struct.Struct(f"<{HEADER.size}xd")
_NO_MEMOS: Mapping[bytes, bytes] = {}


class Totals(NamedTuple):
    version: int  # Rises with each change
    learners: int
    pending: int
    size_bytes: int


class Store:
    """Writes take effect at once, and can be undone until `commit`. Other threads may read what is committed."""

    def __init__(self) -> None:
        self.learners: dict[bytes, bytes] = {}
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
            remember = self._undo.setdefault
            for key, value in changes.items():
                remember(key, self._put(key, value))
            self._changes.update(changes)

    def uncommitted(self) -> dict[bytes, bytes | None]:
        undo = self._undo
        return {key: value for key, value in self._changes.items() if value or undo[key]}

    def commit(self) -> None:
        with self._lock:
            self._settle()

    def roll_back(self) -> None:
        self.load(list(self._undo.items()))

    def load(self, records: Iterable[tuple[bytes, bytes | None]]) -> None:
        """Take committed records, in which memos may come in any order."""
        with self._lock:
            for key, value in records:
                self._put(key, value)
                if SEPARATOR in key and value:
                    self._unsorted.add(key.partition(SEPARATOR)[0])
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
        self.committed = Totals(self.committed.version + 1, len(self.learners), self.pending, self.size_bytes)

    def _put(self, key: bytes, value: bytes | None) -> bytes | None:
        """Returns what was there."""
        if SEPARATOR in key:
            before = self._put_memo(key, value)
        elif value:
            before = self.learners.get(key)
            self.learners[key] = value
        else:
            before = self.learners.pop(key, None)
        self.size_bytes += (len(key) + len(value) if value else 0) - (len(key) + len(before) if before else 0)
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
