"""How long after a worker ends another is deciding on all its partitions: `python -m benchmarks.takeover`."""

import signal
import time
from contextlib import closing
from statistics import median

import click
from confluent_kafka import OFFSET_END, Consumer, TopicPartition

from benchmarks.backlog import Workload, load
from benchmarks.soak import fresh_pipeline
from benchmarks.track import PARTITIONS
from regretd.streaming.warming import warm_up
from tests.support.audit import READER
from tests.support.pipeline import Pipeline, eventually

LEARNERS = 10_000


def takeover_s(pipeline: Pipeline, request: signal.Signals) -> float:
    """Events flow throughout, so that a kill may leave a transaction open. Only those sent after the end count."""
    survivor, victim = pipeline.workers[0], pipeline.start()
    eventually(lambda: survivor.metrics()["partitions", "running"] == PARTITIONS / 2)
    producer, events = pipeline.producer(linger_ms=0), Workload(events=10**6, keys=LEARNERS).records()
    with closing(Consumer(pipeline.config | READER)) as consumer:
        consumer.assign([TopicPartition(pipeline.topic("decisions"), n, OFFSET_END) for n in range(PARTITIONS)])

        def decided(mark: bytes = b"") -> set[int | None]:
            for key, value in (next(events) for _ in range(10)):
                producer.produce(pipeline.topic("losses"), value[:-1] + b',"id":"%b"}' % mark, key)
            time.sleep(0.01)
            return {each.partition() for each in consumer.consume(10_000, 0) if mark in (each.value() or b"")}

        for _ in range(200):
            decided()
        started_at_s, deciding, mark = time.monotonic(), set[int | None](), b"after %d" % victim.process.pid
        victim.process.send_signal(request)
        while victim.process.poll() is None:
            decided()
        while len(deciding) < PARTITIONS:
            deciding |= decided(mark)
        elapsed_s = time.monotonic() - started_at_s
    producer.flush()
    return elapsed_s


@click.command()
@click.option("--runs", default=5)
def main(runs: int) -> None:
    warm_up()
    with fresh_pipeline() as pipeline:
        load(pipeline.brokers, pipeline.topic("losses"), Workload(events=10 * LEARNERS, keys=LEARNERS))
        first = pipeline.start()
        eventually(lambda: first.metrics()["learners", "experts"] == LEARNERS)
        for request in (signal.SIGTERM, signal.SIGKILL):
            times_s = [takeover_s(pipeline, request) for _ in range(runs)]
            print(f"{request.name}: median {median(times_s):.1f} s, worst {max(times_s):.1f} s")


if __name__ == "__main__":
    main()
