"""Time until a new worker, with nothing on disk, has committed a decision on every partition."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from benchmarks.backlog import Workload, load
from benchmarks.entrants import Entrant
from benchmarks.heat import POLL_S, Result, open_heat
from benchmarks.track import PARTITIONS, Track, partitions_of

FROM_START, FROM_ASSIGNMENT = "s from start", "s from assignment"

# A second round for some learners of each partition. Its decisions agree only if the first round was restored.
WAITING = Workload(events=100, keys=100, seed=1)


@dataclass(frozen=True)
class Restore:
    learners: int

    @contextmanager
    def prepared(self, track: Track, scale: float) -> Iterator[Callable[[Entrant], Result]]:
        yield partial(_measure, track, round(self.learners * scale))


def _measure(track: Track, learners: int, entrant: Entrant) -> Result:
    with track.input_topic() as topic, open_heat(track, entrant, topic) as heat:
        load(track.address, topic, Workload(events=learners, keys=learners))
        with heat.running():
            heat.await_assignment()
            heat.drain()
        load(track.address, topic, WAITING)

        with track.consumer() as consumer:
            consumer.assign(partitions_of(heat.decisions_topic, track.end_offsets(heat.decisions_topic)))
            with heat.running():
                heat.await_assignment()
                assigned_at, deciding = time.monotonic(), set[int | None]()
                while len(deciding) < PARTITIONS:
                    heat.check(assigned_at)
                    deciding.update(decision.partition() for decision in consumer.consume(WAITING.events, POLL_S))
                done_at = time.monotonic()
        figures = {FROM_START: done_at - heat.started_at, FROM_ASSIGNMENT: done_at - assigned_at}
        return Result(figures, heat.last_decisions())
