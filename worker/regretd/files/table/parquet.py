"""A Parquet file as rows of text, so that it is judged as any other table is."""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb

from regretd.files.source import Source
from regretd.files.table.database import database
from regretd.files.table.rows import Block, Row, Sheet

CELLS_AT_ONCE = 1 << 16
QUERY = "SELECT coalesce(COLUMNS(*)::VARCHAR, '') AS '\\0' FROM read_parquet(?, hive_partitioning = false)"


def open_parquet(source: Source) -> Sheet:
    """A row's line is its number."""
    if not source.is_regular:
        raise source.error("Parquet cannot be read from a pipe. Name the file.")
    parts = _names_then_blocks(source)
    return Sheet(",", Row(0, next(parts)), parts)


def _names_then_blocks(source: Source) -> Iterator[Any]:
    with database() as connection:
        try:
            result = connection.execute(QUERY, [glob.escape(str(Path(source.path).absolute()))])
            yield (names := [name for name, *_ in result.description])
            line = 1
            while rows := result.fetchmany(CELLS_AT_ONCE // len(names) + 1):
                yield Block([*range(line, line := line + len(rows))], [*map(list, rows)])
        except duckdb.Error as error:
            raise source.error(f"cannot be read as Parquet: {str(error).splitlines()[0]!r}") from error
