"""`regretd inspect`: learners as committed."""

import click

from regretd.cli.options import settings_options
from regretd.cli.progress import reading_state
from regretd.contract.rejections import shown
from regretd.errors import RegretdError
from regretd.streaming.settings import Connection, Topics

ORDERS = ("regret", "regret/bound", "regret/loss", "loss", "rounds", "key")
_TABLE_ROWS = 50


@click.command()
@click.argument("key", required=False)
@click.option(
    "--sort", type=click.Choice(ORDERS), default="regret", show_default=True, help="Figures sort largest first."
)
@click.option("--limit", type=click.IntRange(1), help=f"How many to list.  [default: {_TABLE_ROWS}; all with --json]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one for each learner.")
@settings_options(connection=Connection, topics=Topics)
def inspect(
    key: str | None, sort: str, limit: int | None, as_json: bool, connection: Connection, topics: Topics
) -> None:
    """Show a table of the learners, or one learner with its settings, weights and, for a router, experts.

    It reads committed state, and needs no running worker.
    """
    from regretd.cli import learner_views as views
    from regretd.streaming.kafka.snapshot import sound_replicas

    wanted = [] if key is None else [key.encode(errors="replace")]
    limit = limit or (None if as_json else _TABLE_ROWS)
    with reading_state() as progress:
        tables = (replica.table for replica in sound_replicas(connection, topics, progress, wanted))
        if wanted:
            rows = [views.detail(table, wanted[0]) for table in tables if table.get(wanted[0])]
        else:
            listing = views.Listing(tables, sort, limit)

    if wanted and not rows:
        raise RegretdError(f"There is no learner {shown(key)}")
    if as_json:
        views.print_json(rows if wanted else listing.rows())
    elif wanted:
        views.print_learner(rows[0])
    else:
        views.print_table(listing)
