"""Many byte strings in one buffer, so that kernels can move them without a Python object for each."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regretd.jit import Integers, Octets, inlined, leaf

NULL = -1


@dataclass(frozen=True, slots=True)
class Column:
    data: Octets  # Read-only, so that each kernel is compiled for one type
    starts: Integers
    lengths: Integers  # NULL for None

    @classmethod
    def of(cls, items: Sequence[bytes | None]) -> "Column":
        lengths = np.array([NULL if item is None else len(item) for item in items], np.int64)
        sizes = np.maximum(lengths, 0)
        return cls(np.frombuffer(b"".join(filter(None, items)), np.uint8), sizes.cumsum() - sizes, lengths)

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, indices: Integers | slice) -> "Column":
        return Column(self.data, self.starts[indices], self.lengths[indices])

    def tolist(self) -> list[bytes | None]:
        sizes = np.maximum(self.lengths, 0)
        items: list[bytes | None] = list(map(io.BytesIO(self._joined(b"")).read, sizes.tolist()))
        for index in np.flatnonzero(self.lengths == NULL).tolist():
            items[index] = None
        return items

    def lines(self) -> bytes:
        """Each string, followed by a newline."""
        return self._joined(b"\n")

    def _joined(self, ending: bytes) -> bytes:
        joined = np.empty(np.maximum(self.lengths, 0).sum() + len(self) * len(ending), np.uint8)
        _join(self.data, self.starts, self.lengths, np.frombuffer(ending, np.uint8), joined)
        return joined.tobytes()


@inlined
def copy(target: Octets, at: int, source: Octets, start: int, length: int) -> int:
    # Slices from 0 let the compiler see that no index is negative, and copy in vectors.
    into, out_of = target[at : at + length], source[start : start + length]
    for i in range(length):
        into[i] = out_of[i]
    return at + length


@leaf
def _join(data: Octets, starts: Integers, lengths: Integers, ending: Octets, joined: Octets) -> None:
    at = 0
    for i in range(len(starts)):
        at = copy(joined, at, data, starts[i], max(lengths[i], 0))
        at = copy(joined, at, ending, 0, len(ending))
