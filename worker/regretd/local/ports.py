"""TCP ports on the loopback interface."""

import os
import socket

from regretd.errors import RegretdError

LOOPBACK = "127.0.0.1"


def free_port() -> int:
    """A port that nothing listens on at this moment."""
    with socket.create_server((LOOPBACK, 0)) as server:
        return int(server.getsockname()[1])


def require_free(port: int) -> None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise RegretdError(f"Cannot listen on {LOOPBACK}:{port}: {cause}. Choose another port.") from error
