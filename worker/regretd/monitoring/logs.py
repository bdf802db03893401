"""Logs: one line each on standard error, as text or JSON."""

import json
import logging
from datetime import UTC, datetime


class _Lines(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        if self._as_json:
            return json.dumps({"time": time, "level": record.levelname.lower(), "message": super().format(record)})
        return f"{time} {record.levelname} {printable(super().format(record))}"


def printable(text: str) -> str:
    """With control characters escaped, so that users' text cannot forge a line or drive a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def start(log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines(log_format == "json"))
    logger = logging.getLogger("regretd")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
