"""What the user has said about the files."""

from dataclasses import dataclass
from typing import Literal

from regretd.contract.events import MOST_FIELDS
from regretd.errors import BadSettings

Format = Literal["table", "jsonl"]
Meaning = Literal["losses", "rewards", "vector"]
DecimalMark = Literal["point", "comma"]
DateOrder = Literal["day-first", "month-first"]
Action = Literal["losses", "vector", "forecasts", "loss"]

FORMATS: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".parquet"), "table"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
}


@dataclass(frozen=True)
class FileOptions:
    """One field for each flag. None means "as the file suggests"."""

    key: str | None = None
    format: Format | None = None
    key_columns: tuple[str, ...] = ()
    id_column: str | None = None
    outcome_column: str | None = None
    context_columns: tuple[str, ...] = ()
    only_columns: tuple[str, ...] = ()
    ignore_columns: tuple[str, ...] = ()
    expert_columns: tuple[str, ...] = ()
    where: tuple[str, ...] = ()  # Each is COLUMN=VALUE.
    meaning: Meaning = "losses"
    made_column: str | None = None
    known_column: str | None = None
    delay: int | None = None
    model_column: str | None = None
    value_column: str | None = None
    choice_column: str | None = None
    probability_column: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    header_line: int | None = None

    @property
    def describes_a_table(self) -> bool:
        return self != FileOptions(key=self.key, format=self.format)

    @property
    def action(self) -> Action:
        """The event that a round of a table stands for."""
        if self.choice_column:
            return "loss"
        return "forecasts" if self.outcome_column else "vector" if self.meaning == "vector" else "losses"

    @property
    def has_timing(self) -> bool:
        return self.made_column is not None or self.delay is not None

    @property
    def goes_by_time(self) -> bool:
        """Whether times say when outcomes are learnt. Without --known-column, it is before any later row is made."""
        return self.made_column is not None and self.delay is None and self.action != "vector"

    def check(self, bandit: bool) -> None:
        """Refuse flags that contradict each other, or lack their partners."""
        log = [self.choice_column, self.probability_column]
        faults = {
            "--outcome-column makes the cells forecasts, so --as does not apply. Give one of the two.": (
                self.outcome_column and self.meaning != "losses"
            ),
            "--bandit needs a table of losses or rewards, not of forecasts or vectors.": (
                bandit and self.action in ("forecasts", "vector")
            ),
            "--context-column is for routing. Use it with `regretd replay --bandit`, or with --choice-column.": (
                self.context_columns and not (bandit or self.choice_column)
            ),
            f"A context has at most {MOST_FIELDS} fields. Give --context-column no more often.": (
                len(self.context_columns) > MOST_FIELDS
            ),
            "A log of choices needs --choice-column, --probability-column and --value-column. Give all three.": (
                any(log) and not (all(log) and self.value_column)
            ),
            "A log has one choice a row, and its loss or reward. Leave out --model-column, --outcome-column, "
            "--only-column and --as vector.": (
                any(log) and (self.model_column or self.outcome_column or self.only_columns or self.meaning == "vector")
            ),
            "--where takes a column and a value, such as quantile=0.5.": any("=" not in each for each in self.where),
            "A long table needs --model-column and --value-column. Give both.": (
                not any(log) and bool(self.model_column) != bool(self.value_column)
            ),
            "--known-column needs --made-column, and takes the place of --delay.": (
                self.known_column and (not self.made_column or self.delay is not None)
            ),
            "A vector waits for no outcome. To sort vectors by time, give --made-column alone.": (
                self.action == "vector" and (self.known_column or self.delay)
            ),
        }
        for message, applies in faults.items():
            if applies:
                raise BadSettings(message)
