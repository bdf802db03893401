"""Three workers and three brokers under overlapping faults and mixed traffic, and then the checker."""

import itertools
import multiprocessing
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

from regretd.local.broker import DEFAULT_VERSION
from tests.campaign import clients
from tests.campaign.faults import Brokers, Missed, Seat
from tests.support.audit import audit, reading
from tests.support.checker import Violation
from tests.support.cluster import Cluster
from tests.support.pipeline import Pipeline
from tests.support.proxy import Proxy
from tests.support.traffic import Traffic

PARTITIONS = 6
HUNG_AFTER_S = 120
BROKERS = {"group.min.session.timeout.ms": "1000", "log.cleaner.backoff.ms": "1000"}
COMPACT_EAGERLY = {"cleanup_policy": "compact", "segment_ms": 3000, "min_cleanable_dirty_ratio": 0.01}
SHORT = {"worker_faults": 9, "broker_faults": 2, "events": 50_000, "keys": 600}
LONG = {"worker_faults": 198, "broker_faults": 12, "events": 5_000_000, "keys": 10_000}
_PROCESSES = multiprocessing.get_context("spawn")


@dataclass
class Campaign:
    worker_faults: int
    broker_faults: int
    events: int
    keys: int
    seed: int = 0
    version: str = DEFAULT_VERSION
    session_s: int = 3

    def run(self, folder):
        """Raise if the guarantee breaks or a worker gives up. Return counts of the faults and of the events."""
        self.struck, self._started_at_s, self._over = Counter(), time.monotonic(), False
        self._allowed, self._sent, self._seen = (_PROCESSES.RawValue("q", 0) for _ in range(3))
        with ExitStack() as stack:
            proxy = stack.enter_context(Proxy())
            cluster = stack.enter_context(Cluster(folder, 3, self.version, BROKERS, proxy.listen))
            pipeline = stack.enter_context(Pipeline(cluster.address, folder, show_logs=False))
            for suffix in ("losses", "decisions", "rejected"):
                pipeline.create_topic(suffix, PARTITIONS, max_message_bytes=2**25)
            pipeline.create_topic("state", PARTITIONS, max_message_bytes=2**25, **COMPACT_EAGERLY)
            pipe = self._start_clients(stack, pipeline)

            seats = self._seats(pipeline, proxy)
            self._storm(seats, Brokers(cluster, pipeline, random.Random(self.seed)))
            self._drain(seats)
            pipe.send("enough")
            witnesses = pipe.recv()
            for seat in seats:
                assert seat.worker.stop() == 0, seat.worker.log
            self._say("checking")
            counts = audit(pipeline, witnesses)
            assert counts.total() == self._sent.value
            with reading(pipeline) as read:
                assert next(read("state", 0))[0] > 0, "The state was never compacted"
        return self.struck, counts

    def _start_clients(self, stack, pipeline):
        traffic, (ours, theirs) = Traffic(self.seed, self.keys, PARTITIONS), _PROCESSES.Pipe()
        outputs = {pipeline.topic(suffix): suffix for suffix in ("decisions", "rejected")}
        for target, *arguments in (
            (clients.feed, pipeline.topic("losses"), traffic, self._allowed, self._sent),
            (clients.watch, outputs, PARTITIONS, self._seen, theirs),
        ):
            process = _PROCESSES.Process(target=target, args=(pipeline.config, *arguments), daemon=True)
            process.start()
            stack.callback(process.kill)
        return ours

    def _seats(self, pipeline, proxy):
        """One has a static membership."""
        flags = ("--session-timeout-ms", 1000 * self.session_s, "--transaction-timeout-ms", 2000 * self.session_s)
        own_flags = {"first": flags, "second": flags, "third": (*flags, "--instance-id", "third")}
        return [
            Seat(name, pipeline, proxy, random.Random(f"{self.seed} {name}"), self.session_s, flags)
            for name, flags in own_flags.items()
        ]

    def _storm(self, seats, brokers):
        """Each seat has its own run of faults. The brokers' are spread evenly among those, and so are the events."""
        for seat in seats:
            seat.fill()
        plan = list(itertools.islice(itertools.cycle(Seat.FAULTS), self.worker_faults))
        with ThreadPoolExecutor(len(seats) + 1) as pool:
            runs = [pool.submit(self._harass, seat, plan) for seat in seats]
            runs.append(pool.submit(self._harass_brokers, brokers, plan))
            try:
                while len([run.result() for run in runs if run.done()]) < len(runs):  # A failure raises at once.
                    due = self.events * (self.struck.total() + 1) // (self.worker_faults + self.broker_faults + 1)
                    self._allowed.value += 5 + max(due - self._allowed.value, 0) // 50  # At least a trickle
                    time.sleep(0.05)
            finally:
                self._over = True

    def _harass(self, seat, plan):
        while plan and not self._over:
            fault = plan.pop(0)
            seat.wait_until_working()
            try:
                self._strike(fault, seat)
            except Missed:
                plan.append(fault)

    def _harass_brokers(self, brokers, plan):
        for number, fault in zip(range(self.broker_faults), itertools.cycle(Brokers.FAULTS)):
            while len(plan) > self.worker_faults * (1 - (number + 0.5) / self.broker_faults) and not self._over:
                time.sleep(0.1)
            if not self._over:
                brokers.wait_until_ready()
                self._strike(fault, brokers)

    def _strike(self, fault, victim):
        fault(victim)
        self.struck[fault.__name__] += 1
        self._say(f"fault {self.struck.total()}, {fault.__name__} {getattr(victim, 'name', '')}")

    def _drain(self, seats):
        self._allowed.value, seen, heard_at_s = max(self.events, self._allowed.value), 0, time.monotonic()
        while True:
            for seat in seats:
                seat.wait_until_ready()
            if self._seen.value >= self._allowed.value:
                return
            if self._seen.value > seen:
                seen, heard_at_s = self._seen.value, time.monotonic()
            elif time.monotonic() - heard_at_s > HUNG_AFTER_S:
                raise Violation(f"hung or lost: {seen} of {self._sent.value} events were answered")
            time.sleep(0.5)

    def _say(self, news):
        elapsed_s = time.monotonic() - self._started_at_s
        print(f"{elapsed_s:4.0f} s {self._sent.value:>9,} sent {self._seen.value:>9,} answered: {news}", flush=True)
