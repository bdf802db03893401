"""CPU time per event while draining a backlog, after warm-up."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from operator import ge
from typing import NamedTuple

import psutil

from benchmarks.backlog import Workload, load
from benchmarks.entrants import Entrant
from benchmarks.heat import Result, open_heat
from benchmarks.track import Track
from regretd.errors import RegretdError

WORKER_CPU = "CPU us/event"
TOTAL_CPU = "CPU with broker's"
WALL = "wall us/event"


class Sample(NamedTuple):
    events: int
    wall_s: float
    worker_cpu_s: float
    broker_cpu_s: float


@dataclass(frozen=True)
class Throughput:
    """The backlog is `warm_up`, then `measured`. The clocks start once every partition is past the warm-up."""

    warm_up: Workload
    measured: Workload

    @contextmanager
    def prepared(self, track: Track, scale: float) -> Iterator[Callable[[Entrant], Result]]:
        with track.input_topic() as topic:
            load(track.address, topic, self.warm_up.scaled(scale))
            warm_offsets = track.end_offsets(topic)
            load(track.address, topic, self.measured.scaled(scale))
            yield lambda entrant: _measure(track, entrant, topic, warm_offsets)


def _measure(track: Track, entrant: Entrant, topic: str, warm_offsets: list[int]) -> Result:
    samples, peak_bytes = [], 0
    with open_heat(track, entrant, topic) as heat:
        with heat.running() as workers:
            heat.await_assignment()
            for offsets in heat.commits():
                if all(map(ge, offsets, warm_offsets, strict=True)):
                    clocks = time.monotonic(), _cpu_s(*workers), _cpu_s(track.broker_process)
                    samples.append(Sample(sum(offsets), *clocks))
                peak_bytes = max(peak_bytes, sum(worker.memory_info().rss for worker in workers))
        if len(samples) < 2:
            raise RegretdError(f"{entrant} finished before it could be timed. Raise --scale.")
        events, wall_s, worker_s, broker_s = (last - first for first, last in zip(samples[0], samples[-1], strict=True))
        figures = {
            WORKER_CPU: 1e6 * worker_s / events,
            "broker's": 1e6 * broker_s / events,
            TOTAL_CPU: 1e6 * (worker_s + broker_s) / events,
            WALL: 1e6 * wall_s / events,
            "events/s": events / wall_s,
            "peak RSS MiB": peak_bytes / 2**20,
            "events timed": events,
        }
        return Result(figures, heat.last_decisions())


def _cpu_s(*processes: psutil.Process) -> float:
    return sum(times.user + times.system for times in map(psutil.Process.cpu_times, processes))
