"""CPU time per routing report, by the number of context values: `python -m benchmarks.contexts`."""

import time
from statistics import median

import numpy as np
import orjson

import regretd
from benchmarks.kinds import one_worker, through_replay, through_run

EXPERTS, EVENTS, REPEATS = [f"model-{i}" for i in range(10)], 400_000, 3


def reports(values: int) -> list[dict]:
    """Every value is as likely as the next, and so is every expert, which is the worst case."""
    rng = np.random.default_rng(0)
    tenants, choices, losses = rng.integers(values or 1, size=EVENTS), rng.choice(EXPERTS, EVENTS), rng.random(EVENTS)
    return [
        {"loss": loss, "served": {"choice": choice, "probability": 0.1, "offered": EXPERTS}}
        | ({"context": {"tenant": f"tenant-{tenant}"}} if values else {})
        for tenant, choice, loss in zip(tenants.tolist(), choices.tolist(), losses.round(4).tolist(), strict=True)
    ]


def through_api(events: list[dict]) -> float:
    learner, began = regretd.Learner(), time.process_time()
    for event in events:
        learner.loss(**event)
    return time.process_time() - began


if __name__ == "__main__":
    with one_worker() as (pipeline, path):
        print(f"CPU us an event\n{'values':>7} {'run':>8} {'replay':>8} {'API':>8}")
        for values in (0, 100, 100_000):
            events = reports(values)
            path.write_bytes(b"".join(orjson.dumps({"key": "router", **event}) + b"\n" for event in events))
            seconds = (
                median(
                    through_run(pipeline, [(f"router-{values}", event) for event in events]) for _ in range(REPEATS)
                ),
                median(through_replay(path) for _ in range(REPEATS)),
                median(through_api(events) for _ in range(REPEATS)),
            )
            print(f"{values:7}", *(f"{1e6 * each / EVENTS:8.2f}" for each in seconds), flush=True)
