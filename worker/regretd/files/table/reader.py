"""One table's rows as Rounds. A long table's are each a round with one expert, until they are sorted."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from regretd.contract.state import SEPARATOR
from regretd.engine import text
from regretd.files.options import FileOptions
from regretd.files.rounds import Rounds, Texts, texts
from regretd.files.source import Source
from regretd.files.table.cells import Cells
from regretd.files.table.chronology import Chronology
from regretd.files.table.columns import assign_columns, fits, listed, shown, tidy
from regretd.files.table.doubts import Doubts
from regretd.files.table.looks import Look
from regretd.files.table.numerals import is_absent, value_of
from regretd.files.table.rows import Block, Sheet
from regretd.files.table.signs import examine
from regretd.files.table.spellings import Spellings
from regretd.files.table.timetable import Timetable
from regretd.jit import Floats

SUMMARY_LABEL = re.compile(r"(grand )?(totals?|sum|average|mean):?", re.IGNORECASE)
EXPERTS_TOLD = 100
MEANINGS = {"losses": " Values are losses: less is better.", "rewards": " Values are rewards: more is better."}


class Table:
    """Its columns are judged by its `first` rows."""

    def __init__(
        self,
        source: Source,
        sheet: Sheet,
        first: Block,
        options: FileOptions,
        chronology: Chronology,
        spellings: Spellings,
    ) -> None:
        self._source, self._options, self._spellings = source, options, spellings
        self._columns = columns = assign_columns(source, sheet.header, options, sheet.has_row_names(first))
        self._cells = Cells(source, sheet, columns, options)
        with self._cells.of(first):
            looks = [Look(at, name, self._cells[at]) for at, name in enumerate(columns.names)]
        examine(doubts := Doubts(columns, options, looks))
        if doubts.findings:
            raise source.error(str(doubts), sheet.header.line)
        if fault := spellings.fault({columns.names[at]: at for at in columns.experts if at not in columns.vouched_for}):
            raise source.error(f"{shown(fault[0])} {fault[1]}", sheet.header.line)
        self._timetable = Timetable(self._cells, columns, looks, options, chronology)
        self._tests = [(at, partial(_is_among, wanted)) for at, wanted in columns.wanted.items()]
        if columns.model is not None and options.only_columns:
            self._tests.append((columns.model, partial(_is_among, options.only_columns)))
        self._key_parts: dict[bytes, list[str]] = {}
        self.reading = self._in_words() + MEANINGS.get(options.meaning, "") * (options.action != "forecasts")

    def rounds(self, block: Block) -> Rounds | None:
        """None if the flags leave out all of these rows."""
        for at, test in self._tests:
            with self._cells.of(block):
                passing = {cell for cell in set(self._cells[at]) if test(tidy(cell))}
                block = block.where([cell in passing for cell in self._cells[at]])
            if not block.rows:
                return None
        with self._cells.of(block):
            return self._rounds(block.lines)

    def _rounds(self, lines: list[int]) -> Rounds:
        columns, cells, count = self._columns, self._cells, len(lines)
        self._refuse_strays()
        numeric = [*columns.experts, columns.value, columns.outcome, columns.probability]
        cells.settle_mark([at for at in numeric if at is not None])

        no_text, no_number = _repeated(b"", count), np.full(count, np.nan)
        rounds = Rounds(
            files=_repeated(self._source.name.encode(), count),
            lines=np.array(lines),
            keys=self._keys(count),
            ids=no_text if columns.id is None else _ids(cells[columns.id]),
            contexts=sum(map(self._context, columns.context), no_text),
            experts=no_text,
            cells=no_text,
            outcomes=no_number if columns.outcome is None else cells.numbers(columns.outcome),
            choices=no_text,
            probabilities=no_number,
            made=np.zeros(count),
            known=np.zeros(count),
            ranks=np.zeros(count),
        )
        rounds = self._with_experts(rounds) if columns.choice is None else self._with_choices(rounds, columns.choice)
        return self._timetable.with_times(rounds)

    def _with_experts(self, rounds: Rounds) -> Rounds:
        columns = self._columns
        numbers = np.column_stack([self._losses(at) for at in columns.experts or [columns.value or 0]])
        if columns.model is None:
            experts = _repeated(text.joined(columns.names[at] for at in columns.experts), rounds.size)
        else:
            experts = self._expert_names(columns.model)
        return rounds._replace(experts=experts, cells=numbers.view(f"V{numbers[0].nbytes}").ravel().astype(object))

    def _with_choices(self, rounds: Rounds, choice: int) -> Rounds:
        probability, value = self._columns.probability, self._columns.value
        assert probability is not None and value is not None
        chances, losses = self._cells.numbers(probability), self._losses(value)
        self._cells.refuse(~((chances > 0) & (chances <= 1)), probability, "is no probability above 0 and up to 1.")
        self._cells.refuse(np.isnan(losses), value, "is no result. Fill in what the choice came to, such as 0.")
        return rounds._replace(choices=self._expert_names(choice), probabilities=chances, outcomes=losses)

    def _losses(self, at: int) -> Floats:
        numbers = self._cells.numbers(at)
        if self._options.meaning == "vector":
            self._cells.refuse(np.isnan(numbers), at, "is not a number, and a vector can have no gaps.")
        return 1 - numbers if self._options.meaning == "rewards" else numbers

    def _expert_names(self, at: int) -> Texts:
        names = self._cells.names(at, _ended)
        self._cells.refuse(names == b"", at, "names no expert. Fill it in, or remove the row.")
        spelt = {name[:-1].decode(): name for name in dict.fromkeys(names) if at not in self._columns.vouched_for}
        if fault := self._spellings.fault(spelt, self._columns.flag_value(at)):
            raise self._cells.fault(names.tolist().index(spelt[fault[0]]), at, fault[1])
        return names

    def _context(self, at: int) -> Texts:
        field = self._columns.names[at] or str(at + 1)
        return self._cells.names(at, lambda value: text.joined((field, value)) if value else b"")

    def _keys(self, count: int) -> Texts:
        positions, default = self._columns.keys, _ended(self._options.key or "")
        if not positions:
            return _repeated(default or self._source.stem.encode(errors="replace") + SEPARATOR, count)
        rows = [*zip(*(self._cells[at] for at in positions), strict=True)]
        keys = dict.fromkeys(rows, b"")
        for row in keys:
            parts = [*map(tidy, row)]
            key = keys[row] = _ended("/".join(parts)) if any(parts) else default
            if not key:
                problem = "is no key. Fill it in, or give --key for such rows."
                raise self._cells.fault(rows.index(row), positions[0], problem)
            if key.count(b"/") >= len(parts) > 1 and self._key_parts.setdefault(key, parts) != parts:
                problem = f"makes the key {shown(key[:-1].decode())}, as other cells do. Replace their slashes."
                raise self._cells.fault(rows.index(row), positions[0], problem)
        return texts(map(keys.__getitem__, rows))

    def _refuse_strays(self) -> None:
        """Refuse values under no name, and a spreadsheet's closing row of totals."""
        columns = self._columns
        for at in columns.unnamed:
            problem = f"has no name above it. Give one, or --ignore-column {at + 1}."
            self._cells.refuse([not is_absent(cell) for cell in self._cells[at]], at, problem)
        *earlier, last = self._cells[0]
        is_name = 0 in (*columns.keys, *columns.context, columns.model, columns.choice)
        if SUMMARY_LABEL.fullmatch(last.strip()) and earlier and last not in earlier and not is_name:
            raise self._cells.fault(-1, 0, "marks a summary of the rows above, not a round. Remove the row.")

    def _in_words(self) -> str:
        columns, names = self._columns, self._columns.names
        if columns.value is None:
            noun = "coordinates" if self._options.action == "vector" else "experts"
            return f"the {noun} are {listed([names[at] for at in columns.experts], EXPERTS_TOLD)}."
        model = names[columns.model or columns.choice or 0]
        words = f"the experts are named in {shown(model)}, and their values are in {shown(names[columns.value])}."
        if columns.model is not None and columns.made is None and columns.id is not None:
            words += f" Rounds are in the order of {shown(names[columns.id])}."
        unused = [names[at] for at in columns.unused if names[at]]
        return words + f" Not used: {listed(unused)}." * bool(unused)


def _ended(name: str) -> bytes:
    return name.encode() + SEPARATOR if name else b""


def _is_among(wanted: Sequence[str], cell: str) -> bool:
    """By name or glob, or as a number."""
    return any(fits(cell, each) or value_of(cell) == value_of(each) is not None for each in wanted)


def _ids(cells: Sequence[str]) -> Texts:
    ids = texts(map(str.encode, map(str.strip, cells)))
    return np.where(ids.astype(bool), ids + np.array(SEPARATOR, object), ids)


def _repeated(item: bytes, count: int) -> Texts:
    return texts([item]).repeat(count)
