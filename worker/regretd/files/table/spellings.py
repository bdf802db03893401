"""Two spellings of one expert's name would make two experts, each with part of its history."""

import unicodedata
from collections.abc import Collection

from regretd.files.table.columns import shown


class Spellings:
    def __init__(self) -> None:
        self._first: dict[str, str] = {}

    def fault(self, names: Collection[str], column: str | None = None) -> tuple[str, str] | None:
        """A name that an earlier one is too like, and what to do. `column` has them, unless they are a header's."""
        found = None
        for name in names:
            other = self._first.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
            if other != name and (column or other not in names):
                remedy = f"Spell them alike; or if they are different experts, give --expert-column {column or 'NAME'}."
                found = found or (name, f"is nearly {shown(other)}. {remedy}")
        return found
