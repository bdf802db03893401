"""A worker's memory, by `python -m benchmarks.soak`: over a long run, while it catches up, and under a cap."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click
import psutil

from benchmarks.backlog import Workload, load
from regretd.local.broker import Broker
from regretd.streaming.warming import warm_up
from tests.support.pipeline import Pipeline, WorkerProcess
from tests.support.traffic import Traffic

MIB = 2**20


@click.group()
def main() -> None:
    warm_up()  # Or the worker's memory would include the compiler's.


@contextmanager
def fresh_pipeline() -> Iterator[Pipeline]:
    with (
        TemporaryDirectory(prefix="regretd-soak-") as folder,
        Broker(Path(folder, "broker")) as broker,
        Pipeline(broker.address, Path(folder), show_logs=False) as pipeline,
    ):
        pipeline.create_topic("losses")
        yield pipeline


def answered(worker: WorkerProcess) -> int:
    assert worker.process.poll() is None, worker.log
    return int(
        sum(n for (name, *_), n in worker.metrics().items() if name in ("events_total", "rejected_events_total"))
    )


@main.command()
@click.option("--minutes", default=20)
@click.option("--rate", default=1000, help="Events a second.")
def steady(minutes: int, rate: int) -> None:
    """Events of every kind for 10,000 learners, with the metrics scraped every second."""
    with fresh_pipeline() as pipeline:
        worker, producer, traffic = pipeline.start(), pipeline.producer(), Traffic(seed=0, keys=10_000)
        process = psutil.Process(worker.process.pid)
        for minute in range(1, minutes + 1):
            sizes = []
            for _ in range(60):
                for _ in range(4):
                    for partition, key, value in islice(traffic, rate // 4):
                        producer.produce(pipeline.topic("losses"), value, key, partition)
                    producer.poll(0)
                    time.sleep(0.25 - time.monotonic() % 0.25)
                events = answered(worker)
                sizes.append(process.memory_info().rss / MIB)
            held = f"{process.num_threads()} threads, {process.num_fds()} open files"
            print(f"minute {minute}: {median(sizes):.1f} MiB, {held}, {events:,} events", flush=True)


@main.command()
@click.option("--events", default=10_000_000)
def backlog(events: int) -> None:
    """The standard job, all sent before the worker starts."""
    with fresh_pipeline() as pipeline:
        load(pipeline.brokers, pipeline.topic("losses"), Workload(events))
        worker, tenths = pipeline.launch(), 0
        process, peak = psutil.Process(worker.process.pid), 0
        while tenths < 10:
            for _ in range(50):
                peak = max(peak, process.memory_info().rss)
                time.sleep(0.02)
            if (done := answered(worker)) * 10 // events > tenths:
                tenths = done * 10 // events
                print(f"{done:,} events: peak so far {peak / MIB:.0f} MiB", flush=True)


GROWTH = {
    "learners": lambda n: (f"key-{n}", {"losses": [0.5] * 10}),
    "requests": lambda n: (f"key-{n % 10_000}", {"ask": ["a", "b"], "id": str(n)}),
    "wide": lambda n: (f"key-{n}", {"ask": {"experts": 10_000}, "settings": {"top": 1}}),
}


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("cgroup", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("flags", nargs=-1)
@click.option("--growth", type=click.Choice(GROWTH), default="learners")
@click.option("--events", default=6_000_000)
def capped(cgroup: Path, flags: tuple[str, ...], growth: str, events: int) -> None:
    """Ever more state for one worker with these FLAGS, in a CGROUP that you have capped. Then it is restarted twice."""
    with fresh_pipeline() as pipeline:
        pipeline.send(map(GROWTH[growth], range(events)), queue_buffering_max_messages=0)
        for _ in range(3):
            worker, figures, idle_s = pipeline.launch(*flags), {}, 0
            (cgroup / "cgroup.procs").write_text(str(worker.process.pid))
            while worker.process.poll() is None and idle_s < 5:
                time.sleep(1)
                figures = worker.metrics() or figures
                idle_s = idle_s + 1 if _caught_up(figures) else 0
            status = worker.stop()
            sizes = (
                f"{name} {figures.get((f'{name}_bytes',), 0) / MIB:.0f} MiB" for name in ("state", "memory_needed")
            )
            rejected = figures.get(("rejected_events_total", "too_large"), 0)
            print(f"status {status}; {', '.join(sizes)}, {rejected:,.0f} too_large; {worker.log.splitlines()[-1]}")
            if status < 0:
                raise click.ClickException("The worker was killed")


def _caught_up(figures: dict[tuple[str, ...], float]) -> bool:
    lags = [lag for (name, *_), lag in figures.items() if name == "lag_records"]
    return len(lags) == 6 and not any(lags)


if __name__ == "__main__":
    main()
