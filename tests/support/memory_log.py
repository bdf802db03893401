"""Kafka in memory, as far as a worker can tell: transactions, a group, trimming and compaction."""

from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from regretd.engine.column import Column
from regretd.errors import Interrupted
from regretd.streaming.kafka.assignor import share
from regretd.streaming.log import Assigned, Fetched, Records, Survey
from regretd.streaming.stream import EVENT_STREAMS, Stream

TOMBSTONES_KEPT_S = 3600
GROUP_OFFSETS = "group offsets"  # A transaction marks these as it does a place.


@dataclass(eq=False)
class Transaction:
    committed: bool | None = None  # None while it is open
    unmarked: list = field(default_factory=list)  # The places that have not yet heard how it ended
    offsets: dict = field(default_factory=dict)
    ending: bool = False  # Whether its commit may be on its way


class Entry(NamedTuple):
    key: bytes | None
    value: bytes | None
    transaction: Transaction
    time_s: float


class MemoryKafka:
    def __init__(self, partitions):
        self.partitions = self.homes = partitions
        self.now_s = 1.0
        self.entries = defaultdict(list)  # By place. None stands for a marker, or a record that is gone.
        self.starts = defaultdict(int)
        self.group_offsets = {}
        self.generation, self.members = 0, {}
        self.unfinished = []

    # Transactions

    def begin(self):
        self.unfinished.append(Transaction())
        return self.unfinished[-1]

    def append(self, place, key, value, transaction=None):
        if transaction and place not in transaction.unmarked:
            transaction.unmarked.append(place)
        self.entries[place].append(Entry(key, value, transaction or Transaction(committed=True), self.now_s))

    def end(self, transaction, commit):
        """The first word stands. Returns whether it committed."""
        if transaction.committed is None:
            transaction.committed = commit
        return transaction.committed

    def mark(self, transaction, places=None):
        """Tell places how an ended transaction ended: by default all that have not heard."""
        for place in places or list(transaction.unmarked):
            transaction.unmarked.remove(place)
            if place != GROUP_OFFSETS:
                self.entries[place].append(None)
            elif transaction.committed:  # One that is marked late does not undo a later one.
                for read, offset in transaction.offsets.items():
                    self.group_offsets[read] = max(offset, self.group_offsets.get(read, 0))
        self.unfinished = [each for each in self.unfinished if each.unmarked or each.committed is None]

    def mark_ended(self):
        for transaction in self.unfinished:
            if transaction.committed is not None:
                self.mark(transaction)

    def settle(self, transaction):
        self.end(transaction, commit=False)
        self.mark(transaction)

    def claims(self):
        return {place for each in self.unfinished if GROUP_OFFSETS in each.unmarked for place in each.offsets}

    # Reading

    def read(self, place, start=0, most=None, uncommitted=False):
        """Committed records as (offset, key, value), up to the first open transaction, and the next offset."""
        records, entries = [], self.entries[place][start:][:most]
        for offset, entry in enumerate(entries, start):
            if entry and place in entry.transaction.unmarked and not uncommitted:
                return records, offset
            if entry and (entry.transaction.committed or uncommitted):
                records.append((offset, entry.key, entry.value))
        return records, start + len(entries)

    def compact(self, place):
        entries, (records, stable) = self.entries[place], self.read(place)
        latest = {key: offset for offset, key, _ in records}
        for offset, entry in enumerate(entries[:stable]):
            expired = entry and entry.value is None and self.now_s - entry.time_s > TOMBSTONES_KEPT_S
            if entry and (latest.get(entry.key) != offset or expired):
                entries[offset] = None

    # The group

    def rebalance(self, without=None):
        """Members that have joined get news of their partitions. The others' tokens are void."""
        self.generation += 1
        self.members.pop(without, None)
        self.members = share(self.partitions, self.members)
        for log, numbers in self.members.items():
            log.news = Assigned(frozenset(numbers), self.generation)

    def is_current(self, log, token):
        return log in self.members and token == self.generation


class MemoryLog:
    """One worker's Log. `meanwhile(step)` runs wherever a real one would wait for the network, and may raise."""

    def __init__(self, kafka, meanwhile=None, fetch_size=lambda: 1000):
        self._kafka, self._fetch_size = kafka, fetch_size
        self._meanwhile = meanwhile or (lambda _: kafka.mark_ended())
        self.news, self.joining, self.throttled_s = None, False, 0
        self._positions, self._ends = {}, {}
        self._transaction = None  # Until its commit is answered
        self._turns = deque([None, None], maxlen=2)  # The last two that were

    def close(self):
        self._kafka.rebalance(without=self)

    def poll(self, wait_s, busy):
        self._meanwhile("poll")
        if self not in self._kafka.members:
            self._kafka.members[self] = []
            self._kafka.rebalance()
        if self.news:
            self.joining = not self.joining  # A join outlasts a poll.
            if self.joining:
                return []
            news, self.news, self._positions = self.news, None, {}
            return news
        polled = (self._fetch(place) for place in self._positions if place not in busy)
        return [fetched for fetched in polled if fetched.next_offset > fetched.offset]

    def _fetch(self, place):
        offset = self._positions[place]
        if offset < self._kafka.starts[place]:
            raise Interrupted("The offset is out of range")
        records, reached = self._kafka.read(place, offset, self._fetch_size())
        self._positions[place], self._ends[place] = reached, len(self._kafka.entries[place])
        offsets = np.array([at for at, _, _ in records], np.int64)
        keys, values = Column.of([key for _, key, _ in records]), Column.of([value for _, _, value in records])
        return Fetched(place, offset, reached, Records(offsets, np.ones_like(offsets), keys, values))

    def read_from(self, place, offset):
        self._positions[place] = offset

    def stop_reading(self, place):
        self._positions.pop(place, None)

    def end(self, place):
        return self._ends.get(place, 0)

    def survey(self, partitions):
        kafka, states = self._kafka, [(Stream.STATE, number) for number in partitions]
        events = [(s, n) for s in EVENT_STREAMS for n in partitions if s is Stream.INPUT or n < kafka.homes]
        claimed = {number for _, number in kafka.claims() if number in partitions}
        group_offsets = {place: at for place, at in kafka.group_offsets.items() if place not in kafka.claims()}
        self._meanwhile("survey")
        starts, ends = {place: kafka.starts[place] for place in states + events}, {}
        for places in (states, events):
            self._meanwhile("survey")
            ends |= {place: len(kafka.entries[place]) for place in places}
        ids = {stream: stream.name for stream in Stream}
        return Survey("group", ids, kafka.homes, group_offsets, starts, ends, claimed)

    def fence(self):
        self._meanwhile("fence")
        if self._transaction:
            for transaction in filter(None, (*self._turns, self._transaction)):
                self._kafka.settle(transaction)
        self._transaction = None

    def begin(self, places):
        """Two producers take turns, so the last transaction may still lack its markers. These places get one anyway."""
        assert not self._transaction, "The last transaction was left without a fence"
        if before_last := self._turns[0]:
            self._kafka.settle(before_last)
        self._transaction = self._kafka.begin()
        self._transaction.unmarked += dict.fromkeys(map(self._stored, places))
        self._meanwhile("begin")

    def _stored(self, place):
        stream, number = place
        return stream, number if stream is Stream.STATE else number % self._kafka.homes

    def send(self, writes):
        if not self._transaction:
            self.begin(())
        ends = {}
        for (stream, number), keys, values in writes:
            self._while_open("send")
            place = self._stored((stream, number))
            for key, value in zip(keys.tolist(), values.tolist(), strict=True):
                self._kafka.append(place, key, value, self._transaction)
            ends[stream, number] = len(self._kafka.entries[place])
        return ends

    def claim(self, offsets, token):
        if not self._transaction:
            self.begin(())
        self._while_open("offsets")
        if self._kafka.is_current(self, token):
            self._transaction.offsets = dict(offsets)
            self._transaction.unmarked.append(GROUP_OFFSETS)

    def commit(self):
        if not self._transaction.offsets:
            raise Interrupted("The member is fenced")
        self._transaction.ending = True
        self._meanwhile("commit")
        if not self._kafka.end(self._transaction, commit=True):
            raise Interrupted("The transaction timed out")
        self._meanwhile("answer")
        self._turns.append(self._transaction)
        self._transaction = None

    def _while_open(self, step):
        self._meanwhile(step)
        if self._transaction.committed is not None:
            raise Interrupted("The transaction timed out")

    def tend(self, committed):
        self._meanwhile("tend")
        for place, offset in committed.items():
            self._ends[place] = len(self._kafka.entries[place])
            if place[0] is Stream.REROUTED:
                self._kafka.starts[place] = max(offset, self._kafka.starts[place])
