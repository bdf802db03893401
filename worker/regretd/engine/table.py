"""A table, as Python sees it. A partition's holds its state, under the keys and in the format of the state topic."""

import secrets
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regretd.contract.state import ANNEX, SEPARATOR
from regretd.engine import entries
from regretd.engine.column import NULL, Column
from regretd.engine.entries import CHANGED, NOTE, SLOT, Entries, Full
from regretd.engine.text import NOWHERE
from regretd.jit import Integers, Octets

_FIRST_ITEMS, _FIRST_BYTES = 16, 1024
_SLOT_BYTES = SLOT.itemsize + 8  # With its buckets
_WASTE_ALLOWED = 2**18  # Bytes, besides a third of the table
_JOURNAL_KEPT = 2**21  # Bytes, from one transaction to the next
_BYTES_KEPT, _SLOTS_KEPT = 2**21, 2**13  # At a compaction, so that a small table of passing requests need not regrow


class Counts(NamedTuple):
    version: int  # Rises with each change
    learners: int
    pending: int
    size_bytes: int


class Table:
    """Changes take effect at once, and can be undone until `commit`. They are made while holding `lock`."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.committed = Counts(0, 0, 0, 0)
        self.entries = held = Entries(seed=secrets.randbits(62))
        held.buckets = np.full(2 * _FIRST_ITEMS, NOWHERE, np.int32)
        held.slots, held.heap = np.empty(_FIRST_ITEMS, SLOT), np.empty(_FIRST_BYTES, np.uint8)
        self._new_journal(0, 0)
        self._committed_heap = 0

    def __len__(self) -> int:
        """Learners, waiting requests and contexts."""
        return self.entries.owners + self.entries.members

    # Reading

    def get(self, key: bytes) -> bytes | None:
        slot = entries.get(self.entries, key)
        return None if slot == NOWHERE else self.entry(slot)[1] or None

    def members(self, owner: bytes) -> Iterator[tuple[bytes, bytes]]:
        """Each one's name and value, oldest first."""
        first = slot = entries.get(self.entries, owner)
        while first != NOWHERE and (slot := self.entries.slots["newer"].item(slot)) != first:
            key, value = self.entry(slot)
            yield key[len(owner) + 1 :], value

    def dependents(self, learner: bytes) -> list[bytes]:
        """The keys of its waiting requests and its contexts."""
        return [owner + SEPARATOR + name for owner in (learner, learner + ANNEX) for name, _ in self.members(owner)]

    def count_members(self, owner: bytes) -> int:
        slot = entries.get(self.entries, owner)
        return 0 if slot == NOWHERE else int(self.entries.slots["members"].item(slot))

    def newest_member(self, owner: bytes) -> bytes | None:
        slot = entries.get(self.entries, owner)
        return self.entry(self.entries.slots["older"].item(slot))[1] if self.count_members(owner) else None

    def columns(self, members: bool = False) -> tuple[Column, Column]:
        """The keys and values of all owners, or of all members. Like all columns here, good until the next change."""
        slots = self._slots
        return _columns(self.entries.heap, slots[(slots["value_bytes"] != NULL) & ((slots["owner"] >= 0) == members)])

    def committed_owners(self) -> list[tuple[Column, Column]]:
        """As of the last commit, for another thread that holds the lock."""
        held, (notes, befores) = self.entries, self._first_changes()
        edited = notes["copy_bytes"] > 0
        befores["start"][edited] = notes["copy"][edited]
        untouched = self._slots[self._slots["touched"] < CHANGED]
        parts = ((held.heap, untouched), (held.heap, befores[~edited]), (held.copies, befores[edited]))
        return [_columns(data, slots[(slots["value_bytes"] != NULL) & (slots["owner"] < 0)]) for data, slots in parts]

    def changes(self) -> tuple[Column, Column]:
        """Each key that has changed since the last commit, and its value, without those that came and went."""
        notes, befores = self._first_changes()
        slots = self.entries.slots.take(notes["slot"])
        stand = (slots["value_bytes"] != NULL) | (befores["value_bytes"] != NULL)
        return _columns(self.entries.heap, slots if stand.all() else slots[stand])

    @property
    def uncommitted_bytes(self) -> int:
        return self.entries.heap_used - self._committed_heap + self.entries.copied

    @property
    def occupied_bytes(self) -> int:
        """Of memory, with what a compaction would free."""
        return self.entries.heap_used + self.entries.slots_used * _SLOT_BYTES

    @property
    def _slots(self) -> NDArray[Any]:
        return self.entries.slots[: self.entries.slots_used]

    def entry(self, slot: int) -> tuple[bytes, bytes]:
        """A slot's key and value."""
        heap, (start, key_bytes, value_bytes, *_) = self.entries.heap, self.entries.slots.item(slot)
        middle = start + _padded(key_bytes)
        return heap[start : start + key_bytes].tobytes(), heap[middle : middle + max(value_bytes, 0)].tobytes()

    def _first_changes(self) -> tuple[NDArray[Any], NDArray[Any]]:
        notes, befores = self.entries.notes[: self.entries.kept], self.entries.befores
        changed = np.flatnonzero(notes["touch"] == CHANGED)
        return notes.take(changed), befores.take(changed)

    # Changing

    def put(self, key: bytes, value: bytes | None) -> None:
        """As part of the event in hand."""
        self._with_room(entries.store, key, value or b"", NULL if value is None else len(value))

    def load(self, keys: Column, values: Column) -> None:
        """Take committed records, in which None deletes."""
        spans = np.array([keys.starts, keys.lengths, values.starts, values.lengths])
        with self.lock:
            self._with_room(entries.store_all, keys.data, values.data, spans)
            self.commit()

    def sort_members(self, ranks_of: Callable[[Column], NDArray[Any]]) -> None:
        """Order each owner's members by what their values say."""
        with self.lock:
            slots = self._slots
            members = np.flatnonzero((slots["value_bytes"] != NULL) & (slots["owner"] >= 0))
            if len(members):
                order = np.argsort(ranks_of(self.columns(members=True)[1]), kind="stable")
                self._with_room(entries.reorder, members[order])
                self.commit()

    def commit(self) -> None:
        with self.lock:
            held = self.entries
            entries.keep(held)
            self.committed = Counts(
                self.committed.version + bool(held.kept), held.owners, held.members - held.annexed, held.size_bytes
            )
            held.slots["touched"][held.notes["slot"][: held.kept]] = 0
            if max(held.copies.nbytes, held.befores.nbytes) > _JOURNAL_KEPT:
                self._new_journal(held.kept, held.copied)
            held.noted = held.kept = held.copied = 0
            needed = held.size_bytes + len(self) * (_SLOT_BYTES + 16)
            if self.occupied_bytes > needed * 3 // 2 + _WASTE_ALLOWED:
                self._compact()
            self._committed_heap = held.heap_used

    def roll_back(self) -> None:
        with self.lock:
            entries.undo(self.entries, 0)
            self.entries.kept = 0
            self.commit()

    def grow(self, array: str) -> None:
        """Double the array that a kernel found Full."""
        held = self.entries
        if array == "buckets":
            held.buckets = np.full(2 * len(held.buckets), NOWHERE, np.int32)
            entries.reindex(held, held.heap[:0])
            return
        used = {"slots": held.slots_used, "heap": held.heap_used, "notes": held.noted, "copies": held.copied}[array]
        for name in ("notes", "befores") if array == "notes" else (array,):
            old = getattr(held, name)
            new = np.empty(2 * len(old), old.dtype)  # Pages that are not yet used take no memory.
            new[:used] = old[:used]
            setattr(held, name, new)

    def _with_room(self, change: Callable[..., None], *arguments: Any) -> None:
        noted = self.entries.noted
        while True:
            try:
                return change(self.entries, *arguments)
            except Full as full:
                entries.undo(self.entries, max(noted, self.entries.kept))
                self.grow(*full.args)

    def _new_journal(self, notes: int, copied: int) -> None:
        """With room for twice as much as the last held. It takes no memory until it is used."""
        held, notes = self.entries, 2 * notes + _FIRST_ITEMS
        held.notes, held.befores = np.empty(notes, NOTE), np.empty(notes, SLOT)
        held.copies = np.empty(2 * copied + _FIRST_BYTES, np.uint8)

    def _compact(self) -> None:
        held, old_heap = self.entries, self.entries.heap
        staying = (self._slots["value_bytes"] != NULL) | (self._slots["members"] > 0)
        places, slots = np.append(staying.cumsum() - 1, NOWHERE), self._slots[staying]
        for link in ("owner", "older", "newer"):
            slots[link] = places[slots[link]]
        needed = held.size_bytes + int(slots["key_bytes"].sum()) + 16 * len(slots)
        heap = np.empty(max(2 * needed + _FIRST_BYTES, min(len(old_heap), _BYTES_KEPT)), np.uint8)
        room = max(len(slots), min(held.slots_used, _SLOTS_KEPT))
        buckets = np.full(4 * _FIRST_ITEMS << (room // _FIRST_ITEMS).bit_length(), NOWHERE, np.int32)
        held.slots = np.concatenate((slots, np.empty(room * 3 // 2 - len(slots) + _FIRST_ITEMS, SLOT)))
        held.heap, held.buckets, held.slots_used, held.heap_used = heap, buckets, len(slots), 0
        entries.reindex(held, old_heap)


def _padded(size: Any) -> Any:
    return size + 7 & -8


def _columns(data: Octets, slots: NDArray[Any]) -> tuple[Column, Column]:
    starts: Integers = slots["start"].copy()
    key_bytes, value_bytes = slots["key_bytes"].astype(np.int64), slots["value_bytes"].astype(np.int64)
    return Column.over(data, starts, key_bytes), Column.over(data, starts + _padded(key_bytes), value_bytes)
