"""The way in to both formats, for `replay` and `send` alike."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from regretd.contract.settings import Limits
from regretd.engine.parsing import Parser
from regretd.files.batch import END, Batch
from regretd.files.jsonlines import read_lines
from regretd.files.options import FORMATS, FileOptions, Format
from regretd.files.rounds import Rounds
from regretd.files.source import PARQUET_MAGIC, Opened, Source, peek
from regretd.files.timing import Schedule

BINARY_SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".feather", ".zip"}

Tell = Callable[[str], None]  # Is told how each table is being read


def read(sources: Iterable[Source], options: FileOptions, tell: Tell = lambda _: None) -> Iterator[Batch | Rounds]:
    """Stream JSON Lines as Batches, and tables as Rounds in the order that they were made. END comes last."""
    for format, files in groupby((_open(source, options) for source in sources), lambda file: _format(file, options)):
        if format == "jsonl":
            for file in files:
                yield from read_lines(file.source, file.chunks)
        else:
            from regretd.files.table.tables import read_tables  # its libraries take a while to load

            yield from read_tables(files, options, tell)
    yield END


def _open(source: Source, options: FileOptions) -> Opened:
    if source.suffix in BINARY_SUFFIXES and not options.format:
        raise source.error("is not a text file. Save it as CSV.")
    return Opened(source, *peek(source.chunks()))


def _format(file: Opened, options: FileOptions) -> Format:
    head = file.head
    if given := options.format or FORMATS.get(file.source.suffix):
        return given
    if options.describes_a_table or head.startswith(PARQUET_MAGIC):
        return "jsonl" if head.lstrip().startswith(b"{") else "table"
    has_separators = any(separator in head for separator in b",;\t")
    return "table" if has_separators and b"{" not in head and not head.startswith(b"[") else "jsonl"


def check_tables(sources: Iterable[Source], options: FileOptions) -> None:
    """Raise what reading the files would."""
    for _ in read(sources, options):
        pass


def keyed_records(
    sources: Iterable[Source], options: FileOptions, tell: Tell = lambda _: None
) -> Iterator[tuple[bytes | None, bytes]]:
    """Yield each event with its learner's key, which takes it straight to its partition."""
    default_key, parser, schedule = options.key.encode() if options.key else None, Parser(Limits()), Schedule(options)
    for part in read(sources, options, tell):
        for steps in schedule.add(part) if isinstance(part, Rounds) else schedule.finish():
            yield from steps.records()
        for value in part.values if isinstance(part, Batch) else ():
            yield parser.apparent_key(None, value) or default_key, value
