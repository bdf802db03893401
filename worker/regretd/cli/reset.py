"""`regretd reset`: resolving a worker's refusal."""

import sys
from contextlib import closing

import click

from regretd.cli.options import settings_options
from regretd.cli.progress import reading_state
from regretd.errors import RegretdError
from regretd.monitoring.logs import printable
from regretd.streaming.settings import Connection, Topics
from regretd.streaming.stream import Stream


@click.command()
@click.option("--start-over", is_flag=True, help="Discard every learner, and read the input again from its start.")
@click.option("--yes", "--confirm", "-y", "confirmed", is_flag=True, help="Do it, without asking.")
@settings_options(connection=Connection, topics=Topics)
def reset(start_over: bool, confirmed: bool, connection: Connection, topics: Topics) -> None:
    """Resolve what a worker refuses to run with, such as lost input or a topic that was created again.

    It shows what it would do, and changes nothing unless confirmed. Stop the workers first.
    """
    from regretd.streaming.kafka.admin import Admin
    from regretd.streaming.kafka.reset import Reset

    with closing(Admin(connection, topics)) as admin:
        resetting = Reset(admin, connection)
        if start_over:
            with reading_state() as progress:
                others = resetting.plan_start_over(progress)
            state, rerouted = topics.of(Stream.STATE), topics.of(Stream.REROUTED)
            click.echo(f"Would delete {state}, {rerouted} and the group {topics.name}, and so every learner.")
            for group in sorted(others):
                click.echo(printable(f"That state belongs to another group, {group}."))
            click.echo(f"Workers would then decide again on all that is in {topics.of(Stream.INPUT)}.")
        else:
            with reading_state() as progress:
                findings = resetting.plan(progress)
            if not findings:
                click.echo("Nothing needs resetting.")
                return
            for cause, mend in findings:
                click.echo(printable(f"{cause}. " + (f"Would {mend}." if mend else "Reset cannot mend this.")))
            if not all(mend for _, mend in findings):
                raise RegretdError("Nothing was changed. `regretd reset --start-over` would discard every learner")

        if not (confirmed or (sys.stdin.isatty() and click.confirm("Go ahead?"))):
            click.echo("Nothing was changed. Add --yes to go ahead.")
            return
        (resetting.start_over if start_over else resetting.mend)()
        click.echo("Done.")
