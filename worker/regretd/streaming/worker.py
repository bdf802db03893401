"""The worker's loop: fetch, decide, commit; and one way to recover from anything."""

import logging
import threading
import time
from collections.abc import Callable

from regretd.contract.settings import LearnerSettings, Limits
from regretd.errors import Interrupted
from regretd.streaming.failures import Failures
from regretd.streaming.findings import examine, refusal, trespass
from regretd.streaming.log import Assigned, Log, Survey
from regretd.streaming.memory import MemoryWatch
from regretd.streaming.pace import Pace
from regretd.streaming.partition import Partition
from regretd.streaming.settings import WorkerSettings
from regretd.streaming.stream import EVENT_STREAMS, Stream
from regretd.streaming.transaction import Totals, Transaction

logger = logging.getLogger(__name__)

_IDLE_WAIT_S = 0.2
_BACKLOG_WAIT_S = 0.02
_POLL_AT_LEAST_EVERY_S = 0.25
_TEND_EVERY_S = 5
_STALLED_AFTER_S = 30
_REPEAT_WARNING_S = 30


class Worker:
    def __init__(
        self,
        log: Log,
        settings: WorkerSettings,
        defaults: LearnerSettings,
        limits: Limits,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._log, self._settings, self._defaults, self._limits, self._clock = log, settings, defaults, limits, clock
        self.partitions: dict[int, Partition] = {}  # Replaced, never changed, since other threads read it
        self.lag: dict[int, int] = {}
        self.totals, self._failures = Totals(), Failures()
        self._pace = Pace(settings.transaction_timeout_ms / 1000)
        self.memory = MemoryWatch()
        self.stepped_at_s = self.progressed_at_s = clock()
        self._assigned: Assigned | None = None
        self._surveys: dict[int, Survey] | None = None  # None until the partitions have begun to restore
        self._polled_at_s = self._tended_at_s = self._surveyed_at_s = self._warned_at_s = self._told_of_quota_at_s = 0.0

    @property
    def ready(self) -> bool:
        return self._surveys is not None and all(partition.running for partition in self.partitions.values())

    @property
    def fill_ratio(self) -> float:
        """Of its fullest partition."""
        sizes = (partition.replica.table.committed.size_bytes for partition in self.partitions.values())
        return max(sizes, default=0) / self._limits.max_state_bytes

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            if not self.step():
                stop.wait(_IDLE_WAIT_S)
            self.memory.check([partition.replica.table for partition in self.partitions.values()], self.stepped_at_s)

    def step(self) -> bool:
        """At most one transaction. Returns whether Kafka played along."""
        self.stepped_at_s = self._clock()
        try:
            if self._assigned and self._surveys is None:
                self._poll(0)  # A restore that keeps failing must not hide a rebalance.
                self._log.fence()
                if not self._log.joining:
                    self._begin_restore(list(self.partitions))
                    self._surveyed_at_s = self._clock()
                    self._start_restored()
            transaction = self._gather()
            if changed := [partition for partition in self.partitions.values() if partition.changed]:
                self._commit(transaction, changed)
            self._tend()
        except Interrupted as error:
            self._warn(f"{error}; recovering from the last commit")
            self._abandon()
            return False
        return True

    def _gather(self) -> Transaction:
        """Decide on what has arrived. Go on fetching only while more is known to be waiting."""
        transaction = Transaction()
        if not self._poll(0 if any(partition.changed for partition in self.partitions.values()) else _IDLE_WAIT_S):
            return transaction
        if numbers := [number for number, partition in self.partitions.items() if partition.busy]:
            self._log.begin([(stream, number) for stream in (Stream.OUTPUT, Stream.STATE) for number in numbers])
        deadline_s = self._clock() + self._settings.commit_interval_ms / 1000
        while transaction.size_bytes < self._pace.room_bytes:
            began_s = self._clock()
            busy = next((partition for partition in self.partitions.values() if partition.busy), None)
            if busy:
                busy.work(transaction, self._pace.room_bytes)
            elif not any(self._lag().values()):
                break
            elif not self._poll(_BACKLOG_WAIT_S):
                return Transaction()
            elif not any(partition.busy for partition in self.partitions.values()):
                break
            if 2 * self._clock() - began_s >= deadline_s:  # Another slice like the last would overrun.
                if busy:  # It goes last next time, so that a slow partition starves no other.
                    self.partitions = {n: p for n, p in self.partitions.items() if p is not busy} | {busy.number: busy}
                break
        return transaction

    def _poll(self, wait_s: float) -> bool:
        """Returns False if a rebalance made the uncommitted work void."""
        busy = [place for partition in self.partitions.values() if partition.busy for place in partition.offsets]
        if busy and self._clock() - self._polled_at_s < _POLL_AT_LEAST_EVERY_S:
            return True
        polled, self._polled_at_s = self._log.poll(0 if busy else wait_s, busy), self._clock()
        if isinstance(polled, Assigned):
            self._reassign(polled)
            return False
        if self._log.joining:  # A commit would race the new generation, and hold up the next owner if it lost.
            self._abandon()
            return False
        for fetched in polled:
            stream, number = fetched.place
            if stream is Stream.STATE:
                self.partitions[number].replica.take(fetched)
                if len(fetched.records):  # Reading past its own aborted work is no progress.
                    self.progressed_at_s = self._clock()
            else:
                self.partitions[number].receive(fetched)
        self._start_restored()
        return True

    def _commit(self, transaction: Transaction, changed: list[Partition]) -> None:
        """The next owner waits out a claim, so its restore cannot end short of records that go beside one."""
        assert self._assigned
        self._failures.check(transaction.failed_keys, began_s := self._clock())
        try:  # Offsets go even if they are unchanged, since they fence a zombie.
            self._log.claim({place: at for each in changed for place, at in each.offsets.items()}, self._assigned.token)
            for partition in changed:
                partition.add_state(transaction)
            ends = self._log.send(transaction.writes)
            for partition in changed:
                partition.check_sent(ends[Stream.STATE, partition.number])
            self._log.commit()
        except Interrupted:
            self.totals.aborted += 1
            self._pace.failed(transaction.size_bytes, self._newly_throttled_s(), self._clock())
            raise
        self.progressed_at_s = now_s = self._clock()
        self._pace.committed(transaction.size_bytes, now_s - began_s, self._newly_throttled_s(), now_s)
        for partition in changed:
            if partition.is_new:
                self._read_events(partition)
            partition.committed(ends[Stream.STATE, partition.number])
        if transaction.tally.rerouted and not self.totals.rerouted:
            logger.info(
                "Some events arrived outside their key's partition and take an extra hop. To spare it, give records "
                "their key, and set partitioner=murmur2_random in librdkafka producers"
            )
        self.totals.add(transaction, now_s)
        self.lag = self._lag()

    def _newly_throttled_s(self) -> float:
        before, self.totals.throttled_s = self.totals.throttled_s, self._log.throttled_s
        if self.totals.throttled_s > before and self._clock() - self._told_of_quota_at_s > _REPEAT_WARNING_S:
            logger.warning("A Kafka quota has throttled this worker. Raise it, or send less with --top or compression")
            self._told_of_quota_at_s = self._clock()
        return self.totals.throttled_s - before

    def _lag(self) -> dict[int, int]:
        return {
            number: sum(max(self._log.end(place) - offset, 0) for place, offset in partition.offsets.items())
            for number, partition in self.partitions.items()
            if partition.running
        }

    def _tend(self) -> None:
        if abs(self._clock() - self._tended_at_s) < _TEND_EVERY_S:
            return
        running = [partition for partition in self.partitions.values() if partition.running]
        try:
            self._log.tend({place: offset for partition in running for place, offset in partition.offsets.items()})
        finally:  # Counted from its end, so that a slow broker leaves time for the events.
            self._tended_at_s = now_s = self._clock()
        self.lag = self._lag()
        if self.ready and not any(self.lag.values()):
            self.progressed_at_s = now_s
        elif now_s - max(self.progressed_at_s, self._surveyed_at_s) > _STALLED_AFTER_S:
            self._warn(self._stall())

    def _stall(self) -> str:
        if not self._assigned or self._log.joining:
            return "The group has not yet given this worker its partitions"
        if restoring := [number for number, partition in self.partitions.items() if not partition.running]:
            held = (
                f"The restore of partitions {sorted(restoring)} is held up by an open transaction of their last owner"
            )
        else:
            held = "The input is held up by a producer's open transaction"
        return f"{held}, or its partition has no leader. `kafka-transactions.sh find-hanging` shows a stuck transaction"

    def _warn(self, message: str) -> None:
        """One line for an outage, and a reminder while it lasts."""
        now_s = self._clock()
        if self.progressed_at_s > self._warned_at_s or now_s - self._warned_at_s > _REPEAT_WARNING_S:
            logger.warning("%s", message)
            self._warned_at_s = now_s

    # Recovery: the same after a start, a rebalance, an abort and a commit whose outcome is unknown.

    def _reassign(self, assigned: Assigned) -> None:
        logger.info("Assigned partitions %s", sorted(assigned.partitions))
        self._abandon()
        self._assigned = assigned
        self.partitions = {
            number: self.partitions.get(number) or Partition(number, self._defaults, self._limits)
            for number in sorted(assigned.partitions)
        }

    def _abandon(self) -> None:
        self._surveys, self.lag = None, {}
        for number, partition in self.partitions.items():
            partition.abandon()
            for stream in (Stream.STATE, *EVENT_STREAMS):
                self._log.stop_reading((stream, number))

    def _begin_restore(self, numbers: list[int]) -> None:
        survey = self._log.survey(numbers)
        self._surveys = (self._surveys or {}) | dict.fromkeys(numbers, survey)
        for number in numbers:
            partition = self.partitions[number]
            partition.begin_restore(survey)
            if partition.records_to_restore:
                self._log.read_from((Stream.STATE, number), partition.replica.offset)

    def _start_restored(self) -> None:
        for number, partition in self.partitions.items():
            if self._surveys is None or partition.running or partition.records_to_restore:
                continue
            place, survey = (Stream.STATE, number), self._surveys[number]
            if number in survey.claimed:
                self._begin_restore([number])
                continue
            self._log.stop_reading(place)
            checkpoint, findings = examine(number, partition.replica, survey)
            in_doubt = findings and not trespass(partition.replica, survey.group)
            if in_doubt and self._log.survey([number]).ends[place] != partition.state_end:
                raise Interrupted(f"Another worker is writing the state of partition {number}")
            if partition.drop_if_stale(checkpoint.records):
                raise Interrupted(f"The state of partition {number} was compacted meanwhile, and must be read again")
            if findings:
                raise refusal(findings, survey.group)
            partition.start(checkpoint)
            if not partition.is_new:
                self._read_events(partition)
            if self.ready:
                learners = sum(partition.replica.table.committed.learners for partition in self.partitions.values())
                logger.info("Ready, with %d learners", learners)

    def _read_events(self, partition: Partition) -> None:
        for place, offset in partition.offsets.items():
            self._log.read_from(place, offset)
