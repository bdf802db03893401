"""What `replay` and `send` share: the files, the flags that describe them, and the progress bar."""

import dataclasses
import functools
import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import click

from regretd.cli.extras import needs_extra
from regretd.cli.tuning import tune_memory
from regretd.errors import BadSettings
from regretd.files.options import FORMATS, DateOrder, DecimalMark, FileOptions, Format, Meaning
from regretd.files.source import Source


def _key(_: click.Context, __: click.Parameter, key: str | None) -> str | None:
    if key is not None and (not key or key.encode(errors="replace").decode() != key):
        raise click.BadParameter("it must be text that is not empty.")
    return key


def _encoding(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    try:
        return name and io.TextIOWrapper(io.BytesIO(), name).encoding
    except LookupError:
        raise click.BadParameter(f"{name!r} is not a known encoding. Try utf-8, utf-16 or cp1252.") from None


def _separator(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    text = "\t" if text in ("tab", r"\t") else text
    if text is not None and (len(text) != 1 or text in '"\r\n '):
        raise click.BadParameter("it must be 'tab', or one character other than a quote or a space.")
    return text


def _column(role: str, help: str) -> Any:
    return click.option(f"--{role}-column", metavar="COLUMN", help=help)


def _columns(role: str, help: str) -> Any:
    flag, name = f"--{role}-column", f"{role}_columns"
    return click.option(flag, name, metavar="COLUMN", multiple=True, help=f"{help} Repeatable.")


PARAMETERS = [
    click.argument(
        "paths",
        metavar="FILE...",
        nargs=-1,
        required=True,
        type=click.Path(exists=True, dir_okay=False, allow_dash=True),
    ),
    click.option(
        "--key", callback=_key, help="The learner of rows, or of events that name none.  [default: a table's file name]"
    ),
    _columns("key", "A column that names each row's learner. Several are joined with /."),
    _column("id", "The column with each row's id, which its decision repeats."),
    _columns("context", "For routing, a column that describes each request, such as its tenant."),
    _columns("only", "Take just these for experts, by name or glob."),
    _columns("ignore", "A column that is not an expert, by name, glob or position."),
    _columns("expert", "An expert that merely looks like something else."),
    click.option("--where", metavar="COLUMN=VALUE", multiple=True, help="Read only such rows. Repeatable."),
    click.option(
        "--as",
        "meaning",
        type=click.Choice(get_args(Meaning)),
        default="losses",
        show_default=True,
        help="What the cells are. A reward r is the loss 1 - r.",
    ),
    _column("outcome", "The experts' cells are forecasts of this column."),
    _column("made", "When each row's forecasts or choice were made. Rows are sorted by it."),
    _column("known", "When each row's outcome was known."),
    click.option(
        "--delay",
        metavar="N",
        type=click.IntRange(0, 10**9),
        help="In place of --known-column: N more rows of a key come before an outcome is known.",
    ),
    _column("model", "In a long table, the column that names each row's expert."),
    _column("value", "In a long table or a log, the column with the loss, reward or forecast."),
    _column("choice", "In a log, the column that names the expert that was chosen."),
    _column("probability", "In a log, the chance that the choice had."),
    click.option("--format", type=click.Choice(get_args(Format)), help="For files whose name does not tell."),
    click.option("--encoding", callback=_encoding, help="A table's encoding, if not UTF-8, UTF-16 or Windows-1252."),
    click.option(
        "--separator",
        metavar="CHARACTER",
        callback=_separator,
        help="A table's separator, or 'tab'.  [default: detected]",
    ),
    click.option(
        "--decimal", type=click.Choice(get_args(DecimalMark)), help="A table's decimal mark.  [default: detected]"
    ),
    click.option(
        "--date-order", type=click.Choice(get_args(DateOrder)), help="For dates like 01/02/2024.  [default: detected]"
    ),
    click.option(
        "--header-line",
        metavar="LINE",
        type=click.IntRange(min=1),
        help="The line of a table's header.  [default: detected]",
    ),
]


def file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add FILE... and the flags of FileOptions. The command gets `paths` and `options`."""

    @functools.wraps(command)
    def with_options(paths: tuple[str, ...], **arguments: Any) -> None:
        options = FileOptions(**{field.name: arguments.pop(field.name) for field in dataclasses.fields(FileOptions)})
        options.check(bandit=arguments.get("bandit", False))
        if options.describes_a_table:
            require_a_table(paths, options, "A table's flags were given")
        tune_memory()
        with needs_extra("tables"):
            command(paths=paths, options=options, **arguments)

    for parameter in reversed(PARAMETERS):
        with_options = parameter(with_options)
    return with_options


def may_have_tables(paths: tuple[str, ...], options: FileOptions) -> bool:
    return any((options.format or FORMATS.get(Source(path).suffix)) != "jsonl" for path in paths)


def tell(reading: str) -> None:
    click.echo(reading, err=True)


def require_a_table(paths: tuple[str, ...], options: FileOptions, complaint: str) -> None:
    if not may_have_tables(paths, options):
        raise BadSettings(f"{complaint}, but the files are JSON Lines. If they are tables, add --format table.")


def as_flags(options: FileOptions) -> list[str]:
    """The words that would give these options again."""
    words = []
    for parameter in click.get_current_context().command.params:
        name = parameter.name or ""
        if (value := getattr(options, name, None)) != getattr(FileOptions(), name, None):
            for one in value if isinstance(value, tuple) else [value]:
                words += [parameter.opts[0], "tab" if one == "\t" else str(one)]
    return words


@contextmanager
def opened(paths: tuple[str, ...], title: str, show_progress: bool = True) -> Iterator[list[Source]]:
    """The files as sources. While they are read, a terminal shows how far."""
    if not (show_progress and sys.stderr.isatty() and not ("-" in paths and sys.stdin.isatty())):
        yield [Source(path) for path in paths]
        return

    from rich.console import Console
    from rich.progress import Progress

    is_sized = all(Source(path).is_regular for path in paths)
    with Progress(console=Console(stderr=True, soft_wrap=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(title, total=sum(Path(path).stat().st_size for path in paths) if is_sized else None)
        yield [Source(path, functools.partial(progress.advance, task)) for path in paths]
