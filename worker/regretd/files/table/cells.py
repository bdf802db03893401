"""A block of rows by column, read as numbers, times or names. A cell that is none of these is refused by its place."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from regretd.engine.backtest import Mask
from regretd.files.options import DateOrder, DecimalMark, FileOptions
from regretd.files.rounds import Texts, texts
from regretd.files.source import BadFile, Source
from regretd.files.table import numerals, times
from regretd.files.table.columns import Columns, shown, tidy
from regretd.files.table.rows import Block, Sheet
from regretd.jit import Floats


class Cells:
    """Of one block after another. The decimal mark stays open until a cell settles it."""

    def __init__(self, source: Source, sheet: Sheet, columns: Columns, options: FileOptions) -> None:
        self._source, self._sheet, self._columns = source, sheet, columns
        self._mark: DecimalMark | None = options.decimal

    @contextmanager
    def of(self, block: Block) -> Iterator[None]:
        """Rows may differ from the header in trailing separators only."""
        names, sheet, width = self._columns.names, self._sheet, len(self._columns.names)
        if set(map(len, block.rows)) != {width}:
            least = max(at for at, name in enumerate(names) if name) + 1
            for line, row in zip(block.lines, block.rows, strict=True):
                if len(row) < least or any(map(str.strip, row[width:])):
                    raise self._source.error(
                        f"the header (line {sheet.header.line}) has {width} cells and this row has {len(row)}, "
                        f"split at {sheet.separator!r}. Mend the row, or give --separator or --header-line.",
                        line,
                    )
                row[:] = row[:width] + [""] * (width - len(row))
        self._block, self._cells = block, list(zip(*block.rows, strict=True))
        try:
            yield
        finally:  # Cells that are freed by row, and not by column, leave memory in order. It saves a third of the time.
            del self._cells, self._block

    def __getitem__(self, at: int) -> Sequence[str]:
        return self._cells[at]

    def fault(self, row: int, at: int, problem: str) -> BadFile:
        cell, line = self._cells[at][row], self._block.lines[row]
        return self._source.error(f"{shown(cell)} {problem}", line, self._columns.label(at))

    def refuse(self, wrong: Mask | list[bool], at: int, problem: str) -> None:
        for row in np.flatnonzero(wrong)[:1]:
            raise self.fault(row, at, problem)

    def names(self, at: int, encoded: Callable[[str], bytes]) -> Texts:
        """Each distinct cell is tidied and encoded once."""
        made = {cell: encoded(tidy(cell)) for cell in set(self[at])}
        return texts(map(made.__getitem__, self[at]))

    def settle_mark(self, numeric: list[int]) -> None:
        """Whole numbers leave it open; 1.234 and 1,234 alone do not tell."""
        if self._mark:
            return
        marked = [at for at in numeric if numerals.has_mark("".join(self[at]))]
        self._mark = numerals.evident_mark(row[at] for row in self._block.rows for at in marked)
        if self._mark or not marked:
            return
        if self._sheet.separator == "," and not any("," in "".join(self[at]) for at in marked):
            self._mark = "point"
            return
        for at in marked:
            advice = "may have a decimal mark or a thousands mark. Give --decimal point or --decimal comma."
            self.refuse([numerals.has_mark(cell) and numerals.is_number(cell) for cell in self[at]], at, advice)

    def numbers(self, at: int) -> Floats:
        mark = self._mark or "point"
        try:
            return numerals.read_column(self[at], numerals.NOTATIONS[mark])
        except numerals.NotANumber as error:
            if numerals.is_number(self[at][error.row]):
                advice = f"is not written with a decimal {mark}. Write all numbers one way, and see --decimal."
            else:
                leaving = f", or give --ignore-column {self._columns.flag_value(at)}" * (at in self._columns.experts)
                advice = f"is not a finite number. Correct it, empty the cell if there is no value{leaving}."
            raise self.fault(error.row, at, advice) from None

    def times(self, at: int, order: DateOrder | None) -> Floats:
        """Dates in this order, or for None plain numbers. NaN where a cell is neither."""
        if order:
            return times.read_dates(self[at], order)
        notation = numerals.NOTATIONS[self._mark or "point"]
        try:
            return numerals.read_column(self[at], notation)
        except numerals.NotANumber:
            return np.array([*map(notation.read, self[at])], float)
