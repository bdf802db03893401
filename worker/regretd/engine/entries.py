"""The kernels of a table: values by key in one heap, with a journal that can undo them.

A key of the form OWNER 0xFF NAME is a member. An owner's members are linked in a ring through it, oldest first.
An owner KEY 0xFE is an annex. It has no value, and gives KEY a second ring.
A slot outlives its value, and the heap keeps every value that was replaced, until the table is compacted.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from regretd.contract.state import ANNEX
from regretd.engine import text
from regretd.engine.column import NULL
from regretd.engine.text import NOWHERE
from regretd.jit import Integers, Item, Octets, helper, inlined, kernel
from regretd.jit.memory import part, prefetch, put
from regretd.jit.structs import Struct

NOTED, CHANGED = 1, 2  # How far a slot has been touched since the last commit: only its links, or its value too
ANNEX_END = ANNEX[0]
_CACHE_LINE, _FETCHED_AHEAD = 64, 512  # Bytes

SLOT = np.dtype(
    [("start", np.int64)]  # Of the key and then the value, each padded to eight bytes
    + [(name, np.int32) for name in ("key_bytes", "value_bytes", "owner", "older", "newer", "members", "touched")]
)
NOTE = np.dtype([("slot", np.int32), ("touch", np.int32), ("copy", np.int64), ("copy_bytes", np.int64)])


class Full(Exception):
    """The array of this name must grow, and the work be tried again."""


class Entries(Struct):
    seed: int
    buckets: NDArray[np.int32]
    slots: Annotated[NDArray[Any], SLOT]
    heap: Octets
    slots_used: int
    heap_used: int

    notes: Annotated[NDArray[Any], NOTE]  # The journal: which slots were touched,
    befores: Annotated[NDArray[Any], SLOT]  # what they held,
    copies: Octets  # and the entries that were edited in place
    noted: int
    copied: int
    kept: int  # Notes before the event in hand
    kept_bytes: int

    owners: int
    members: int
    annexed: int  # Of the members
    size_bytes: int


@inlined
def _padded(size: int) -> int:
    return size + 7 & -8


@inlined
def value_start(slot: Item) -> int:
    return int(slot.start + _padded(slot.key_bytes))


@inlined
def value_of(table: Entries, slot: int) -> Octets:
    return part(table.heap, value_start(table.slots[slot]), table.slots[slot].value_bytes)


@helper
def _bucket(table: Entries, key: Octets) -> int:
    buckets = table.buckets
    bucket = text.digest(key, table.seed) & len(buckets) - 1
    while buckets[bucket] != NOWHERE:
        slot = table.slots[buckets[bucket]]
        if text.same(part(table.heap, slot.start, slot.key_bytes), key):
            break
        bucket = bucket + 1 & len(buckets) - 1
    return bucket


@inlined
def slot_of(table: Entries, key: Octets) -> int:
    """With or without a value, or NOWHERE."""
    return int(table.buckets[_bucket(table, key)])


@helper
def find(table: Entries, key: Octets) -> int:
    """The slot that holds this key's value, or NOWHERE."""
    slot = slot_of(table, key)
    return slot if slot != NOWHERE and table.slots[slot].value_bytes != NULL else NOWHERE


@helper
def look_ahead(table: Entries, digests: Integers) -> None:
    """Fetch what these keys will need. Each step waits for memory, and this way they all wait at once."""
    buckets = table.buckets
    for i in range(len(digests)):
        prefetch(buckets, digests[i] & len(buckets) - 1)
    for i in range(len(digests)):
        prefetch(table.slots, max(buckets[digests[i] & len(buckets) - 1], 0))
    for i in range(len(digests)):
        index = buckets[digests[i] & len(buckets) - 1]
        if index != NOWHERE:
            slot = table.slots[index]
            for at in range(0, min(slot.key_bytes + slot.value_bytes, _FETCHED_AHEAD), _CACHE_LINE):
                prefetch(table.heap, slot.start + at)


@helper
def claim(table: Entries, key: Octets, owner: int) -> int:
    """The key's slot, which is made if need be."""
    bucket, index = _bucket(table, key), table.slots_used
    if table.buckets[bucket] == NOWHERE:
        if index == len(table.slots):
            raise Full("slots")
        if 2 * index >= len(table.buckets):
            raise Full("buckets")
        slot = table.slots[index]
        slot.start, slot.key_bytes, slot.value_bytes = _allot(table, table.heap_used, key, 0), len(key), NULL
        slot.owner, slot.older, slot.newer, slot.members, slot.touched = owner, index, index, 0, 0
        table.buckets[bucket], table.slots_used = index, index + 1
    return int(table.buckets[bucket])


@helper
def _allot(table: Entries, start: int, key: Octets, size: int) -> int:
    end = start + _padded(len(key)) + _padded(size)
    if end + 8 > len(table.heap):  # Text is read by the word.
        raise Full("heap")
    put(table.heap, start, key)
    table.heap_used = end
    return start


@helper
def _note(table: Entries, index: int, touch: int, copy_bytes: int) -> None:
    if table.noted == len(table.notes):
        raise Full("notes")
    if table.copied + copy_bytes > len(table.copies):
        raise Full("copies")
    slot, note = table.slots[index], table.notes[table.noted]
    table.befores[table.noted] = slot
    note.slot, note.touch, note.copy, note.copy_bytes = index, touch, table.copied, copy_bytes
    table.copied = put(table.copies, table.copied, part(table.heap, slot.start, copy_bytes))
    table.noted += 1
    slot.touched = max(slot.touched, touch)


@inlined
def edit(table: Entries, index: int) -> None:
    """Call this before changing a value in place."""
    _note(table, index, CHANGED, _padded(table.slots[index].key_bytes) + table.slots[index].value_bytes)


@helper
def _count(table: Entries, slot: Item, sign: int) -> None:
    if slot.value_bytes != NULL:
        table.size_bytes += sign * (slot.key_bytes + slot.value_bytes)
        if slot.owner == NOWHERE:
            table.owners += sign
        else:
            owner = table.slots[slot.owner]
            table.members += sign
            table.annexed += sign * (table.heap[owner.start + owner.key_bytes - 1] == ANNEX_END)


@helper
def _link(table: Entries, older: int, newer: int) -> None:
    _note(table, older, NOTED, 0)
    _note(table, newer, NOTED, 0)
    table.slots[older].newer, table.slots[newer].older = newer, older


@helper
def _enlist(table: Entries, index: int, listed: bool) -> None:
    """Take a member out of its owner's ring if it has a value, and put it back as the newest if `listed`."""
    slot = table.slots[index]
    owner = table.slots[slot.owner]
    _note(table, slot.owner, NOTED, 0)
    if slot.value_bytes != NULL:
        _link(table, slot.older, slot.newer)
        owner.members -= 1
    if listed:
        _link(table, owner.older, index)
        _link(table, index, slot.owner)
        owner.members += 1


@helper
def renew(table: Entries, index: int) -> None:
    """Make a member the newest, to be changed in place."""
    edit(table, index)
    _enlist(table, index, True)


@helper
def resize(table: Entries, index: int, size: int) -> None:
    """Give the slot a new value, still to be written, or none for a size of NULL. The old one can still be read."""
    slot = table.slots[index]
    _note(table, index, CHANGED, 0)
    if slot.owner != NOWHERE:
        _enlist(table, index, size != NULL)
    if size != NULL:
        start = slot.start if value_start(slot) == table.heap_used else table.heap_used
        slot.start = _allot(table, start, part(table.heap, slot.start, slot.key_bytes), size)
    _count(table, slot, -1)
    slot.value_bytes = size
    _count(table, slot, 1)


@kernel
def keep(table: Entries) -> None:
    """End an event. Of its notes, only a transaction's first of each slot are still needed."""
    kept = table.kept
    for i in range(kept, table.noted):
        if table.befores[i].touched < table.notes[i].touch:
            table.notes[kept], table.befores[kept] = table.notes[i], table.befores[i]
            kept += 1
    table.kept = table.noted = kept
    table.copied = table.notes[kept - 1].copy + table.notes[kept - 1].copy_bytes if kept else 0
    table.kept_bytes = table.size_bytes


@kernel
def undo(table: Entries, noted: int) -> None:
    """Go back to when the journal had this many notes."""
    while table.noted > noted:
        table.noted -= 1
        note, before = table.notes[table.noted], table.befores[table.noted]
        _count(table, table.slots[note.slot], -1)
        _count(table, before, 1)
        table.slots[note.slot] = before
        put(table.heap, before.start, part(table.copies, note.copy, note.copy_bytes))
        table.copied = note.copy


@kernel
def get(table: Entries, key: bytes) -> int:
    return slot_of(table, part(key, 0, len(key)))  # type: ignore[arg-type]


@helper
def _store(table: Entries, key: Octets, value: Octets, size: int) -> None:
    end = text.end_of(key, 0)
    slot = claim(table, part(key, 0, end), NOWHERE)
    if end < len(key):
        slot = claim(table, key, slot)
    resize(table, slot, size)
    put(table.heap, value_start(table.slots[slot]), value)


@kernel
def store(table: Entries, key: bytes, value: bytes, size: int) -> None:
    _store(table, part(key, 0, len(key)), part(value, 0, len(value)), size)  # type: ignore[arg-type]


@kernel
def store_all(table: Entries, keys: Octets, values: Octets, spans: Integers) -> None:
    """`spans` has the start and length of each key, and then of each value."""
    for i in range(spans.shape[1]):
        size = spans[3, i]
        _store(table, part(keys, spans[0, i], spans[1, i]), part(values, spans[2, i], max(size, 0)), size)
        keep(table)


@kernel
def reorder(table: Entries, members: Integers) -> None:
    for i in range(len(members)):
        _enlist(table, members[i], True)
        keep(table)


@kernel
def reindex(table: Entries, old_heap: Octets) -> None:
    """Fill empty buckets. Given the old heap, first move each entry from there to the new one."""
    for index in range(table.slots_used):
        slot = table.slots[index]
        if len(old_heap):
            entry = part(old_heap, slot.start, _padded(slot.key_bytes) + max(slot.value_bytes, 0))
            slot.start = _allot(table, table.heap_used, entry, 0)
        table.buckets[_bucket(table, part(table.heap, slot.start, slot.key_bytes))] = index
