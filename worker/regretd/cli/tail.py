"""`regretd tail`: committed decisions or rejections, as JSON Lines."""

import contextlib
import itertools
import sys
import time

import click

from regretd.cli.options import settings_options
from regretd.signals import on_stop
from regretd.streaming.settings import Connection, Topics
from regretd.streaming.stream import Stream

_RETRY_S = 0.5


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

        from regretd.streaming.kafka.admin import MissingTopic
        from regretd.streaming.kafka.following import END_OF_TIME, Follower

        wanted = {key.encode(errors="replace") for key in keys}
        stream = Stream.REJECTED if rejected else Stream.OUTPUT
        follower = Follower(connection, topics, stream, END_OF_TIME if new else None)
        for attempt in itertools.count():
            try:
                follower.connect()
                break
            except MissingTopic as missing:
                if not follow:
                    raise
                if not attempt:
                    click.echo(f"{missing}. Waiting for it...", err=True)
                time.sleep(_RETRY_S)

        with contextlib.closing(follower):
            while follow or follower.is_behind():
                for fetched in follower.poll():
                    records = fetched.records
                    if wanted:
                        records = records.take(np.flatnonzero([key in wanted for key in records.keys.tolist()]))
                    sys.stdout.buffer.write(records.values.lines())
                    sys.stdout.buffer.flush()
