"""Real workers on an in-memory Kafka, with faults drawn from a seed at every step.

While one worker waits for the network, others may take steps of their own: that makes it a zombie, with no thread.
"""

import random
from collections import Counter, defaultdict
from itertools import islice
from unittest.mock import patch

from regretd.contract.settings import LearnerSettings, Limits
from regretd.errors import Interrupted
from regretd.streaming.settings import WorkerSettings
from regretd.streaming.stream import Stream
from regretd.streaming.worker import Worker
from tests.support.checker import Violation, Witness, check
from tests.support.memory_log import TOMBSTONES_KEPT_S, MemoryKafka, MemoryLog
from tests.support.traffic import Traffic

STORMY_TURNS, CALM_TURNS = 20, 300


class Crash(BaseException):
    """Nothing in a worker can catch it."""


class Simulation:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.kafka = MemoryKafka(self.random.randint(1, 3))
        self.traffic = Traffic(seed, self.random.choice((4, 12)), self.kafka.partitions, self.random.choice((0, 0.4)))
        self.faults = Counter()  # By fault and the step that it struck
        self.witnesses, self._witnessed = defaultdict(Witness), defaultdict(int)
        self._danger = self.random.choice((0.02, 0.06, 0.15))
        self._workers, self._paused = {}, []

    def run(self):
        """Raise a Violation, or return the checker's counts."""
        with (  # Small slices let commits fall in mid-fetch.
            patch("regretd.engine.engine.WORK_PER_SLICE", self.random.choice((3000, 2**24, 2**24))),
            patch("regretd.engine.decoding._EVENTS_AT_ONCE", self.random.choice((5, 1000, 1000))),
        ):
            for _ in range(STORMY_TURNS):
                self._produce()
                self._turn()
            self._calm_down()
        return check(self.read, self.kafka.partitions, self.kafka.homes, self.witnesses)

    def read(self, suffix, number):
        return self.kafka.read((Stream(suffix), number))[0]

    def _produce(self):
        """Some events, now and then in a transaction that may abort."""
        transaction = self.kafka.begin() if self.random.random() < 0.1 else None
        for partition, key, value in islice(self.traffic, self.random.choice((0, 1, 3, 10))):
            self.kafka.append((Stream.INPUT, partition), key, value, transaction)
        if transaction:
            self.kafka.end(transaction, commit=self.random.random() < 0.5)

    def _turn(self):
        if not (awake := [log for log in self._workers if log not in self._paused]):
            awake = [self._start_worker()]
        self._step(self.random.choice(awake))
        self._watch()

    def _start_worker(self):
        log = MemoryLog(self.kafka, self._meanwhile, lambda: self.random.choice((0, 2, 10, 1000, 1000)))
        self._workers[log] = Worker(log, WorkerSettings(), LearnerSettings(), Limits(), self._clock)
        return log

    def _clock(self):
        self.kafka.now_s += self.random.choice((0, 0, 0.04))
        return self.kafka.now_s

    def _step(self, log):
        self._paused.append(log)
        try:
            self._workers[log].step()
        except Crash:
            del self._workers[log]
        self._paused.pop()

    def _watch(self):
        for stream in (Stream.OUTPUT, Stream.REJECTED):
            for number in range(self.kafka.homes):
                records, self._witnessed[stream, number] = self.follow(
                    (stream, number), self._witnessed[stream, number]
                )
                for _, _, value in records:
                    self.witnesses[stream.value, number].see(value)

    def follow(self, place, offset):
        return self.kafka.read(place, offset)

    def _meanwhile(self, step):
        self.kafka.now_s += self.random.choice((0.001, 0.03, 0.3))
        self._tidy()
        while self.random.random() < self._danger:
            fault = self.random.choice(self.FAULTS)
            self.faults[fault.__name__, step] += 1
            fault(self)

    def _tidy(self):
        """What a cluster does by itself, sooner or later."""
        for transaction in self.kafka.unfinished:
            if transaction.committed is not None and self.random.random() < 0.5:
                self.kafka.mark(transaction, transaction.unmarked[: self.random.randint(1, 9)])
        for log in [log for log in self.kafka.members if log not in self._workers]:
            if self.random.random() < 0.2:
                self.kafka.rebalance(without=log)

    def _calm_down(self):
        self._danger = 0
        for transaction in self.kafka.unfinished:
            self.kafka.settle(transaction)
        for _ in range(CALM_TURNS):
            self._turn()
            if self._drained():
                return
        raise Violation("hung: the input was not drained once the faults had ended")

    def _drained(self):
        kafka = self.kafka
        owned = [p for log, worker in self._workers.items() if log in kafka.members for p in worker.partitions.values()]
        return (
            not kafka.unfinished
            and sorted(p.number if p.running else -1 for p in owned) == list(range(kafka.partitions))
            and all(offset == len(kafka.entries[place]) for p in owned for place, offset in p.offsets.items())
        )

    # Faults. The worker that they strike is the last one paused.

    def crash(self):
        raise Crash

    def cut(self):
        """In a commit, this leaves the outcome in doubt."""
        raise Interrupted("The connection was lost")

    def pause(self):
        if len(self._paused) < 3:
            for _ in range(self.random.randint(1, 10)):
                self._produce()
                self._turn()

    def zombie(self):
        self.kafka.rebalance(without=self._paused[-1])
        self.pause()

    def long_absence(self):
        """Others carry on, and the tombstones that they write expire."""
        self.zombie()
        self.kafka.now_s += TOMBSTONES_KEPT_S + 1
        self.time_out()
        self.compact()

    def time_out(self):
        """Open transactions end. One may have a commit on its way."""
        for transaction in self.kafka.unfinished:
            self.kafka.end(transaction, commit=transaction.ending and self.random.random() < 0.5)

    def rebalance(self):
        self.kafka.rebalance()

    def scale_out(self):
        if len(self._workers) < 3:
            self._start_worker()

    def scale_in(self):
        if awake := [log for log in self._workers if log not in self._paused]:
            awake[0].close()
            del self._workers[awake[0]]

    def compact(self):
        for number in range(self.kafka.partitions):
            self.kafka.compact((Stream.STATE, number))

    def expire_offsets(self):
        self.kafka.group_offsets.clear()

    def add_partition(self):
        if self.kafka.partitions == self.kafka.homes:
            self.traffic.partitions = self.kafka.partitions = self.kafka.homes + 1
            self.kafka.rebalance()

    FAULTS = (
        *(crash, cut, cut, pause, zombie, zombie, long_absence, time_out, time_out),
        *(rebalance, scale_out, scale_in, compact, compact, expire_offsets, add_partition),
    )
