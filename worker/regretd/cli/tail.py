"""`regretd tail`: committed decisions or rejections, as JSON Lines."""

import contextlib
import sys

import click

from regretd.cli.options import settings_options
from regretd.signals import on_stop
from regretd.streaming.settings import Connection, Topics
from regretd.streaming.stream import Stream


@click.command()
@click.option("--rejected", is_flag=True, help="Print rejections instead.")
@click.option("--key", "keys", multiple=True, help="Only this learner's. Repeatable.")
@click.option("--new", is_flag=True, help="Skip what is already there.")
@click.option("--follow/--no-follow", default=True, help="Wait for more, or end with what is there now.")
@settings_options(connection=Connection, topics=Topics)
def tail(
    rejected: bool, keys: tuple[str, ...], new: bool, follow: bool, connection: Connection, topics: Topics
) -> None:
    """Print committed decisions as JSON Lines, from the oldest on, until stopped."""
    on_stop()
    with contextlib.suppress(KeyboardInterrupt):
        import numpy as np

        from regretd.streaming.kafka.following import Follower
        from regretd.streaming.log import Records

        wanted = {key.encode(errors="replace") for key in keys}

        def show(records: Records) -> None:
            if wanted:
                records = records.take(np.flatnonzero([key in wanted for key in records.keys.tolist()]))
            sys.stdout.buffer.write(records.values.lines())
            sys.stdout.buffer.flush()

        with Follower(
            connection, topics, Stream.REJECTED if rejected else Stream.OUTPUT, 0 if new else None
        ) as follower:
            while follow:
                for records in follower.poll():
                    show(records)
            for records in follower.backlog():
                show(records)
