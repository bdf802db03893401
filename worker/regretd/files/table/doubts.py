"""What is in doubt about a table's columns, gathered into one refusal with the flags that would read it."""

from collections.abc import Callable, Iterable

from regretd.files.options import FileOptions
from regretd.files.table.columns import Columns
from regretd.files.table.looks import Look


class Doubts:
    def __init__(self, columns: Columns, options: FileOptions, looks: list[Look]) -> None:
        self.columns, self.options = columns, options
        self.looks = [look for look in looks if look.position not in columns.vouched_for]
        self.findings: list[str] = []
        self.flags: list[str] = []
        self.remarks: list[str] = []
        self.explained: set[Look] = set()

    @property
    def experts(self) -> list[Look]:
        """Those that would be taken for experts, but for the advice so far."""
        return self._unexplained([*self.columns.experts, *self.columns.unnamed])

    @property
    def free(self) -> list[Look]:
        """Those that have no role, and have been advised none."""
        return self._unexplained([*self.columns.experts, *self.columns.unused])

    def _unexplained(self, positions: list[int]) -> list[Look]:
        wanted = {*positions}
        return [look for look in self.looks if look.position in wanted and look not in self.explained]

    def at(self, position: int | None) -> Look | None:
        return first(self.looks, lambda look: look.position == position)

    def note(self, look: Look, finding: str) -> None:
        subject = f"column {self.columns.label(look.position)}"
        is_same = any(each.startswith(subject) for each in self.findings[-1:])
        self.findings.append(f"{'it' if is_same else subject} {finding}")

    def advise(self, role: str, look: Look | None) -> None:
        """With no column, the user must pick it."""
        self.flags.append(f"--{role}-column {self.columns.flag_value(look.position) if look else 'COLUMN'}")
        self.explained |= {look} if look else set()

    def __str__(self) -> str:
        return " ".join([f"{'; '.join(self.findings)}.", f"Add {' '.join(self.flags)}.", *self.remarks])


def first(candidates: Iterable[Look], test: Callable[[Look], object]) -> Look | None:
    return next(filter(test, candidates), None)


def named(candidates: Iterable[Look], pattern: str) -> Look | None:
    return first(candidates, lambda look: look.is_named(pattern))
