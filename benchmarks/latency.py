"""Time from sending an event to reading its committed decision, at a steady rate."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
import orjson
from confluent_kafka import KafkaError, Message

from benchmarks.backlog import Workload, load, producer_for
from benchmarks.entrants import Entrant
from benchmarks.heat import Heat, Result, open_heat
from benchmarks.track import Track, partitions_of

P50, P99 = "p50 ms", "p99 ms"
EVENTS_PER_S = 1_000
UNCOUNTED_SHARE = 0.4  # Committing often takes other paths than a backlog does, and they need warming too.


@dataclass(frozen=True)
class Latency:
    backlog: Workload
    paced: Workload

    @contextmanager
    def prepared(self, track: Track, scale: float) -> Iterator[Callable[[Entrant], Result]]:
        yield partial(self._measure, track, scale)

    def _measure(self, track: Track, scale: float, entrant: Entrant) -> Result:
        with track.input_topic() as topic, open_heat(track, entrant, topic) as heat:
            load(track.address, topic, self.backlog.scaled(scale))
            with heat.running():
                heat.await_assignment()
                heat.drain()
                waits_s = _send_steadily(track, heat, topic, self.paced.scaled(scale))
            p50, p99 = 1e3 * np.percentile(waits_s[int(len(waits_s) * UNCOUNTED_SHARE) :], [50, 99])
            return Result({P50: p50, P99: p99}, heat.last_decisions())


def _send_steadily(track: Track, heat: Heat, topic: str, workload: Workload) -> list[float]:
    """Each event's wait, in the order sent. It counts from when the event was due, so a late sender hides nothing."""
    due_at: dict[tuple[int | None, int | None], float] = {}
    arrivals: list[tuple[Message, float]] = []

    def stored(due: float, error: KafkaError | None, event: Message) -> None:
        due_at[event.partition(), event.offset()] = due

    def receive_until(moment: float) -> None:
        while (left_s := moment - time.monotonic()) > 0:
            if (decision := consumer.poll(0)) is None:
                time.sleep(min(left_s, 0.0003))  # The client's own time-outs are whole milliseconds.
            else:
                arrivals.append((decision, time.monotonic()))

    producer, records = producer_for(track.address, {"linger.ms": 0}), workload.records()
    with track.consumer() as consumer:
        consumer.assign(partitions_of(heat.decisions_topic, track.end_offsets(heat.decisions_topic)))
        due = time.monotonic()
        for key, value in records:
            due += 1 / EVENTS_PER_S
            receive_until(due)
            producer.produce(topic, value, key, on_delivery=partial(stored, due))
            producer.poll(0)
        producer.flush()
        while len(arrivals) < workload.events:
            heat.check(due)
            receive_until(time.monotonic() + 0.01)

    decisions = ((orjson.loads(record.value() or b""), moment) for record, moment in arrivals)
    read_at = {(decision["partition"], decision["offset"]): moment for decision, moment in decisions}
    return [read_at[origin] - due for origin, due in sorted(due_at.items(), key=lambda item: item[1])]
