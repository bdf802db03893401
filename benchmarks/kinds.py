"""CPU time per event of each kind, through `run`, `replay` and the Python API: `python -m benchmarks.kinds`."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import orjson
import psutil
from threadpoolctl import threadpool_limits

import regretd
from regretd.cli.replay import replay
from regretd.local.broker import Broker
from tests.support.pipeline import Pipeline, eventually

KEYS = 1000  # Fewer where events are few, so that each learner has many rounds
SCALAR_SIZES = {2: 400_000, 10: 400_000, 1000: 10_000}  # And the number of events
MATRIX_SIZES = {2: 100_000, 8: 50_000, 64: 2000}
KINDS = {
    **dict.fromkeys(
        ["losses", "named", "hedge", "served loss", "ask, loss", "forecasts", "late outcome"], SCALAR_SIZES
    ),
    **dict.fromkeys(["matrix", "complex matrix", "vector", "top vector"], MATRIX_SIZES),
}


def round_of(kind: str, rng: np.random.Generator, n: int) -> list[dict]:
    """A round's event, or its request and its feedback."""
    numbers = rng.random(n).round(4).tolist()
    if "matrix" in kind:
        real, imaginary = rng.random((2, n, n)).round(4)
        parts = {"re": (real + real.T).round(4).tolist(), "im": (imaginary - imaginary.T).round(4).tolist()}
        return [{"matrix": parts if "complex" in kind else parts["re"]}]
    return {
        "losses": [{"losses": numbers}],
        "named": [{"losses": {f"model-{i}": loss for i, loss in enumerate(numbers)}}],
        "hedge": [{"losses": numbers}],
        "served loss": [{"loss": numbers[0], "served": {"choice": int(rng.integers(n)), "probability": 1 / n}}],
        "ask, loss": [{"ask": True}, {"loss": numbers[0]}],
        "forecasts": [{"forecasts": numbers, "outcome": 0.5}],
        "late outcome": [{"forecasts": numbers}, {"outcome": 0.5}],
        "vector": [{"vector": numbers}],
        "top vector": [{"vector": numbers}],
    }[kind]


def settings_of(kind: str) -> dict:
    routers = {name: {"rule": "adahedge"} for name in ("served loss", "ask, loss")}  # contexts.py times the default.
    return ({"hedge": {"epsilon": 0.1}, "top vector": {"top": 3}} | routers).get(kind, {})


def events_of(kind: str, n: int, count: int, keys: int) -> Iterator[tuple[str, dict]]:
    """Each key's first event creates it. A request's feedback comes once every other key has had its turn."""
    rng, names = np.random.default_rng(0), [f"{kind}-{n}-{i}" for i in range(keys)]
    pool = [round_of(kind, rng, n) for _ in range(101)]
    first = pool[0][0] if kind.endswith(("named", "matrix", "vector")) else {"ask": {"experts": n}}
    yield from ((name, first | {"settings": settings_of(kind)}) for name in names)
    steps = len(pool[0])
    for turn in range(count // keys):
        request = {"id": f"r{turn // steps}"} if steps > 1 else {}
        yield from ((name, pool[(turn // steps + i) % 101][turn % steps] | request) for i, name in enumerate(names))


@contextmanager
def one_worker() -> Iterator[tuple[Pipeline, Path]]:
    """On a broker of its own, with a place for the file that `replay` reads."""
    with (
        TemporaryDirectory() as folder,
        Broker(Path(folder, "kafka")) as broker,
        Pipeline(broker.address, Path(folder), show_logs=False) as pipeline,
    ):
        pipeline.start("--session-timeout-ms", 60_000)
        yield pipeline, Path(folder, "events.jsonl")
        broker.kill()


def through_run(pipeline: Pipeline, events: list[tuple[str, dict]]) -> float:
    [worker] = pipeline.workers
    process = psutil.Process(worker.process.pid)

    def decided() -> float:
        time.sleep(0.2)
        return sum(value for (name, *_), value in worker.metrics().items() if name == "events_total")

    target = decided() + len(events)
    process.suspend()  # So that it finds a backlog.
    pipeline.send(((key, orjson.dumps(event)) for key, event in events), queue_buffering_max_messages=0)
    began = sum(process.cpu_times()[:2])
    process.resume()
    eventually(lambda: decided() >= target)
    return sum(process.cpu_times()[:2]) - began


def through_replay(path: Path) -> float:
    """In this process, since a start varies by as much as the events take."""
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
        began = time.process_time()
        replay.main([str(path)], standalone_mode=False)
        return time.process_time() - began


def through_api(kind: str, n: int, count: int) -> float:
    """One call for each event."""
    learner, calls = regretd.Learner(**settings_of(kind)), []
    for _, event in events_of(kind, n, count, keys=1):
        event.pop("settings", None)
        action = next(iter(event))
        given = event.pop(action)
        if action == "ask":
            given, event = None, event | (given if isinstance(given, dict) else {})
        elif action in ("matrix", "vector"):
            given = np.array(given["re"]) + 1j * np.array(given["im"]) if "complex" in kind else np.array(given)
        calls.append((getattr(learner, action), given, event))
    for index, (method, given, more) in enumerate(calls):
        if index == 1:  # The first call loads the kernels.
            began = time.process_time()
        method(given, **more)
    return time.process_time() - began


if __name__ == "__main__":
    with one_worker() as (pipeline, path):
        threadpool_limits(1)
        print(f"CPU us an event\n{'kind':15} {'size':>5} {'run':>8} {'replay':>8} {'API':>8}")
        for kind, sizes in KINDS.items():
            for n, count in sizes.items():
                events = list(events_of(kind, n, count, min(KEYS, count // 100)))
                path.write_bytes(b"".join(orjson.dumps({"key": key, **event}) + b"\n" for key, event in events))
                us = (
                    1e6 * through_run(pipeline, events) / len(events),
                    1e6 * median(through_replay(path) for _ in range(3)) / len(events),
                    1e6 * median(through_api(kind, n, count // 5) for _ in range(3)) / (count // 5),
                )
                print(f"{kind:15} {n:5}", *(f"{each:8.2f}" for each in us), flush=True)
