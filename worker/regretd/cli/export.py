"""`regretd export`: learners as `restore` events."""

import sys

import click

from regretd.cli.options import settings_options
from regretd.cli.progress import reading_state
from regretd.contract.rejections import shown
from regretd.errors import RegretdError
from regretd.streaming.settings import Connection, Topics


@click.command()
@click.argument("keys", metavar="[KEY]...", nargs=-1)
@settings_options(connection=Connection, topics=Topics)
def export(keys: tuple[str, ...], connection: Connection, topics: Topics) -> None:
    """Print learners as events that `send` or `replay` turn back into them: all, or just these.

    It reads committed state, and needs no running worker.
    """
    from regretd.engine import backup
    from regretd.streaming.kafka.snapshot import sound_replicas

    missing = {key.encode(errors="replace") for key in keys}
    with reading_state() as progress:
        for replica in sound_replicas(connection, topics, progress, list(missing)):
            here = sorted(filter(replica.table.get, missing))
            sys.stdout.buffer.writelines(line + b"\n" for line in backup.export(replica.table, here if keys else None))
            missing.difference_update(here)
    sys.stdout.buffer.flush()
    if missing:
        raise RegretdError(f"There is no learner {', '.join(shown(key.decode()) for key in sorted(missing))}")
