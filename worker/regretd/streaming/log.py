"""What a worker needs of Kafka. Any call may raise Interrupted, after which nothing uncommitted can be trusted."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from regretd.engine.column import Column
from regretd.errors import BadEvent
from regretd.jit import Integers
from regretd.streaming.stream import Place, Stream


@dataclass(frozen=True)
class Records:
    offsets: Integers
    timestamps_ms: Integers
    keys: Column
    values: Column

    def __len__(self) -> int:
        return len(self.offsets)

    def take(self, which: Integers | slice) -> Records:
        return Records(self.offsets[which], self.timestamps_ms[which], self.keys.take(which), self.values.take(which))


@dataclass(frozen=True)
class Fetched:
    """The committed records from `offset` up to `next_offset`. There may be none: markers take offsets too."""

    place: Place
    offset: int
    next_offset: int
    records: Records
    unreadable: BadEvent | None = None  # Why the one batch, or record, that this covers cannot be read


@dataclass(frozen=True)
class Assigned:
    """The outcome of a rebalance. Reading has stopped on every partition."""

    partitions: frozenset[int]
    token: object  # Proves this membership to the group, at a commit


@dataclass(frozen=True)
class Survey:
    """The cluster as a restore finds it. The state's ends are taken after the group's offsets, and so cover them."""

    group: str
    topic_ids: Mapping[Stream, str]
    homes: int
    group_offsets: Mapping[Place, int]
    starts: Mapping[Place, int]
    ends: Mapping[Place, int]  # Past open transactions too
    claimed: Collection[int] = ()  # Partitions whose offsets an open transaction holds. Its records may be yet to come.
    orphaned: bool = False  # Whether there are decisions, though the whole state topic is empty


Write = tuple[Place, Column, Column]  # Keys and values


class Log(Protocol):
    @property
    def joining(self) -> bool:
        """Whether a rebalance is under way, as of the last poll."""

    @property
    def throttled_s(self) -> float:
        """How long brokers have said, in all, that they would hold it up for a quota."""

    def poll(self, wait_s: float, busy: Collection[Place]) -> Assigned | list[Fetched]:
        """Fetch from every place being read, except the busy ones, or else take part in a rebalance."""

    def read_from(self, place: Place, offset: int) -> None: ...

    def stop_reading(self, place: Place) -> None: ...

    def end(self, place: Place) -> int:
        """As of the last fetch, or the last `tend`."""

    def survey(self, partitions: Collection[int]) -> Survey: ...

    def fence(self) -> None:
        """Take a new producer if the last one failed or was left in a transaction, which that settles."""

    def begin(self, places: Collection[Place]) -> None:
        """Optional: start on a transaction that will likely write to these. `commit` or `fence` must follow."""

    def claim(self, offsets: Mapping[Place, int], token: object) -> None:
        """Add the offsets to the transaction, without waiting. It will fail unless the token is current."""

    def send(self, writes: Sequence[Write]) -> Mapping[Place, int]:
        """Add these to the transaction, and wait until they are acknowledged. Returns where each place now ends."""

    def commit(self) -> None:
        """Once the group has granted the claim."""

    def tend(self, committed: Mapping[Place, int]) -> None:
        """Check on the topics, ask where these places end, and delete the rerouted records before these offsets."""
