"""Running the service until it is asked to stop."""

import logging
import socket

import uvicorn

from regretd.api.client import Client
from regretd.errors import RegretdError
from regretd.http.app import application
from regretd.http.guards import Gate
from regretd.http.settings import Serving
from regretd.signals import on_stop
from regretd.streaming.settings import Connection, Topics

logger = logging.getLogger(__name__)

_FINISH_REQUESTS_S = 5
_KEEP_ALIVE_S = 120  # Beyond that of most callers' pools, so that it is they who hang up.


def serve(settings: Serving, connection: Connection, topics: Topics) -> None:
    gate = Gate(settings)
    with _listen(settings) as listener, Client(**dict(connection), **dict(topics)) as client:
        config = uvicorn.Config(
            application(client, gate),
            log_config=None,
            log_level="error",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            timeout_keep_alive=_KEEP_ALIVE_S,
            timeout_graceful_shutdown=_FINISH_REQUESTS_S,
        )
        logging.getLogger("uvicorn").handlers = logging.getLogger("regretd").handlers
        server = uvicorn.Server(config)
        on_stop(server.handle_exit)  # So that a second signal does not cut the last reports off.
        host, port = listener.getsockname()[:2]
        logger.info("Serving on http://%s:%d", f"[{host}]" if ":" in host else host, port)
        server.run([listener])
    logger.info("Stopped. Reports unsent: %d; rejected: %d", client.unsent, client.rejected)


def _listen(settings: Serving) -> socket.socket:
    host, port = settings.host, settings.port
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise RegretdError(
            f"Cannot serve on {host}:{port}: {error.strerror}. Choose another --port or --host"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or an answer's body waits 40 ms behind its head.
    return listener
