"""What is raced, and against whom. Warm-ups are as long as the JVM needs to stop getting faster."""

from dataclasses import dataclass, field, replace
from typing import Any

from benchmarks.backlog import Workload
from benchmarks.entrants import FOR_LATENCY, FOR_THROUGHPUT, Entrant, KafkaStreams, QuixStreams, Regretd
from benchmarks.latency import P50, P99, Latency
from benchmarks.restore import FROM_ASSIGNMENT, FROM_START, Restore
from benchmarks.throughput import TOTAL_CPU, WALL, WORKER_CPU, Throughput


@dataclass(frozen=True)
class Row:
    """Each of the `compared` figures is a cost. The first picks the best rival."""

    trial: Throughput | Latency | Restore
    rivals: tuple[Entrant, ...] = (KafkaStreams(),)
    compared: tuple[str, ...] = (WORKER_CPU, TOTAL_CPU)
    subject: Regretd = field(default_factory=Regretd)
    broker_flags: tuple[str, ...] = FOR_THROUGHPUT


def backlog(warm_up: int, measured: int, **shape: Any) -> Throughput:
    return Throughput(Workload(warm_up, **shape), Workload(measured, seed=1, **shape))


STANDARD = backlog(2_000_000, 1_500_000)

ROWS = {
    "standard": Row(STANDARD),
    "quix": Row(backlog(200_000, 700_000), (QuixStreams(),)),
    "1000-keys": Row(backlog(2_000_000, 1_500_000, keys=1000), (KafkaStreams(), KafkaStreams(cached=True))),
    "30000-keys": Row(backlog(2_000_000, 1_500_000, keys=30_000)),
    "100000-keys": Row(backlog(2_000_000, 1_500_000, keys=100_000)),
    "million-keys": Row(backlog(2_000_000, 1_000_000, keys=1_000_000)),
    "2-experts": Row(backlog(2_000_000, 1_500_000, experts=2)),
    "100-experts": Row(backlog(400_000, 200_000, experts=100)),
    "1000-experts": Row(backlog(50_000, 25_000, experts=1000)),
    "named": Row(backlog(2_000_000, 1_000_000, named=True)),
    "stamped": Row(backlog(2_000_000, 1_000_000, stamped=True)),
    "hot-key": Row(backlog(2_000_000, 1_500_000, keys=1), (KafkaStreams(cached=True),)),
    "lz4": Row(backlog(2_000_000, 1_500_000, codec="lz4")),
    # Loading takes a request for each batch, so the warm-up comes in large ones.
    "single-records": Row(replace(STANDARD, measured=Workload(600_000, batch_records=1, seed=1))),
    "restore": Row(Restore(1_000_000), compared=(FROM_START, FROM_ASSIGNMENT)),
    "scale-out": Row(backlog(1_000_000, 2_000_000), (Regretd(),), (WALL,), subject=Regretd(workers=2)),
    "latency": Row(
        Latency(backlog=Workload(200_000, keys=1000), paced=Workload(10_000, keys=1000, seed=1)),
        rivals=tuple(KafkaStreams(commit_ms=interval, jvm_flags=FOR_LATENCY) for interval in (1, 3, 10)),
        compared=(P99, P50),
        broker_flags=FOR_LATENCY,
    ),
}
