"""Seeded faults against real workers on an in-memory Kafka: `python -m benchmarks.simulation`."""

import logging
from collections import Counter

import click

from tests.support.simulation import Simulation


@click.command()
@click.option("--seeds", default=10_000, help="How many seeds to run.")
@click.option("--first", default=0, help="The first seed.")
def main(seeds: int, first: int) -> None:
    logging.disable(logging.WARNING)
    events, faults = 0, Counter[tuple[str, str]]()
    for seed in range(first, first + seeds):
        simulation = Simulation(seed)
        try:
            events += simulation.run().total()
        except Exception as error:
            error.add_note(f"Replay it with: python -m benchmarks.simulation --seeds 1 --first {seed}")
            raise
        faults += simulation.faults
        if (done := seed - first + 1) % 1000 == 0 or done == seeds:
            print(f"{done:,} seeds passed, with {events:,} events and {faults.total():,} faults", flush=True)


if __name__ == "__main__":
    main()
