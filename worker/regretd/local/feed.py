"""The sample data as events for four learners. `python -m regretd.local.feed` sends them for ever."""

import csv
import itertools
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from regretd.api.client import Client
from regretd.local import digit_models
from regretd.signals import on_stop

SAMPLES = Path(__file__).parent / "samples"
DAYS = 1001
REQUESTS_PER_DAY = 10
BLENDER, ROUTER = "blend-pollsters", "route-digits"
LEARNERS = {
    "best-pollster": "sees every pollster's error",
    BLENDER: "blends their figures",
    ROUTER: "picks a model to read each digit",
    "digit-directions": "finds the main direction of digits",
}


def feed(client: Client) -> Iterator[None]:
    """Send a day's rounds to each learner at each step, going round the data again when it ends."""
    table = np.loadtxt(SAMPLES / "digits.csv", delimiter=",", skiprows=1)
    digits, images = table[:, 0], table[:, 1:]
    requests = enumerate(itertools.cycle(digit_models.mistakes(images, digits)))
    for day, pixels in zip(itertools.cycle(_rows("pollsters.csv")), itertools.cycle(images.tolist())):
        polls = {name: figure for name, figure in day.items() if name not in ("ordinal_date", "y")}
        errors = {name: abs(figure - day["y"]) for name, figure in polls.items()}
        client.send("best-pollster", {"losses": errors})
        client.send(BLENDER, {"forecasts": polls, "outcome": day["y"]})
        for request, mistakes in itertools.islice(requests, REQUESTS_PER_DAY):
            _route(client, request, mistakes)
        client.send("digit-directions", {"vector": pixels, "settings": {"center": True, "top": 5}})
        yield


def _route(client: Client, request: int, mistakes: dict[str, bool]) -> None:
    choice = client.choose(ROUTER, list(mistakes))
    if digit_models.is_down(choice.expert, request):
        choice.fail()
    else:
        choice.report(float(mistakes[choice.expert]))


def _rows(name: str) -> list[dict[str, float]]:
    with (SAMPLES / name).open(newline="") as file:
        return [{column: float(cell) for column, cell in row.items()} for row in csv.DictReader(file)]


if __name__ == "__main__":
    on_stop()
    where = {name: value for name in ("brokers", "name") if (value := os.environ.get(f"REGRETD_{name.upper()}"))}
    with suppress(KeyboardInterrupt), Client(LEARNERS, **where) as sending:  # type: ignore[arg-type]
        for _ in feed(sending):
            time.sleep(0.1)
