"""The way in to both formats, for `replay` and `send` alike."""

from collections.abc import Iterator

from regretd.contract.settings import Limits
from regretd.engine.parsing import Parser
from regretd.files.batch import Batch
from regretd.files.jsonlines import read_lines
from regretd.files.options import FORMATS, FileOptions, Format
from regretd.files.rounds import Rounds
from regretd.files.source import Source, peek

BINARY_SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".parquet", ".feather", ".zip"}


def read(source: Source, options: FileOptions) -> Iterator[Batch | Rounds]:
    """Stream a table as Rounds, or JSON Lines as Batches."""
    if source.suffix in BINARY_SUFFIXES and not options.format:
        raise source.error("is not a text file. Save it as CSV.")
    head, chunks = peek(source.chunks())
    if (options.format or FORMATS.get(source.suffix) or _apparent_format(head, options)) == "jsonl":
        return read_lines(source, chunks)

    from regretd.files.table.reader import read_table  # its libraries take a while to load

    return read_table(source, chunks, options)


def _apparent_format(head: bytes, options: FileOptions) -> Format:
    if options.describes_a_table:
        return "jsonl" if head.lstrip().startswith(b"{") else "table"
    has_separators = any(separator in head for separator in b",;\t")
    return "table" if has_separators and b"{" not in head and not head.startswith(b"[") else "jsonl"


def check_table(source: Source, options: FileOptions) -> None:
    """Raise what reading the file as a table would. JSON Lines are never refused for their events."""
    for part in read(source, options):
        if isinstance(part, Batch):
            return


def keyed_records(source: Source, options: FileOptions) -> Iterator[tuple[bytes | None, bytes]]:
    """Yield each event with its learner's key, which takes it straight to its partition."""
    default_key = options.key.encode() if options.key else None
    parser = Parser(Limits())
    for part in read(source, options):
        batch = part.events() if isinstance(part, Rounds) else part
        for key, value in zip(batch.keys, batch.values, strict=True):
            yield parser.apparent_key(key, value) or default_key, value
