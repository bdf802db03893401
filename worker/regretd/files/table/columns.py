"""Which column is what."""

import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from regretd.errors import BadSettings
from regretd.files.options import FileOptions
from regretd.files.source import Source
from regretd.files.table.rows import Row

NAMES_IN_A_MESSAGE = 12


@dataclass(frozen=True)
class Columns:
    """Positions in a row, by role."""

    names: list[str]
    experts: list[int]  # of a wide table
    unnamed: list[int]  # left by trailing separators; they must stay empty
    unused: list[int]
    ignored: set[int]  # those of them that a flag names
    vouched_for: set[int]  # as experts, whatever they look like
    keys: list[int]
    context: list[int]
    wanted: dict[int, list[str]]  # the cells of which a row must have one
    id: int | None
    outcome: int | None
    made: int | None
    known: int | None
    model: int | None
    value: int | None
    choice: int | None
    probability: int | None

    def label(self, position: int) -> str:
        name = self.names[position]
        return f"{position + 1} ({shown(name)})" if name else str(position + 1)

    def flag_value(self, position: int) -> str:
        name = self.names[position]
        return shlex.quote(name) if name and name.isprintable() else str(position + 1)


def shown(text: str) -> str:
    """The user's text, fit for a message: short, and without control characters."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(names: Sequence[str], most: int = NAMES_IN_A_MESSAGE) -> str:
    return ", ".join(map(shown, names[:most])) + f" and {len(names) - most:,} more" * (len(names) > most)


def tidy(text: str) -> str:
    """One spelling for names that look the same."""
    return unicodedata.normalize("NFC", text.strip())


def words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


def fits(name: str, pattern: str) -> bool:
    """Whether it is that name, or fits it as a glob, in any case."""
    name, pattern = name.casefold(), tidy(pattern).casefold()
    return name == pattern or fnmatchcase(name, pattern)


def assign_columns(source: Source, header: Row, options: FileOptions, has_row_names: bool) -> Columns:
    names = [""] * has_row_names + [tidy(cell) for cell in header.cells]

    def find(flag: str, wanted: str, may_be_several: bool = False) -> list[int]:
        found = _matches(names, wanted)
        if len(found) == 1:
            return found
        if not found and may_be_several and (fitting := [at for at, name in enumerate(names) if fits(name, wanted)]):
            return fitting
        problem = "fits several columns; give its position instead" if found else "names no column"
        fact = f"--{flag}{'-column' * (flag != 'where')} {shown(wanted)} {problem}. The header has {listed(names)}."
        raise BadSettings(str(source.error(fact, header.line)))

    def find_all(flag: str, may_be_several: bool = False) -> list[int]:
        return [at for wanted in getattr(options, f"{flag}_columns") for at in find(flag, wanted, may_be_several)]

    roles = {
        role: None if (wanted := getattr(options, f"{role}_column")) is None else find(role, wanted)[0]
        for role in ("id", "outcome", "made", "known", "model", "value", "choice", "probability")
    }
    keys, context, is_wide = find_all("key"), find_all("context"), options.value_column is None
    cells: dict[int, list[str]] = {}
    for name, _, cell in (each.partition("=") for each in options.where):
        cells.setdefault(find("where", name)[0], []).append(tidy(cell))
    taken, ignored = {*keys, *context, *cells, *roles.values()}, {*find_all("ignore", True), *range(has_row_names)}
    free = [at for at in range(len(names)) if at not in taken]
    offered = {*find_all("only", True)} if is_wide and options.only_columns else {*free} if is_wide else set()
    picked = [at for at in free if at in offered and at not in ignored]
    experts, unnamed = [at for at in picked if names[at]], [at for at in picked if not names[at]]
    if is_wide and not experts:
        raise source.error("no column is left for the experts. Is --separator needed?", header.line)
    for name, count in Counter(names[at] for at in experts).most_common(1):
        if count > 1:
            advice = "Rename them, or give --ignore-column POSITION."
            raise source.error(f"{count} columns are named {shown(name)}. {advice}", header.line)
    vouched_for = {*find_all("expert"), *(at for wanted in options.only_columns for at in _matches(names, wanted))}
    unused = sorted({*free} - {*picked})
    return Columns(names, experts, unnamed, unused, ignored, vouched_for, keys, context, cells, **roles)


def _matches(names: list[str], wanted: str) -> list[int]:
    """Match by name; failing that, ignoring case and punctuation; failing that, by position from 1."""
    plain = "" if re.search(r"[*?]", wanted) else words(tidy(wanted))
    return (
        [at for at, name in enumerate(names) if name == tidy(wanted)]
        or [at for at, name in enumerate(names) if plain and words(name) == plain]
        or [at for at in range(len(names)) if str(at + 1) == wanted]
    )
