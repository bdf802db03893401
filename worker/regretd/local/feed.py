"""The sample data as events for four learners. `python -m regretd.local.feed` sends them for ever."""

import csv
import itertools
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from regretd.api.client import Client
from regretd.signals import on_stop

SAMPLES = Path(__file__).parent / "samples"
DAYS = 1001
LEARNERS = {
    "best-pollster": "sees every pollster's error",
    "ask-one-pollster": "sees only its own pick's error",
    "blend-pollsters": "blends their figures",
    "digit-directions": "finds the main direction of digits",
}


def feed(client: Client) -> Iterator[None]:
    """Send one round to each learner at each step, going round the data again when it ends."""
    for day, image in zip(itertools.cycle(_rows("pollsters.csv")), itertools.cycle(_rows("digits.csv"))):
        polls = {name: figure for name, figure in day.items() if name not in ("ordinal_date", "y")}
        errors = {name: abs(figure - day["y"]) for name, figure in polls.items()}
        client.send("best-pollster", {"losses": errors})
        choice = client.choose("ask-one-pollster", list(polls))
        choice.report(errors[choice.expert])
        client.send("blend-pollsters", {"forecasts": polls, "outcome": day["y"]})
        pixels = [value for name, value in image.items() if name != "digit"]
        client.send("digit-directions", {"vector": pixels, "settings": {"center": True, "top": 5}})
        yield


def _rows(name: str) -> list[dict[str, float]]:
    with (SAMPLES / name).open(newline="") as file:
        return [{column: float(cell) for column, cell in row.items()} for row in csv.DictReader(file)]


if __name__ == "__main__":
    on_stop()
    where = {name: value for name in ("brokers", "name") if (value := os.environ.get(f"REGRETD_{name.upper()}"))}
    with suppress(KeyboardInterrupt), Client(LEARNERS, **where) as sending:  # type: ignore[arg-type]
        for _ in feed(sending):
            time.sleep(0.1)
