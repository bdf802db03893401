"""What the user has said about the files."""

from dataclasses import dataclass
from typing import Literal

Format = Literal["table", "jsonl"]
Meaning = Literal["losses", "rewards", "vector"]
DecimalMark = Literal["point", "comma"]

FORMATS: dict[str, Format] = {
    ".csv": "table",
    ".tsv": "table",
    ".tab": "table",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
}


@dataclass(frozen=True)
class FileOptions:
    """One field for each flag. None means "as the file suggests"."""

    key: str | None = None
    format: Format | None = None
    key_column: str | None = None
    id_column: str | None = None
    outcome_column: str | None = None
    ignore_columns: tuple[str, ...] = ()
    context_columns: tuple[str, ...] = ()
    expert_columns: tuple[str, ...] = ()
    meaning: Meaning = "losses"
    encoding: str | None = None
    separator: str | None = None
    decimal: DecimalMark | None = None
    header_line: int | None = None

    @property
    def describes_a_table(self) -> bool:
        return self != FileOptions(key=self.key, format=self.format)
