"""Events in the form that the engine and Kafka take, with their places in the file."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Batch:
    file: str
    lines: Sequence[int]
    keys: Sequence[bytes | None]  # None where the event names its own, or takes the default
    values: Sequence[bytes]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, part: slice) -> "Batch":
        return Batch(self.file, self.lines[part], self.keys[part], self.values[part])
