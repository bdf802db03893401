"""Events in the form that the engine and Kafka take, with their places in the file."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Batch:
    file: str
    lines: Sequence[int]
    keys: Sequence[bytes | None]  # None where the event names its own, or takes the default
    values: Sequence[bytes]
