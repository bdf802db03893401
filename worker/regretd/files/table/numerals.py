"""Cells as numbers: 1234.5, 1,234.5, 1.234,5 and 1 234,5."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
import simdjson

from regretd.files.options import DecimalMark
from regretd.jit import Floats

ABSENT = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"})
TRUTHS = {"true": 1.0, "false": 0.0}
MINUS_SIGN = "\N{MINUS SIGN}"
PLAIN_CHARACTERS = b"0123456789eE+-, "
AS_JSON = bytes.maketrans(b",\n", b".,")


class Notation:
    """One way to write numbers. Digits may be grouped in threes by the other mark, a space or an apostrophe."""

    def __init__(self, mark: str, other: str) -> None:
        self.mark = mark
        self._grouping = re.compile(rf"[{other}'\s]")
        whole = rf"[1-9]\d{{0,2}}(?:{self._grouping.pattern}\d{{3}})+|\d+"
        self._number = re.compile(rf"[+-]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?")

    def read(self, cell: str) -> float | None:
        """The cell's value: NaN if it is absent, None if it is not a finite number."""
        text = cell.strip().replace(MINUS_SIGN, "-")
        if text.lower() in ABSENT:
            return math.nan
        if text.lower() in TRUTHS:
            return TRUTHS[text.lower()]
        if not self._number.fullmatch(text):
            return None
        value = float(self._grouping.sub("", text).replace(self.mark, "."))
        return value if math.isfinite(value) else None


NOTATIONS: dict[DecimalMark, Notation] = {"point": Notation(".", ","), "comma": Notation(",", ".")}


class NotANumber(ValueError):
    def __init__(self, row: int) -> None:
        self.row = row


def is_absent(cell: str) -> bool:
    return cell.strip().lower() in ABSENT


def is_number(cell: str) -> bool:
    """Whether the cell is a number in digits, in some notation."""
    return any(map(str.isdigit, cell)) and any(notation.read(cell) is not None for notation in NOTATIONS.values())


def value_of(cell: str) -> float | None:
    """In the first notation that fits. It is for judging a cell, where the table's own need not be known."""
    return next((value for notation in NOTATIONS.values() if (value := notation.read(cell)) is not None), None)


def has_mark(cell: str) -> bool:
    return "." in cell or "," in cell


def evident_mark(cells: Iterable[str]) -> DecimalMark | None:
    """The decimal mark of the first cell that can be read in one way only."""
    for cell in cells:
        marks = [mark for mark, notation in NOTATIONS.items() if notation.read(cell) is not None]
        if len(marks) == 1:
            return marks[0]
    return None


def read_column(cells: Sequence[str], notation: Notation) -> Floats:
    """Read the cells, or raise NotANumber."""
    plain = _read_plain(cells, notation.mark)
    if plain is not None:
        return plain
    read = {cell: notation.read(cell) for cell in set(cells)}
    values = [read[cell] for cell in cells]
    if None in values:
        raise NotANumber(values.index(None))
    return np.array(values, dtype=np.float64)


def _read_plain(cells: Sequence[str], mark: str) -> Floats | None:
    """The usual column is a JSON array but for its brackets, and is read twenty times faster as one."""
    text = "\n".join(cells).encode()
    if (b"," if mark == "." else b".") in text or text.translate(None, PLAIN_CHARACTERS + b".\n"):
        return None
    if has_gaps := b"\n\n" in text or not (cells[0] and cells[-1]):
        text = "\n".join([cell or "0" for cell in cells]).encode()
    with suppress(ValueError, RuntimeError):
        parsed = simdjson.Parser().parse(b"[%b]" % text.translate(AS_JSON))
        values = np.frombuffer(parsed.as_buffer(of_type="d"))
        if len(values) == len(cells):  # or a quoted cell held a line break
            return np.where([*map(bool, cells)], values, np.nan) if has_gaps else values
    return None
