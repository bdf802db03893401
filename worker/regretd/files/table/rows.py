"""From bytes to the header and the rows beneath it."""

import csv
import io
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, compress, count, islice, repeat

import chardet
from clevercsv import Detector

from regretd.files.options import FileOptions
from regretd.files.source import Source, peek
from regretd.files.table.numerals import is_number

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
SEPARATORS = [",", ";", "\t", "|"]
OPENING_LINES = 100
DIALECT_SAMPLE_CHARACTERS = 50_000
LONGEST_CELL_CHARACTERS = 1 << 24  # an ignored column may hold a whole prompt


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        """How many cells hold something. The first counts regardless, since an index has no name."""
        return 1 + sum(bool(cell.strip()) for cell in self.cells[1:])

    @property
    def has_number(self) -> bool:
        return any(map(is_number, self.cells))


@dataclass(frozen=True)
class Block:
    lines: list[int]
    rows: list[list[str]]

    def where(self, is_kept: list[bool]) -> Block:
        return Block([*compress(self.lines, is_kept)], [*compress(self.rows, is_kept)])


@dataclass(frozen=True)
class Sheet:
    separator: str
    header: Row
    blocks: Iterator[Block]

    def has_row_names(self, block: Block) -> bool:
        """As R writes them: in a first column that the header leaves out, each different, and no measurement."""
        names = [row[0] for row in block.rows if len(row) == len(self.header.cells) + 1 and row[-1].strip()]
        is_named = len({*names}) == len(block.rows)
        return is_named and all(name.isdigit() or not is_number(name) for name in names)


def open_sheet(source: Source, chunks: Iterator[bytes], options: FileOptions) -> Sheet:
    head, chunks = peek(chunks)
    encoding = options.encoding or chardet.detect(head, include_encodings=ENCODINGS)["encoding"] or "utf-8"
    texts = (
        block.decode().removeprefix("\N{BYTE ORDER MARK}")
        for block in source.whole_lines(source.as_utf8(chunks, encoding))
    )
    opening = ""
    for text in texts:  # a pipe may bring the header long before the first row
        opening += text
        lines = opening.splitlines()[options.header_line or 1 :]
        if len(lines) > OPENING_LINES or any(map(_looks_like_data, lines)):
            break
    separator = options.separator or _separator(opening)
    blocks = _blocks(source, chain([opening], texts), separator)
    first = next(blocks, None)
    if first is None:
        raise source.error("is empty.")
    header = _header(
        source,
        list(islice(map(Row, first.lines, first.rows, strict=True), OPENING_LINES + (options.header_line or 0))),
        options,
    )
    start = first.lines.index(header.line) + 1
    rest = [Block(first.lines[start:], first.rows[start:])] if first.rows[start:] else []
    return Sheet(separator, header, chain(rest, blocks))


def _looks_like_data(line: str) -> bool:
    return any(separator in line for separator in SEPARATORS) and any(map(str.isdigit, line))


def _separator(opening: str) -> str:
    lines = opening[:DIALECT_SAMPLE_CHARACTERS].replace("\0", "").splitlines()[:OPENING_LINES]
    dialect = Detector().detect("\n".join(lines), delimiters=SEPARATORS)
    return (dialect and dialect.delimiter) or ","


def _blocks(source: Source, texts: Iterator[str], separator: str) -> Iterator[Block]:
    """Yield the rows that are not empty: a block for each text, so that none waits for input that is yet to come."""
    first = 1
    for text in texts:
        if '"' in text:
            block, first = _quoted_rows(source, text, texts, separator, first)
        else:  # Each line is a row, and splitting it takes half as long as parsing it.
            lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
            is_filled = [*map(str.strip, lines, repeat(separator + " "))]
            rows = [line.split(separator) for line in compress(lines, is_filled)]
            block, first = Block([*compress(count(first), is_filled)], rows), first + len(lines) - 1
        if block.rows:
            yield block


def _quoted_rows(source: Source, text: str, texts: Iterator[str], separator: str, first: int) -> tuple[Block, int]:
    """Those that start in this text, or in one into which a cell runs on; and the number of the next line."""
    unread: deque[str] = deque()

    def lines() -> Iterator[str]:
        for each in chain([text], texts):
            unread.extend(io.StringIO(each, newline=""))
            while unread:
                yield unread.popleft()

    csv.field_size_limit(LONGEST_CELL_CHARACTERS)
    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
    block, line = Block([], []), first
    try:
        for row in reader:
            if any(row):
                block.lines.append(line)
                block.rows.append(row)
            line = first + reader.line_num
            if not unread:
                break
    except csv.Error as error:
        raise source.error(f"a quotation mark is out of place, or never closed ({error}).", line) from error
    return block, line


def _header(source: Source, rows: list[Row], options: FileOptions) -> Row:
    """The header is the fullest row above the numbers, which tells it from titles and notes."""
    if options.header_line:
        for row in rows:
            if row.line == options.header_line:
                return row
        raise source.error("--header-line names a line that is empty or missing.", options.header_line)
    fullest = max(row.filled for row in rows)
    start = next((at for at, row in enumerate(rows) if 2 * row.filled > fullest and row.has_number), len(rows))
    header = max(rows[:start], key=lambda row: row.filled, default=rows[0])
    if header.has_number:
        raise source.error(
            "the header should name the experts, but holds numbers. Add a header, "
            f"or give its line (--header-line {header.line} if it is this one).",
            header.line,
        )
    return header
