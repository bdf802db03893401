"""`choose` plus `report` against Vowpal Wabbit's predict plus learn: `python -m benchmarks.choosing [REQUESTS_PER_S]`.

Figures are this process's CPU time, with the client's threads, until its copy has learnt from the last report. The
broker and the worker are other processes, and do not count. At a given rate, the cost of waiting for it is taken off.
"""

import itertools
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median

import vowpalwabbit

import regretd
from benchmarks.entrants import Regretd
from benchmarks.track import open_track
from regretd.local.broker import QUICK_START

REPEATS = 5
FLAT_OUT_REQUESTS, PACED_S = 30_000, 2
TENANTS, TOPICS = 200, 14

Context = dict[str, str]
Request = tuple[Context, list[float]]  # And each expert's loss
Router = Callable[[Context, list[float]], object]


def traffic(count: int, experts: int, has_context: bool) -> list[Request]:
    luck = random.Random(0)
    contexts = ({"tenant": f"t{luck.randrange(TENANTS)}", "topic": f"s{luck.randrange(TOPICS)}"} for _ in range(count))
    rates = [0.2 + 0.4 * i / experts for i in range(experts)]
    return [(each if has_context else {}, [float(luck.random() < rate) for rate in rates]) for each in contexts]


@contextmanager
def squarecb(experts: int, parse_once: bool) -> Iterator[Router]:
    model = vowpalwabbit.Workspace("--cb_explore_adf --squarecb -q sa --quiet")
    actions, positions, luck = [f"|a a{i}" for i in range(experts)], range(experts), random.Random(0)

    def route(context: Context, losses: list[float]) -> None:
        lines = ["shared |s bias " + " ".join(context.values()), *actions]
        examples = model.parse(lines) if parse_once else lines
        p = model.predict(examples)
        [i] = luck.choices(positions, p)
        if parse_once:
            examples[i + 1].set_label_string(f"0:{losses[i]}:{p[i]}")
            model.learn(examples)
            model.finish_example(examples)
        else:
            lines[i + 1] = f"0:{losses[i]}:{p[i]} {actions[i]}"
            model.learn(lines)

    yield route
    model.finish()


@contextmanager
def client_router(client: regretd.Client, key: str, experts: int, requests: int) -> Iterator[Router]:
    names = [f"a{i}" for i in range(experts)]
    positions = {name: i for i, name in enumerate(names)}

    def route(context: Context, losses: list[float]) -> None:
        choice = client.choose(key, names, context=context)
        choice.report(losses[positions[choice.expert]])

    def rounds() -> int:
        return (client.decision(key) or {"round": 1})["round"]

    last = rounds() + requests
    yield route
    while rounds() < last:
        assert client.unsent == client.rejected == 0
        time.sleep(0.02)


@contextmanager
def idler() -> Iterator[Router]:
    yield lambda context, losses: None


def cpu_us(routing, requests: list[Request], rate: float | None) -> float:
    with routing as route:
        began, began_at = time.process_time(), time.monotonic()
        for number, (context, losses) in enumerate(requests):
            if rate:
                time.sleep(max(began_at + number / rate - time.monotonic(), 0))
            route(context, losses)
    return 1e6 * (time.process_time() - began) / len(requests)


def race(brokers: str, name: str, experts: int, has_context: bool, rate: float | None) -> tuple[float, float]:
    """Medians, for the client and for the quicker way to call its peer. The first turn only warms up."""
    requests = traffic(int(rate * PACED_S) if rate else FLAT_OUT_REQUESTS, experts, has_context)
    key, turns = f"{experts} {has_context}", []
    for _ in range(1 + REPEATS):
        with regretd.Client(brokers=brokers, name=name) as client:  # Closed while the peer runs
            assert client.wait_until_current(300)
            cpu_us(client_router(client, key, experts, 100), requests[:100], None)  # It connects.
            ours = cpu_us(client_router(client, key, experts, len(requests)), requests, rate)
        theirs = [cpu_us(squarecb(experts, parse_once), requests, rate) for parse_once in (False, True)]
        waiting = cpu_us(idler(), requests, rate) if rate else 0
        turns.append([each - waiting for each in (ours, *theirs)])
    ours, *theirs = map(median, zip(*turns[1:], strict=True))
    return ours, min(theirs)


def main(rate: float | None) -> None:
    with open_track(QUICK_START) as track, track.input_topic() as topic:
        name = topic.removesuffix("-losses")
        with subprocess.Popen(Regretd().command(track.address, name, topic), stderr=subprocess.DEVNULL) as worker:
            try:
                print("| Experts | Context | regretd, µs | Vowpal Wabbit, µs | Ratio |\n|---|---|---|---|---|")
                for experts, has_context in itertools.product((3, 12), (False, True)):
                    ours, theirs = race(track.address, name, experts, has_context, rate)
                    fields = "2 fields" if has_context else "none"
                    print(f"| {experts} | {fields} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |", flush=True)
            finally:
                worker.terminate()


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else None)
