"""regretd side by side with Kafka Streams and Quix Streams: `python -m benchmarks.race [ROW...]`."""

import sys
from itertools import groupby

import click

from benchmarks.entrants import Regretd
from benchmarks.rows import ROWS, Row
from benchmarks.track import Track, open_track
from benchmarks.verdict import Results, check_agreement, print_verdict
from regretd.errors import RegretdError
from regretd.local.java import find_java


@click.command(epilog=f"Rows: {', '.join(ROWS)}.")
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)), metavar="[ROW]...")
@click.option("--repeat", type=click.IntRange(1), default=1, help="Runs of each entrant, for the spread.")
@click.option(
    "--scale",
    type=click.FloatRange(0, min_open=True),
    default=1.0,
    help="Multiplies the number of events. Below 1 the JVM is not warm, so the ratios flatter regretd.",
)
@click.option("--only", type=click.Choice(["regretd"]), help="Leave out the peers, for profiling.")
def race(rows: tuple[str, ...], repeat: int, scale: float, only: str | None) -> None:
    """Run these rows, or all, on a broker of their own. A ratio above 1 is in regretd's favour.

    Kafka Streams needs Maven and a JDK; point JAVA_HOME at the newest you have, on which it runs fastest.
    """
    try:
        print(f"Java: {find_java().resolve()}\n")
        for broker_flags, names in groupby(rows or ROWS, lambda name: ROWS[name].broker_flags):
            with open_track(broker_flags) as track:
                for name in names:
                    print(f"Running {name}", file=sys.stderr)
                    print_verdict(name, ROWS[name], run(track, ROWS[name], repeat, scale, with_peers=not only))
    except RegretdError as error:
        raise click.ClickException(str(error)) from error


def run(track: Track, row: Row, repeat: int, scale: float, with_peers: bool) -> Results:
    entrants = [entrant for entrant in (row.subject, *row.rivals) if with_peers or isinstance(entrant, Regretd)]
    results: Results = {entrant: [] for entrant in entrants}
    with row.trial.prepared(track, scale) as measure:
        for turn in range(repeat):
            # Whoever goes first meets the colder broker, so they take turns.
            for entrant in reversed(entrants) if turn % 2 else entrants:
                results[entrant].append(measure(entrant))
            for rival in entrants[1:]:
                check_agreement(results[row.subject][-1].last_decisions, results[rival][-1].last_decisions)
    return results


if __name__ == "__main__":
    race()
