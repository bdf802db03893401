"""`regretd demo`: the whole pipeline on sample data."""

import contextlib

import click

from regretd.cli.extras import needs_extra
from regretd.signals import on_stop


@click.command()
@click.option("--keep-running", is_flag=True, help="Go on until Ctrl-C, so that you can try other commands on it.")
def demo(keep_running: bool) -> None:
    """Watch four learners work on real data through a local Kafka, and a router get through an outage.

    It takes free ports, ends by itself, and leaves nothing running. The first run downloads Kafka.
    """
    from rich.console import Console

    with needs_extra("local"):
        from regretd.local import demo_view, feed
        from regretd.local.demo import Decisions, running_demo
        from regretd.local.outage_view import Timeline

    on_stop()
    latest: Decisions = {}
    timeline = Timeline()
    with contextlib.suppress(KeyboardInterrupt), running_demo(click.echo) as running:
        click.echo(f"Kafka is at {running.brokers}, and the metrics at {running.metrics_url}")
        if keep_running:
            click.echo(f"Try `regretd inspect --brokers {running.brokers}`. Ctrl-C stops the demo.")
        click.echo()
        demo_view.watch(Console(), running.rounds(None if keep_running else feed.DAYS), latest, timeline)
    click.echo("\n".join(["", *demo_view.summary(latest), *timeline.story()]))
