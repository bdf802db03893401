"""`regretd`: the group of commands, and how failures end."""

import importlib
import logging
import os
import sys

import click

from regretd.errors import BadSettings, RegretdError
from regretd.monitoring.logs import printable

COMMANDS = ("run", "serve", "demo", "broker", "send", "tail", "replay", "inspect", "export", "reset")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(importlib.import_module(f"regretd.cli.{cmd_name}"), cmd_name) if cmd_name in COMMANDS else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="regretd", message="regretd %(version)s")
def regretd() -> None:
    """Online learning on Kafka: losses in, decisions out exactly once, regret in Prometheus.

    Start with `regretd demo`, or try a table of your own with `regretd replay`.
    """


def main() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Spare threads would only spin.
    logging.getLogger("kafka").propagate = False  # What matters of its complaints comes back as our errors.
    try:
        regretd(prog_name="regretd")
    except (RegretdError, OSError) as error:  # A full disk, say. Click ends quietly on a closed pipe.
        if (logger := logging.getLogger("regretd")).handlers:
            logger.error("%s", error)
        else:
            click.echo(f"Error: {printable(str(error))}", err=True)
        sys.exit(2 if isinstance(error, BadSettings) else 1)
