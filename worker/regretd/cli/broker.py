"""`regretd broker`: a local Kafka in the foreground."""

from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from regretd.cli.extras import needs_extra
from regretd.signals import on_stop


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=9092, show_default=True, help="Port on 127.0.0.1.")
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder that keeps the topics between runs.  [default: a temporary one, removed at exit]",
)
def broker(port: int, data_dir: Path | None) -> None:
    """Run a single-node Apache Kafka, for trials and tests.

    The first run downloads Kafka into your cache folder, and Java too unless version 17 or later is installed.
    """
    with needs_extra("local"):
        from regretd.local.broker import Broker

    on_stop()
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        data_dir = data_dir or Path(stack.enter_context(TemporaryDirectory(prefix="regretd-broker-")))
        kafka = stack.enter_context(Broker(data_dir, port))
        click.echo(f"Kafka {kafka.version} is ready on {kafka.address}. Press Ctrl-C to stop it.")
        kafka.watch()
