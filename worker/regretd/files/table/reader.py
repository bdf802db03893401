"""A table, streamed as Rounds."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from regretd.files.options import FileOptions
from regretd.files.rounds import Floats, Rounds
from regretd.files.source import BadFile, Source
from regretd.files.table import numerals
from regretd.files.table.columns import assign_columns, refuse_impostors, shown, tidy
from regretd.files.table.rows import Block, Sheet, open_sheet

SUMMARY_LABEL = re.compile(r"(grand )?(totals?|sum|average|mean):?", re.IGNORECASE)

Cells = list[tuple[str, ...]]  # by column


def read_table(source: Source, chunks: Iterator[bytes], options: FileOptions) -> Iterator[Rounds]:
    sheet = open_sheet(source, chunks, options)
    table = Table(source, sheet, options)
    for block in sheet.blocks:
        yield table.rounds(block)
    if not table.has_rows:
        raise source.error("there are no rows under the header.", sheet.header.line)


class Table:
    def __init__(self, source: Source, sheet: Sheet, options: FileOptions) -> None:
        self.has_rows = False
        self._source = source
        self._options = options
        self._sheet = sheet
        self._columns = assign_columns(source, sheet.header, options)
        self._mark = options.decimal  # None until a cell settles it

    def rounds(self, block: Block) -> Rounds:
        columns, meaning = self._columns, self._options.meaning
        cells = self._by_column(block)
        if not self.has_rows:
            refuse_impostors(self._source, self._sheet.header.line, columns, cells, self._options)
            self.has_rows = True
        self._refuse_strays(block, cells)
        self._settle_mark(block, cells)
        numbers = np.array([self._numbers(block, cells, at) for at in columns.experts]).T
        if meaning == "vector" and np.isnan(numbers).any():
            row, expert = np.argwhere(np.isnan(numbers))[0]
            raise self._bad_cell(block, row, columns.experts[expert], "is not a number, and a vector can have no gaps.")
        return Rounds(
            file=self._source.name,
            lines=block.lines,
            keys=self._keys(block, cells),
            ids=None if columns.id is None else [cell.strip() for cell in cells[columns.id]],
            action="forecasts" if columns.outcome is not None else "vector" if meaning == "vector" else "losses",
            experts=[columns.names[at] for at in columns.experts],
            cells=1 - numbers if meaning == "rewards" else numbers,
            outcomes=None if columns.outcome is None else self._numbers(block, cells, columns.outcome),
            context={columns.names[at] or str(at + 1): _values(cells[at]) for at in columns.context},
        )

    def _by_column(self, block: Block) -> Cells:
        """Rows may differ from the header in trailing separators only."""
        names = self._columns.names
        width = len(names)
        if set(map(len, block.rows)) != {width}:
            least = max(at for at, name in enumerate(names) if name) + 1
            for line, row in zip(block.lines, block.rows, strict=True):
                if len(row) < least or any(map(str.strip, row[width:])):
                    raise self._source.error(
                        f"the header (line {self._sheet.header.line}) has {width} cells and this row has {len(row)}, "
                        f"split at {self._sheet.separator!r}. Mend the row, or give --separator or --header-line.",
                        line,
                    )
                row[:] = row[:width] + [""] * (width - len(row))
        return list(zip(*block.rows, strict=True))

    def _refuse_strays(self, block: Block, cells: Cells) -> None:
        """Refuse values under no name, and a spreadsheet's closing row of totals."""
        for at in self._columns.unnamed:
            for row, cell in enumerate(cells[at]):
                if not numerals.is_absent(cell):
                    raise self._bad_cell(
                        block, row, at, f"has no name above it. Give one, or --ignore-column {at + 1}."
                    )
        *earlier, last = cells[0]
        if SUMMARY_LABEL.fullmatch(last.strip()) and earlier and last not in earlier and self._columns.key != 0:
            raise self._bad_cell(block, -1, 0, "marks a summary of the rows above, not a round. Remove the row.")

    def _settle_mark(self, block: Block, cells: Cells) -> None:
        """Find the decimal mark. Whole numbers leave it open; 1.234 and 1,234 alone do not tell."""
        if self._mark:
            return
        numeric = [at for at in (*self._columns.experts, self._columns.outcome) if at is not None]
        marked = [at for at in numeric if numerals.has_mark("".join(cells[at]))]
        self._mark = numerals.evident_mark(row[at] for row in block.rows for at in marked)
        if self._mark or not marked:
            return
        if self._sheet.separator == "," and not any("," in "".join(cells[at]) for at in marked):
            self._mark = "point"
            return
        for at in marked:
            for row, cell in enumerate(cells[at]):
                if numerals.has_mark(cell) and numerals.is_number(cell):
                    advice = "may have a decimal mark or a thousands mark. Give --decimal point or --decimal comma."
                    raise self._bad_cell(block, row, at, advice)

    def _numbers(self, block: Block, cells: Cells, at: int) -> Floats:
        mark = self._mark or "point"
        try:
            return numerals.read_column(cells[at], numerals.NOTATIONS[mark])
        except numerals.NotANumber as error:
            if numerals.is_number(cells[at][error.row]):
                advice = f"is not written with a decimal {mark}. Write all numbers one way, and see --decimal."
            else:
                advice = (
                    "is not a finite number. Correct it, empty the cell if there is no value, "
                    f"or give --ignore-column {self._columns.flag_value(at)}."
                )
            raise self._bad_cell(block, error.row, at, advice) from None

    def _keys(self, block: Block, cells: Cells) -> list[bytes]:
        at, default = self._columns.key, self._options.key
        if at is None:
            return [(default or self._source.stem).encode(errors="replace")] * len(block.rows)
        column: Sequence[str] = cells[at]
        keys = {cell: (tidy(cell) or default or "").encode() for cell in dict.fromkeys(column)}
        for cell, key in keys.items():
            if not key:
                raise self._bad_cell(
                    block, column.index(cell), at, "is no key. Fill it in, or give --key for such rows."
                )
        return [keys[cell] for cell in column]

    def _bad_cell(self, block: Block, row: int, at: int, problem: str) -> BadFile:
        return self._source.error(f"{shown(block.rows[row][at])} {problem}", block.lines[row], self._columns.label(at))


def _values(column: Sequence[str]) -> list[str | None]:
    values = {cell: tidy(cell) or None for cell in set(column)}
    return [values[cell] for cell in column]
