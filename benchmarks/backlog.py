"""Seeded events, and a quick way to put many of them on a topic."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import orjson
from confluent_kafka import Producer

# Events are drawn from a pool that holds this many losses, since encoding each anew would take longer than the race.
POOL_LOSSES = 500_000
CHUNK_EVENTS = 200_000


@dataclass(frozen=True)
class Workload:
    """Rounds of random losses, spread evenly over the keys in a random order. The defaults are the standard job."""

    events: int
    keys: int = 10_000
    experts: int = 10
    named: bool = False
    stamped: bool = False  # With an id, and a timestamp that regretd does not know
    codec: str = "none"
    batch_records: int = 10_000
    seed: int = 0

    def scaled(self, factor: float) -> Workload:
        return replace(self, events=round(self.events * factor))

    def records(self) -> Iterator[tuple[bytes, bytes]]:
        """Each event's key and value."""
        random = np.random.default_rng(self.seed)
        rounds = random.random((min(self.events, POOL_LOSSES // self.experts), self.experts)).round(4).tolist()
        if self.named:
            rounds = [{f"model-{i}": loss for i, loss in enumerate(losses)} for losses in rounds]
        values = np.array([orjson.dumps({"losses": losses}) for losses in rounds], object)
        keys = np.array([b"key-%d" % i for i in range(self.keys)], object)
        order = random.permutation(self.events) % self.keys
        chosen = random.choice(values, self.events)
        if self.stamped:
            stamp = b'%b,"id":"request-%d-%d","timestamp":%d}'
            chosen = (stamp % (value[:-1], self.seed, n, 1_800_000_000_000 + n) for n, value in enumerate(chosen))
        return zip(keys[order], chosen, strict=True)


def producer_for(brokers: str, settings: dict[str, object]) -> Producer:
    """A producer that sends each key to its home partition, as Java's does."""
    return Producer({"bootstrap.servers": brokers, "partitioner": "murmur2_random", **settings})


def load(brokers: str, topic: str, workload: Workload) -> None:
    """Append the workload's events to an existing topic. Raises unless every one was stored."""
    failures: list[object] = []
    settings: dict[str, object] = {
        "compression.type": workload.codec,
        "batch.num.messages": workload.batch_records,
        "linger.ms": 50,
        "queue.buffering.max.messages": CHUNK_EVENTS,
        "delivery.report.only.error": True,
        "on_delivery": lambda error, _: failures.append(error),
    }
    producer, records = producer_for(brokers, settings), workload.records()
    for _ in range(0, workload.events, CHUNK_EVENTS):
        for key, value in islice(records, CHUNK_EVENTS):
            producer.produce(topic, value, key)
        producer.flush()
        if failures:
            raise RuntimeError(f"Cannot load {topic}: {failures[0]}")
