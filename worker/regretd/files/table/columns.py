"""Which column is what, and the columns that must not be mistaken for experts."""

import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from regretd.errors import BadSettings
from regretd.files.options import FileOptions
from regretd.files.source import Source
from regretd.files.table.numerals import NOTATIONS, is_absent, is_number
from regretd.files.table.rows import Row

SAMPLE_CELLS = 200
NAMES_IN_A_MESSAGE = 12
IDENTIFIER_NAME = re.compile(r"(.* )?(id|idx|index)|row( no| num| number)?|nr|unnamed \d+")
TIME_NAME = re.compile(
    r"(.* )?(date|time|datetime|timestamp|ts|year|month|week|day|hour|round|step|epoch|seq)|t|n|no|i"
)


@dataclass(frozen=True)
class Columns:
    """Positions in a row, by role."""

    names: list[str]
    experts: list[int]
    unnamed: list[int]  # left by trailing separators; they must stay empty
    key: int | None
    id: int | None
    outcome: int | None
    context: list[int]

    def label(self, position: int) -> str:
        name = self.names[position]
        return f"{position + 1} ({shown(name)})" if name else str(position + 1)

    def flag_value(self, position: int) -> str:
        name = self.names[position]
        return shlex.quote(name) if name and name.isprintable() else str(position + 1)


def shown(text: str) -> str:
    """The user's text, fit for a message: short, and without control characters."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def tidy(text: str) -> str:
    """One spelling for names that look the same."""
    return unicodedata.normalize("NFC", text.strip())


def assign_columns(source: Source, header: Row, options: FileOptions) -> Columns:
    names = [tidy(cell) for cell in header.cells]

    def find(flag: str, wanted: str) -> int:
        found = _matches(names, wanted)
        if len(found) == 1:
            return found[0]
        listed = ", ".join(map(shown, names[:NAMES_IN_A_MESSAGE])) + (", ..." if names[NAMES_IN_A_MESSAGE:] else "")
        problem = "fits several columns; give its position instead" if found else "names no column"
        raise BadSettings(
            f"{source.name}, line {header.line}: {flag} {shown(wanted)} {problem}. The header has {listed}."
        )

    key, id_, outcome = (
        None if wanted is None else find(flag, wanted)
        for flag, wanted in [
            ("--key-column", options.key_column),
            ("--id-column", options.id_column),
            ("--outcome-column", options.outcome_column),
        ]
    )
    context = [find("--context-column", wanted) for wanted in options.context_columns]
    taken = {key, id_, outcome, *context, *(find("--ignore-column", wanted) for wanted in options.ignore_columns)}
    for wanted in options.expert_columns:
        find("--expert-column", wanted)
    free = [position for position in range(len(names)) if position not in taken]
    experts = [position for position in free if names[position]]
    if not experts:
        raise source.error("no column is left for the experts. Is --separator needed?", header.line)
    name, count = Counter(names[position] for position in experts).most_common(1)[0]
    if count > 1:
        raise source.error(
            f"{count} columns are named {shown(name)}. Rename them, or give --ignore-column POSITION.", header.line
        )
    return Columns(names, experts, [position for position in free if not names[position]], key, id_, outcome, context)


def _matches(names: list[str], wanted: str) -> list[int]:
    """Match by name; failing that, ignoring case and punctuation; failing that, by position from 1."""
    return (
        [at for at, name in enumerate(names) if name == tidy(wanted)]
        or [at for at, name in enumerate(names) if _words(name) and _words(name) == _words(tidy(wanted))]
        or [at for at in range(len(names)) if str(at + 1) == wanted]
    )


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


def refuse_impostors(
    source: Source, line: int, columns: Columns, cells: Sequence[Sequence[str]], options: FileOptions
) -> None:
    """Judge the experts' columns by their first cells, and name all the doubtful ones at once."""
    vouched_for = {at for wanted in options.expert_columns for at in _matches(columns.names, wanted)}
    doubts = {
        at: doubt
        for at in sorted({*columns.experts, *columns.unnamed} - vouched_for)
        if (doubt := _doubt(columns.names[at], [cell for cell in cells[at][:SAMPLE_CELLS] if not is_absent(cell)]))
    }
    if doubts:
        listed = list(doubts)[:NAMES_IN_A_MESSAGE]
        findings = "; ".join(f"column {columns.label(at)} {doubts[at]}" for at in listed)
        flags = " ".join(f"--ignore-column {columns.flag_value(at)}" for at in listed)
        raise source.error(
            f"{findings}. Add {flags}, or give a column its role with --key-column, --id-column or --context-column. "
            "If a column of numbers is an expert after all, say so with --expert-column.",
            line,
        )


def _doubt(name: str, cells: list[str]) -> str | None:
    if not cells:
        return None
    if not name:
        return "has no name in the header"
    if not any(map(is_number, cells)):
        return f"holds text, such as {shown(cells[0])}"
    if _is_counter(_words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)), cells):
        return "looks like a row counter, an id or a date"
    return None


def _is_counter(words: str, cells: list[str]) -> bool:
    """The more the name suggests it, the less the numbers have to."""
    point, comma = NOTATIONS.values()
    values = [value for cell in cells if (value := point.read(cell) or comma.read(cell)) is not None]
    steps = {after - before for before, after in pairwise(values)}
    whole = all(value.is_integer() for value in values)
    ordered = all(step >= 0 for step in steps) or all(step <= 0 for step in steps)
    distinct = len(set(values))
    if IDENTIFIER_NAME.fullmatch(words) and whole:
        return True
    if TIME_NAME.fullmatch(words) and ordered and distinct >= (2 if whole else 20):
        return True
    return whole and ordered and distinct >= (4 if steps == {1} else 20)
