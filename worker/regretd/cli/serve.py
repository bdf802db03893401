"""`regretd serve`: the Client behind HTTP."""

import contextlib

import click

from regretd.cli.extras import needs_extra
from regretd.cli.options import settings_options
from regretd.http.settings import Serving
from regretd.monitoring import logs
from regretd.signals import on_stop
from regretd.streaming.settings import Connection, Topics


@click.command()
@settings_options(serving=Serving, connection=Connection, topics=Topics)
def serve(serving: Serving, connection: Connection, topics: Topics) -> None:
    """Choose and report over HTTP, for services in any language.

    POST /choose draws an expert, and POST /report says how it went. GET /openapi.json describes both.
    The learning is done by `regretd run`.
    """
    on_stop()
    logs.start(serving.log_format)
    with contextlib.suppress(KeyboardInterrupt):
        with needs_extra("http"):
            from regretd.http import server
        server.serve(serving, connection, topics)
