"""What many learners cost an operator: `python -m benchmarks.fleet [LEARNERS]...`, by default 1,000 and 1,000,000.

While a worker drains a backlog, it is scraped every second, which is fifteen times the usual rate. Metrics are all
that runs on threads which come and go, so their cost is the CPU time of the process less that of its lasting threads.
Two runs, with and without scraping, would differ by more noise than that.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from urllib.request import urlopen

import psutil

from benchmarks.backlog import Workload, load
from benchmarks.track import TIMEOUT_S, Track, open_track, partitions_of
from regretd.local.broker import QUICK_START
from regretd.local.ports import LOOPBACK, free_port

BACKLOG_EVENTS = 5_000_000
SCRAPE_EVERY_S = 1


def command(track: Track, topic: str, *arguments: str) -> list[str]:
    return [sys.executable, "-m", "regretd", *arguments, "--brokers", track.address, "--name", group_of(topic)]


def group_of(topic: str) -> str:
    return topic.removesuffix("-losses")


def draining(track: Track, topic: str, worker: psutil.Popen) -> Iterator[int]:
    """How many events are committed, every so often until that is all. Kafka is asked, so the worker pays nothing."""
    end = sum(track.end_offsets(topic))
    with track.consumer({"group.id": group_of(topic), "isolation.level": "read_uncommitted"}) as consumer:
        while (done := sum(max(each.offset, 0) for each in consumer.committed(partitions_of(topic), TIMEOUT_S))) < end:
            if worker.poll() is not None:
                raise RuntimeError(f"The worker ended with status {worker.returncode}")
            yield done
            time.sleep(SCRAPE_EVERY_S)


def scrape(port: int) -> tuple[float, int]:
    """The seconds that it took, and the number of series."""
    began = time.monotonic()
    with urlopen(f"http://{LOOPBACK}:{port}/metrics", timeout=TIMEOUT_S) as response:
        series = sum(not line.startswith(b"#") for line in response.read().splitlines())
    return time.monotonic() - began, series


def cpu_s(worker: psutil.Popen, lasting: set[int]) -> tuple[float, float]:
    """Of the whole process, and of its other threads."""
    whole = sum(worker.cpu_times()[:2])
    return whole, whole - sum(each.user_time + each.system_time for each in worker.threads() if each.id in lasting)


def scraped_while_busy(track: Track, topic: str, learners: int) -> dict[str, float]:
    port, scrapes = free_port(), []
    worker = psutil.Popen(command(track, topic, "run", f"--metrics-port={port}"), stderr=subprocess.DEVNULL)
    try:
        backlog = draining(track, topic, worker)
        next(done for done in backlog if done >= learners)
        lasting = {thread.id for thread in worker.threads()}
        before = cpu_s(worker, lasting)
        scrapes = [scrape(port) for _ in backlog]
        whole_s, metrics_s = (now - then for now, then in zip(cpu_s(worker, lasting), before, strict=True))
    finally:
        worker.terminate()
        worker.wait()
    times_ms = [1000 * seconds for seconds, _ in scrapes]
    return {
        "series": max(series for _, series in scrapes),
        "scrapes": len(scrapes),
        "scrape, median ms": statistics.median(times_ms),
        "scrape, slowest ms": max(times_ms),
        "metrics, % of the worker's CPU": 100 * metrics_s / whole_s,
    }


def seconds_for(arguments: list[str]) -> float:
    began = time.monotonic()
    subprocess.run(arguments, stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - began


def measure(track: Track, learners: int) -> dict[str, float]:
    with track.input_topic() as topic:
        load(track.address, topic, Workload(events=learners, keys=learners))
        load(track.address, topic, Workload(events=BACKLOG_EVENTS, keys=learners, seed=1))
        figures = scraped_while_busy(track, topic, learners)
        for arguments in ("inspect", "inspect --json", "export"):
            figures[f"{arguments}, s"] = seconds_for(command(track, topic, *arguments.split()))
    return figures


def main() -> None:
    with open_track(QUICK_START) as track:
        columns = {learners: measure(track, learners) for learners in map(int, sys.argv[1:] or (1000, 1_000_000))}
    print(f"{'learners':32}", *(f"{learners:12,}" for learners in columns))
    for name in next(iter(columns.values())):
        print(f"{name:32}", *(f"{figures[name]:12.4g}" for figures in columns.values()))


if __name__ == "__main__":
    main()
