"""One entrant's run over one input topic, watched from outside in the same way for all."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson
import psutil
from confluent_kafka import ConsumerGroupState, KafkaException

from benchmarks.entrants import Command, Entrant, Regretd
from benchmarks.track import PARTITIONS, TIMEOUT_S, Track, partitions_of
from regretd.errors import RegretdError
from regretd.local.tether import Tethered

POLL_S = 0.02
COMPARED_PER_PARTITION = 100

Decisions = dict[tuple[int, int], dict[str, Any]]  # By their event's partition and offset


@dataclass(frozen=True)
class Result:
    figures: dict[str, float]
    last_decisions: Decisions


class Heat:
    def __init__(self, track: Track, entrant: Entrant, name: str, input_topic: str) -> None:
        self.decisions_topic = f"{name}-decisions"
        self.started_at = 0.0
        self._track, self._entrant, self._name, self._input_topic = track, entrant, name, input_topic
        self._workers: list[Tethered] = []
        if not isinstance(entrant, Regretd):
            track.create_topic(self.decisions_topic)

    @contextmanager
    def running(self) -> Iterator[list[psutil.Process]]:
        """Start the workers, each in an empty folder, and stop them in good order afterwards."""
        arguments = self._track.address, self._name, self._input_topic
        commands = [self._entrant.command(*arguments) for _ in range(self._entrant.workers)]
        with ExitStack() as stack:
            self.started_at = time.monotonic()
            self._workers = [stack.enter_context(self._worker(command)) for command in commands]
            pids = [worker.process.pid for worker in self._workers]
            print(f"  {self._entrant}: process", *pids, file=sys.stderr)
            yield [psutil.Process(pid) for pid in pids]

    @contextmanager
    def _worker(self, command: Command) -> Iterator[Tethered]:
        with (
            TemporaryDirectory(dir=self._track.folder) as folder,
            Tethered(command, Path(folder, "log"), Path(folder)) as worker,
        ):
            yield worker

    def check(self, progress_at: float) -> None:
        """Raise, with the workers' logs, if one has ended or there has been no progress for long."""
        ended = not all(worker.running for worker in self._workers)
        if ended or time.monotonic() > progress_at + TIMEOUT_S:
            logs = "\n".join(worker.output()[-4000:] for worker in self._workers)
            raise RegretdError(f"{self._entrant} has {'ended' if ended else 'stalled'}:\n{logs}")

    def await_assignment(self) -> None:
        """Return when the broker has given every worker its partitions."""
        while True:
            with suppress(KafkaException):  # A new broker has no coordinator yet.
                group = self._track.admin.describe_consumer_groups([self._name])[self._name].result()
                busy = [member for member in group.members if member.assignment.topic_partitions]
                if group.state == ConsumerGroupState.STABLE and len(busy) == len(self._workers):
                    return
            self.check(self.started_at)
            time.sleep(POLL_S)

    def commits(self) -> Iterator[list[int]]:
        """The committed input offsets, whenever they move, until they reach the end of the input."""
        ends, partitions = self._track.end_offsets(self._input_topic), partitions_of(self._input_topic)
        offsets, progress_at = [0] * PARTITIONS, time.monotonic()
        # read_committed would wait for a moment with no open transaction.
        with self._track.consumer({"group.id": self._name, "isolation.level": "read_uncommitted"}) as consumer:
            while offsets != ends:
                self.check(progress_at)
                time.sleep(POLL_S)
                latest = [max(partition.offset, 0) for partition in consumer.committed(partitions, TIMEOUT_S)]
                if latest != offsets:
                    offsets, progress_at = latest, time.monotonic()
                    yield offsets

    def drain(self) -> None:
        for _ in self.commits():
            pass

    def last_decisions(self) -> Decisions:
        starts = [max(end - COMPARED_PER_PARTITION, 0) for end in self._track.end_offsets(self.decisions_topic)]
        decisions, unfinished = {}, PARTITIONS
        with self._track.consumer({"enable.partition.eof": True, "fetch.wait.max.ms": 10}) as consumer:
            consumer.assign(partitions_of(self.decisions_topic, starts))
            while unfinished and (record := consumer.poll(TIMEOUT_S)) is not None:
                if record.error():
                    unfinished -= 1
                else:
                    decision = orjson.loads(record.value() or b"")
                    decisions[decision["partition"], decision["offset"]] = decision
        return decisions


@contextmanager
def open_heat(track: Track, entrant: Entrant, input_topic: str) -> Iterator[Heat]:
    with track.fresh_name() as name:
        yield Heat(track, entrant, name, input_topic)
