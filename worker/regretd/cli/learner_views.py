"""How `inspect` shows learners."""

import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import orjson
from rich.bar import Bar
from rich.console import Console
from rich.table import Table
from rich.text import Text

from regretd.contract.state import ANNEX
from regretd.engine import summary
from regretd.engine.column import Column
from regretd.engine.records import Record
from regretd.engine.table import Table as State
from regretd.learning.layout import KINDS
from regretd.monitoring.logs import printable

Row = dict[str, Any]

_FIGURES = ("kind", "rounds", "total_loss", "regret", "bound")
_ROUTED = ("expert", "weight", "", "reports", "mean loss", "failures", "state")
_BARS = 30
_PIPED_WIDTH = 2000  # So that no key is cut short


class Listing:
    """Every learner's figures, in order."""

    def __init__(self, states: Iterable[State], sort: str, limit: int | None) -> None:
        self._keys: list[bytes] = []
        parts = [summary.figures(Column.of([]))]
        for keys, records in (state.columns() for state in states):
            self._keys += [key or b"" for key in keys.tolist()]
            parts.append(summary.figures(records))
        self._figures = figures = np.concatenate(parts)
        self.total = len(self._keys)
        self._order = np.array(sorted(range(self.total), key=self._keys.__getitem__), np.int64)
        if sort != "key":
            column, _, scale = sort.replace("loss", "total_loss").partition("/")
            measure = summary.ratio(figures[column], figures[scale]) if scale else figures[column]
            self._order = self._order[np.argsort(-measure[self._order], kind="stable")]
        self._order = self._order[:limit]

    def rows(self) -> Iterator[Row]:
        return (_row(self._keys[index], self._figures[index]) for index in self._order.tolist())


def _row(key: bytes, figures: Any) -> Row:
    kind, rounds, total_loss, regret, bound = figures.item()
    values = (KINDS[kind], int(rounds), total_loss, regret, None if bound != bound else bound)
    return {"key": key.decode(), **dict(zip(_FIGURES, values, strict=True))}


def detail(state: State, key: bytes) -> Row:
    stored = state.get(key) or b""
    record = Record.decode(stored)
    settings = record.profile.settings.model_dump() | {"seed": record.seed}
    more = {"pending": state.count_members(key), "settings": settings, "weights": summary.weights(record)}
    if experts := summary.experts(record):
        more["contexts"] = state.count_members(key + ANNEX)
        more["experts"] = {name: expert._asdict() for name, expert in experts.items()}
    return _row(key, summary.figures(Column.of([stored]))[0]) | more


def print_json(rows: Iterable[Row]) -> None:
    sys.stdout.buffer.writelines(orjson.dumps(row) + b"\n" for row in rows)
    sys.stdout.buffer.flush()


def print_table(listing: Listing) -> None:
    table = Table(box=None, pad_edge=False)
    for name in ("key", *_FIGURES):
        table.add_column(name, justify="left" if name in ("key", "kind") else "right", overflow="fold")
    for row in listing.rows():
        table.add_row(*map(_cell, row.values()))
    more = f"{table.row_count:,} of " * (table.row_count < listing.total)
    _console().print(table, f"{more}{listing.total:,} learner{'s' * (listing.total != 1)}", sep="")


def print_learner(row: Row) -> None:
    facts, experts = Table.grid(padding=(0, 2)), row.get("experts")
    settings = {name: value for name, value in row["settings"].items() if value is not None}
    figures = {name: row[name] for name in ("key", *_FIGURES, "pending", "contexts") if name in row}
    for name, value in (figures | settings).items():
        facts.add_row(name, _cell(value))
    bars = Table(*_ROUTED, box=None, pad_edge=False) if experts else Table.grid(padding=(0, 2))
    for expert, probability in islice(row["weights"].items(), _BARS):
        bar = Bar(1, 0, probability, width=15 if experts else 40)
        bars.add_row(_cell(expert), f"{probability:.4f}", bar, *_routed(**experts[expert]) if experts else ())
    hidden = len(row["weights"]) - _BARS
    _console().print(facts, "", bars, *[f"and {hidden:,} more; --json lists them all"] * (hidden > 0))


def _routed(reports: int, loss: float, failures: int, down: bool) -> Iterator[Text]:
    return map(_cell, (reports, loss / reports if reports else None, failures, "down" if down else "up"))


def _cell(value: Any) -> Text:
    return Text("-" if value is None else f"{value:.6g}" if isinstance(value, float) else printable(str(value)))


def _console() -> Console:
    return Console(highlight=False, width=None if sys.stdout.isatty() else _PIPED_WIDTH)
