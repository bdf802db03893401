"""Events in the form that the engine and Kafka take, with their places in the file."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Batch:
    file: str
    lines: Sequence[int]
    values: Sequence[bytes]


END = Batch("", (), ())  # After the last file
