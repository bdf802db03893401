"""`regretd send`: files' events onto the input topic."""

import click

from regretd.cli.file_options import file_options, opened, tell
from regretd.cli.options import settings_options
from regretd.contract.settings import Limits
from regretd.files.options import FileOptions
from regretd.files.source import BadFile
from regretd.streaming.settings import Connection, Topics


@click.command()
@file_options
@settings_options(connection=Connection, topics=Topics, limits=Limits)
def send(paths: tuple[str, ...], options: FileOptions, connection: Connection, topics: Topics, limits: Limits) -> None:
    """Put the events of JSON Lines files, or the rows of tables, on the input topic.

    A FILE may be gzipped, and - is standard input. Tables are checked to the end before anything is sent.
    Bad JSON events are sent as they are: the daemon rejects them, and `regretd tail --rejected` says why.
    """
    from regretd.files.reading import check_tables, keyed_records
    from regretd.streaming.kafka.sender import Sender

    with opened(paths, "Checking") as sources:
        check_tables([source for source in sources if source.is_regular], options)

    sent = 0
    fault: BadFile | None = None
    with Sender(connection, topics, create_for=limits) as sender, opened(paths, "Sending") as sources:
        try:
            for key, value in keyed_records(sources, options, tell):
                sender.send(key, value)
                sent += 1
        except BadFile as error:  # Let the sender finish, so that the count is true.
            fault = error
    summary = f"Sent {sent:,} event{'s' * (sent != 1)}"
    if fault:
        raise BadFile(f"{fault} {summary} before stopping.")
    click.echo(f"{summary}.", err=True)
