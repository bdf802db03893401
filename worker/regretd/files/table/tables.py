"""Several tables as one stream of rounds."""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from regretd.engine import text
from regretd.errors import BadSettings
from regretd.files.options import FileOptions
from regretd.files.rounds import Rounds
from regretd.files.source import PARQUET_MAGIC, Opened, fault_at
from regretd.files.table.chronology import Chronology
from regretd.files.table.columns import listed
from regretd.files.table.reader import Table
from regretd.files.table.rows import open_sheet
from regretd.files.table.spellings import Spellings


def read_tables(files: Iterable[Opened], options: FileOptions, tell: Callable[[str], None]) -> Iterator[Rounds]:
    """Those that are sorted are sorted together, since one round may be spread over several."""
    rounds = _in_file_order(files, options, tell)
    if options.made_column or options.model_column:
        from regretd.files.table.sorting import in_time_order

        rounds = in_time_order(rounds, options)
    if options.action == "vector":
        rounds = map(functools.partial(_matched_by_name, {}), rounds)
    return rounds


def _in_file_order(files: Iterable[Opened], options: FileOptions, tell: Callable[[str], None]) -> Iterator[Rounds]:
    chronology, spellings, told = Chronology(options), Spellings(), ""
    for file in files:
        if options.model_column and not (options.key or options.key_columns):  # Its files may hold a model each.
            options = replace(options, key=file.source.stem)
        if file.head.startswith(PARQUET_MAGIC):
            from regretd.files.table.parquet import open_parquet

            sheet, own_options = open_parquet(file.source), replace(options, decimal="point")
        else:
            sheet, own_options = open_sheet(file.source, file.chunks, options), options
        table = None
        for block in sheet.blocks:
            table = table or Table(file.source, sheet, block, own_options, chronology, spellings)
            if rounds := table.rounds(block):
                if told != (told := table.reading):
                    tell(f"{file.source.name}: {told}")
                yield rounds
        if not table:
            raise file.source.error("there are no rows under the header.", sheet.header.line)
    if not told:
        raise BadSettings(f"No row fits {'--where' if options.where else '--only-column'}.")


def _matched_by_name(first_names: dict[bytes, bytes], rounds: Rounds) -> Rounds:
    """Each key's vectors keep the coordinates of its first."""
    for index, (key, names) in enumerate(zip(rounds.keys.tolist(), rounds.experts.tolist(), strict=True)):
        if (wanted := first_names.setdefault(key, names)) != names:
            if (order := _order(names, wanted)) is None:
                fact = f"the vector has {listed(text.listed(names))}, but its key's first had"
                raise fault_at(f"{fact} {listed(text.listed(wanted))}. Give all the same names.", *rounds.place(index))
            rounds.experts[index], rounds.cells[index] = wanted, np.frombuffer(rounds.cells[index])[order].tobytes()
    return rounds


@functools.lru_cache
def _order(names: bytes, wanted: bytes) -> list[int] | None:
    places = {name: place for place, name in enumerate(text.listed(names))}
    return [places[name] for name in text.listed(wanted)] if places.keys() == {*text.listed(wanted)} else None
