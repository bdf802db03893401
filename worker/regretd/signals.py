"""How commands are asked to stop."""

import signal
from collections.abc import Callable
from typing import Any


def on_stop(handler: Callable[..., Any] = signal.default_int_handler) -> None:
    """Handle SIGTERM and Ctrl-C alike, by default as KeyboardInterrupt. A background job starts with SIGINT ignored."""
    for request in (signal.SIGINT, signal.SIGTERM):
        signal.signal(request, handler)
