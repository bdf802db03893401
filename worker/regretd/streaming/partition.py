"""A partition's life with one worker: restoring, then running, and restoring again after any doubt."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from regretd.contract import state
from regretd.contract.rejections import Rejection
from regretd.contract.settings import LearnerSettings, Limits
from regretd.contract.state import Checkpoint
from regretd.engine import seals
from regretd.engine.column import Column
from regretd.engine.engine import WORK_PER_SLICE, Engine, Results
from regretd.engine.events import Events
from regretd.errors import Interrupted
from regretd.jit import Integers
from regretd.streaming import homes
from regretd.streaming.findings import offset_in
from regretd.streaming.log import Fetched, Records, Survey
from regretd.streaming.replica import Replica
from regretd.streaming.stream import EVENT_STREAMS, Place, Stream
from regretd.streaming.transaction import Transaction

_CHECKPOINT_KEY = Column.of([state.CHECKPOINT_KEY])


class Partition:
    def __init__(self, number: int, defaults: LearnerSettings, limits: Limits) -> None:
        self.number, self._defaults, self._limits = number, defaults, limits
        self.replica = Replica(0)
        self.running = False
        self.state_end = 0  # Where the restore is complete
        self.changed = False
        self.is_new = False  # Until its first checkpoint is committed, it reads no events.
        self._surplus = 0  # Records beyond the checkpoint's count, at the last restore
        self._homes = 0
        self._reached: dict[Stream, int] = {}
        self._backlog: deque[Iterator[None]] = deque()
        self._transaction = Transaction()

    # Restoring

    def abandon(self) -> None:
        """Forget all that is not committed."""
        self.running = self.changed = False
        if self.is_new:
            self.replica.checkpoint, self.is_new = None, False
        self._backlog.clear()
        self.replica.table.roll_back()

    def begin_restore(self, survey: Survey) -> None:
        place = (Stream.STATE, self.number)
        if self.replica.offset < survey.starts[place]:
            self.replica = Replica(survey.starts[place])
        self.state_end = survey.ends[place]

    @property
    def records_to_restore(self) -> int:
        return 0 if self.running else max(self.state_end - self.replica.offset, 0)

    def drop_if_stale(self, records: int) -> bool:
        """A long absence misses tombstones, and so leaves too many records. If a fresh read does too, it is damage."""
        stored = self.replica.checkpoint
        before, self._surplus = self._surplus, records - stored.records if stored else 0
        if stale := 0 < self._surplus != before:
            self.replica = Replica(0)
        return stale

    def start(self, checkpoint: Checkpoint) -> None:
        # A first checkpoint pins the topics and the start.
        self.changed = self.is_new = self.replica.checkpoint is None
        self.replica.checkpoint, self._homes = checkpoint, checkpoint.homes
        self._reached = {stream: offset_in(checkpoint, stream) for stream in EVENT_STREAMS}
        self.replica.order_requests()
        self._engine = Engine(self._defaults, self._limits, self.replica.table, tally=True)
        self.running = True

    # Running

    @property
    def offsets(self) -> dict[Place, int]:
        """Where it has read to. A partition that was added later is nobody's home, and only forwards."""
        streams = EVENT_STREAMS if self.number < self._homes else (Stream.INPUT,)
        return {(stream, self.number): self._reached[stream] for stream in streams}

    @property
    def busy(self) -> bool:
        return bool(self._backlog)

    def receive(self, fetched: Fetched) -> None:
        self._backlog.append(self._slices(fetched))

    def work(self, transaction: Transaction, room_bytes: int) -> None:
        """Add one bounded slice of the backlog to the transaction."""
        self._engine.work.budget = min(2 * room_bytes, WORK_PER_SLICE)  # Work is counted by a slice's largest size.
        self._transaction, self.changed, before = transaction, True, self.replica.table.uncommitted_bytes
        if next(self._backlog[0], StopIteration):
            self._backlog.popleft()
        transaction.size_bytes += self.replica.table.uncommitted_bytes - before
        self._transaction = Transaction()

    def _slices(self, fetched: Fetched) -> Iterator[None]:
        """Pauses wherever a commit could come, with `_reached` saying how far it has got."""
        stream, records = fetched.place[0], fetched.records
        if fault := fetched.unreadable:
            where = {"partition": self.number, "offset": fetched.offset}
            self._reject([Rejection(reason=fault.reason, message=str(fault), key=None, id=None, event=None, **where)])
        if stream is Stream.REROUTED:
            records, origins = homes.unwrap(records)
        else:
            origins = np.column_stack((np.full(len(records), self.number), records.offsets))
        first = 0
        for events in self._engine.decoder.decode(records.keys, records.values):
            some = slice(first, first := first + len(events))
            keyed = Records(records.offsets[some], records.timestamps_ms[some], events.keys, records.values.take(some))
            for done in self._apply(stream, keyed, events, origins[some]):
                if some.start + done < len(records):
                    self._reached[stream] = int(records.offsets[some.start + done])
                    yield
        self._reached[stream] = fetched.next_offset

    def _apply(self, stream: Stream, records: Records, events: Events, origins: Integers) -> Iterator[int]:
        """Decide on the events that are at home, and forward the others. Yields how many are done."""
        destinations = np.full(len(records), self.number) if stream is Stream.REROUTED else self._destinations(records)
        strays, done = np.flatnonzero(destinations != self.number), 0
        events.leave_out(strays)
        for results in self._engine.apply(events, origins):
            self._publish(records, results)
            if len(strays):
                self._forward(records, destinations, strays[(done <= strays) & (strays < results.end)])
            yield (done := results.end)

    def _destinations(self, records: Records) -> Integers:
        """Records that any learner would reject stay here, since they might not fit the rerouted topic."""
        keys, values = records.keys.lengths, records.values.lengths
        sound = (keys > 0) & (keys <= self._limits.max_name_bytes) & (values >= 0)
        sound &= values <= self._limits.max_record_bytes
        return np.where(sound, homes.homes_of(records.keys, self._homes), self.number)

    def _forward(self, records: Records, destinations: Integers, strays: Integers) -> None:
        for home in set(destinations[strays].tolist()):
            leaving = records.take(strays[destinations[strays] == home])
            self._transaction.write((Stream.REROUTED, home), leaving.keys, homes.wrap(leaving, self.number))
        self._transaction.tally.rerouted += len(strays)

    def _publish(self, records: Records, results: Results) -> None:
        transaction = self._transaction
        transaction.write((Stream.OUTPUT, self.number), records.keys.take(results.accepted), results.decisions)
        transaction.timestamps_ms.append(records.timestamps_ms[results.accepted])
        transaction.tally.events.update(results.actions)
        transaction.tally.evicted += results.evicted
        if results.reports:
            transaction.reports.append(results.reports)
        if results.rejections:
            self._reject([rejection for _, rejection in results.rejections])

    def _reject(self, rejections: list[Rejection]) -> None:
        keys = Column.of([(rejection.key or "").encode()[: self._limits.max_name_bytes] for rejection in rejections])
        values = Column.of([rejection.encode(self._limits.max_record_bytes) for rejection in rejections])
        self._transaction.write((Stream.REJECTED, self.number), keys, values)
        self._transaction.tally.rejections.update(rejection.reason for rejection in rejections)
        self._transaction.failed_keys += [each.key for each in rejections if each.reason == "internal"]

    # Committing

    def add_state(self, transaction: Transaction) -> None:
        """Each changed record once, then the checkpoint."""
        place, (keys, values) = (Stream.STATE, self.number), self.replica.table.changes()
        self._committing = self._next_checkpoint()
        transaction.write(place, keys, seals.seal(keys, values))
        transaction.write(place, _CHECKPOINT_KEY, seals.seal(_CHECKPOINT_KEY, Column.of([self._committing.encode()])))

    def check_sent(self, state_end: int) -> None:
        """Of two groups that find the state empty, only the one whose checkpoint comes first may commit."""
        if self.is_new and state_end != self.state_end + 1:
            raise Interrupted(f"Another worker has begun to write the state of partition {self.number}")

    def committed(self, state_end: int) -> None:
        self.replica.checkpoint, self.replica.offset = self._committing, state_end
        self.replica.table.commit()
        self.changed = self.is_new = False

    def _next_checkpoint(self) -> Checkpoint:
        checkpoint = self.replica.checkpoint
        assert checkpoint
        offsets = {"input_offset": self._reached[Stream.INPUT], "rerouted_offset": self._reached[Stream.REROUTED]}
        return checkpoint.model_copy(update={"records": len(self.replica.table), **offsets})
