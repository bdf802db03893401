"""DuckDB, kept to this machine and to a fixed amount of memory. What does not fit goes to a temporary folder."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb

from regretd.errors import RegretdError

MEMORY = "300MB"
THREADS = 2  # Each needs a share of the memory.


@contextmanager
def database() -> Iterator[duckdb.DuckDBPyConnection]:
    with tempfile.TemporaryDirectory(prefix="regretd-") as folder:
        settings: dict[str, Any] = {"memory_limit": MEMORY, "threads": THREADS, "temp_directory": folder}
        with duckdb.connect(config=settings | {"autoinstall_known_extensions": False}) as connection:
            connection.execute("SET enable_progress_bar = false").fetchall()
            try:
                yield connection
            except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
                cause = str(error).partition("\n")[0]
                raise RegretdError(f"The table cannot be sorted in {folder}; see TMPDIR. {cause}") from error
