"""Rounds in the order that they were made, and a long table's rows gathered into rounds."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from regretd.contract.rejections import shown
from regretd.files.options import FileOptions
from regretd.files.rounds import Rounds, Texts, joined, texts
from regretd.files.source import BadFile, fault_at
from regretd.files.table.database import database
from regretd.jit import Integers

BYTES_AT_ONCE = 1 << 22
ROW_BYTES = 200  # Besides its cells and names
ROUND = ("made", "known", "ranks", "ids", "keys", "contexts")  # What the rows of one round share, in order of rank
MOSTLY = 0.9
ALONE = (
    "nearly every round has only one model, so there is nothing to compare. Rows are one round only if their keys, ids "
    "and times are the same. If each row is a choice, it is a log: give --choice-column and --probability-column."
)


def in_time_order(parts: Iterator[Rounds], options: FileOptions) -> Iterator[Rounds]:
    if not options.model_column:
        return _sorted(parts, "made, rowid")
    # By its length first, "q9" comes before "q10".
    return _gathered(_sorted(parts, ", ".join((*ROUND, "experts")).replace("ids", "octet_length(ids), ids")))


def _sorted(parts: Iterator[Rounds], order: str) -> Iterator[Rounds]:
    with database() as connection:
        blank, widest = None, 0
        for part in parts:
            connection.register("part", part._asdict())
            connection.sql("INSERT INTO rounds FROM part" if blank else "CREATE TABLE rounds AS FROM part")
            blank, widest = part.take(slice(0)), max(widest, len(part.cells[0]) + len(part.experts[0]))
        result = connection.execute(f"FROM rounds ORDER BY {order}")
        while rows := result.fetchmany(BYTES_AT_ONCE // (ROW_BYTES + widest) + 1):
            columns: Any = zip(zip(*rows, strict=True), blank or (), strict=True)
            yield Rounds(*(np.array(column, like.dtype) for column, like in columns))


def _gathered(parts: Iterator[Rounds]) -> Iterator[Rounds]:
    held: list[Rounds] = []  # The last round's rows, of which more may follow
    for part in parts:
        rows = joined([*held, part])
        is_same = np.logical_and.reduce([(column := getattr(rows, name))[1:] == column[:-1] for name in ROUND])
        starts = np.flatnonzero(np.append(True, ~is_same))
        if not held and len(starts) > MOSTLY * rows.size and 1 < len({*rows.experts}) < rows.size:
            raise fault_at(ALONE, rows.place(0)[0])
        held = [rows.take(slice(starts[-1], None))]
        if len(starts) > 1:
            yield _rounds(rows.take(slice(starts[-1])), starts[:-1])
    for rows in held:
        yield _rounds(rows, np.zeros(1, np.int64))


def _rounds(rows: Rounds, starts: Integers) -> Rounds:
    """Each round names only the experts that have a row in it."""
    repeats = np.append(False, rows.experts[1:] == rows.experts[:-1])
    repeats[starts] = False
    for row in np.flatnonzero(repeats)[:1]:
        problem = (
            f"give {shown(rows.experts[row][:-1].decode())} two values in one round. Name each column that tells such "
            "rows apart: with --key-column if they are separate series, with --id-column if they follow each other, "
            "or with --where to read only some."
        )
        raise _clash(rows, row - 1, row, problem)
    outcomes = np.fmin.reduceat(rows.outcomes, starts)
    for at in np.flatnonzero(outcomes < np.fmax.reduceat(rows.outcomes, starts))[:1]:
        given = rows.outcomes[starts[at] : np.append(starts, rows.size)[at + 1]]
        problem = "give one round two outcomes. Mend one; or if they are separate series, give --key-column."
        raise _clash(rows, starts[at] + np.nanargmin(given), starts[at] + np.nanargmax(given), problem)

    def gather(items: Texts) -> Texts:
        listed = items.tolist()
        return texts(b"".join(listed[start:end]) for start, end in pairwise([*starts.tolist(), rows.size]))

    return rows.take(starts)._replace(experts=gather(rows.experts), cells=gather(rows.cells), outcomes=outcomes)


def _clash(rows: Rounds, one: int, other: int, problem: str) -> BadFile:
    (file, line), second = sorted((rows.place(one), rows.place(other)))
    return fault_at(f"this row and line {line}{f' of {file}' * (file != second[0])} {problem}", *second)
