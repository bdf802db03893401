"""Many byte strings in one buffer, so that kernels can move them without a Python object for each."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretd.jit import Integers, Octets, kernel
from regretd.jit.memory import part, put

NULL = -1


@dataclass(frozen=True, slots=True)
class Column:
    data: Octets  # Read-only, so that each kernel is compiled for one type
    starts: Integers
    lengths: Integers  # NULL for None

    @classmethod
    def of(cls, items: Sequence[bytes | None]) -> Column:
        lengths = np.array([NULL if item is None else len(item) for item in items], np.int64)
        sizes = np.maximum(lengths, 0)
        return cls(np.frombuffer(b"".join(filter(None, items)), np.uint8), sizes.cumsum() - sizes, lengths)

    @classmethod
    def over(cls, data: Octets, starts: Integers, lengths: Integers) -> Column:
        view = data.view()
        view.flags.writeable = False
        return cls(view, starts, lengths)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> bytes | None:
        start, length = self.starts.item(index), self.lengths.item(index)
        return None if length == NULL else bytes(self.data.data[start : start + length])

    def fields(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        """The start of each string, which must be long enough, as an item of this type."""
        if not len(self):
            return np.zeros(0, dtype)
        raw = np.ndarray(len(self.data) - dtype.itemsize + 1, f"V{dtype.itemsize}", self.data, strides=(1,))
        return raw[self.starts].view(dtype)  # Gathering field by field would take five times as long.

    def equals(self, string: bytes) -> NDArray[np.bool_]:
        equal: NDArray[np.bool_] = self.lengths == len(string)
        equal[equal] = self.take(np.flatnonzero(equal)).fields(np.dtype(f"V{len(string)}")) == np.void(string)
        return equal

    def take(self, indices: Integers | slice) -> Column:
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


@kernel
def _join(data: Octets, starts: Integers, lengths: Integers, ending: Octets, joined: Octets) -> None:
    at = 0
    for i in range(len(starts)):
        at = put(joined, put(joined, at, part(data, starts[i], max(lengths[i], 0))), ending)
