"""`regretd replay`: the engine on files, with no broker."""

import json
import os
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from regretd.cli.extras import needs_extra
from regretd.cli.file_options import as_flags, file_options, may_have_tables, opened, require_a_table, tell
from regretd.cli.options import flag, settings_options
from regretd.contract.settings import LearnerSettings, Limits
from regretd.errors import BadSettings, RegretdError
from regretd.files.batch import Batch
from regretd.files.options import FORMATS, FileOptions
from regretd.files.source import Source

if TYPE_CHECKING:
    from regretd.files.replay import Replay
    from regretd.files.rounds import Rounds

OUTPUT_FILE = click.Path(dir_okay=False, readable=False, writable=True, path_type=Path)


@click.command()
@file_options
@click.option("--bandit", is_flag=True, help="Backtest routing: ask, then reveal the drawn expert's cell alone.")
@click.option(
    "--report",
    type=OUTPUT_FILE,
    metavar="FILE.html|FILE.json",
    help="In place of the decisions, write a page of figures and plots, or the figures as data.",
)
@click.option("--export", type=OUTPUT_FILE, help="Write the learners, as they end, as restore events.")
@settings_options(settings=LearnerSettings, limits=Limits)
def replay(
    paths: tuple[str, ...],
    options: FileOptions,
    bandit: bool,
    report: Path | None,
    export: Path | None,
    settings: LearnerSettings,
    limits: Limits,
) -> None:
    """Run JSON Lines files or tables (CSV, TSV, Parquet) through the daemon's engine, with no broker.

    A FILE may be gzipped, and - is standard input. Decisions go to standard output and rejections to standard
    error, both as JSON Lines. The exit status is 1 if any event was rejected.
    """
    _check_outputs(paths, report, export)
    if bandit:
        require_a_table(paths, options, "--bandit needs a table")

    from regretd.engine import backup
    from regretd.files.fair_start import FairStart
    from regretd.files.reading import read
    from regretd.files.replay import Replay

    main = Replay(settings, limits, options, bandit, lambda rejection: print(json.dumps(rejection), file=sys.stderr))
    fair = FairStart(main) if export and options.action == "loss" else None
    with opened(paths, "Replaying", show_progress=bool(report) or not sys.stdout.isatty()) as sources:
        parts = read(sources, options, tell)
        parts = fair.following(parts) if fair else parts
        if report:
            _report(report, paths, main, parts)
        else:
            _decide(main, parts, to_the_end=bool(export))
    if export:
        learners = main.engine.table
        if fair and fair.is_needed:
            learners = fair.replay.engine.table
            tell("The log gave some experts easier rounds than others, so the export has learnt from a fair sample.")
        _write(export, (line + b"\n" for line in backup.export(learners)))
    if main.rejected:
        sys.exit(1)


def _decide(main: Replay, parts: Iterable[Batch | Rounds], to_the_end: bool) -> None:
    for part in parts:
        is_heard = [_print(decisions.lines()) for decisions in main.decisions(part)]
        if not all(is_heard) and not to_the_end:
            return


def _report(path: Path, paths: tuple[str, ...], main: Replay, parts: Iterable[Batch | Rounds]) -> None:
    from regretd.files.report import findings
    from regretd.files.report.study import Study

    if is_page := path.suffix.lower() != ".json":
        with needs_extra("report"):
            from regretd.files.report.page import Origin, render

    study = Study(main, may_have_tables(paths, main.options))
    for part in parts:
        study.play(part)
    sections, files = findings.sections_of(study), [Path(Source(each).name).name for each in paths]
    if not is_page:
        _write(path, [findings.as_json(study, sections, files)])
        return
    flags = _settings_as_flags(main.settings, main.engine.limits)
    again = [*paths, *as_flags(main.options), *["--bandit"] * main.bandit, *flags, "--export", "learners.jsonl"]
    run, export = shlex.join(["regretd", "run", *flags]), shlex.join(["regretd", "replay", *again]) + " > /dev/null"
    _write(path, [render(study, sections, Origin(files, run, export)).encode(errors="replace")])


def _check_outputs(paths: tuple[str, ...], report: Path | None, export: Path | None) -> None:
    """Find out now, not after a long run. A forgotten file name must not cost the user the next argument."""
    if report and report.suffix.lower() not in (".html", ".htm", ".json"):
        raise BadSettings(f"--report needs the name of an .html or a .json file to write, not {report}.")
    if export and (FORMATS.get(export.suffix.lower()) == "table" or export.suffix.lower() in (".gz", ".html")):
        raise BadSettings(f"--export writes plain JSON Lines. Name a file such as learners.jsonl, not {export}.")
    if report and export and report.resolve() == export.resolve():
        raise BadSettings(f"--report and --export both name {report}. Give each a file of its own.")
    if report and report.suffix.lower() == ".json" and report.is_file() and not _may_replace(report):
        raise BadSettings(f"{report} exists, and is no report. Write to another file, or remove it.")
    for output in filter(None, [report, export]):
        if not output.parent.is_dir():
            raise BadSettings(f"{output} cannot be written: there is no folder {output.parent}.")
        if output.exists() and any(path != "-" and output.samefile(path) for path in paths):
            raise BadSettings(f"{output} is one of the files to read. Write to another.")


def _may_replace(report: Path) -> bool:
    """A file of events may end in .json too."""
    with report.open("rb") as file:
        opening = b"".join(file.read(16).split())
    return not opening or opening.startswith(b'{"files":')


def _print(lines: bytes) -> bool:
    """Write to standard output, and say whether it still has a reader."""
    try:
        sys.stdout.buffer.write(lines)
        sys.stdout.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains when it flushes at exit
        if not isinstance(error, BrokenPipeError):
            raise RegretdError(f"The decisions cannot be written: {error.strerror}.") from error
        return False
    return True


def _write(path: Path, chunks: Iterable[bytes]) -> None:
    try:
        with path.open("wb") as file:
            file.writelines(chunks)
    except OSError as error:
        raise RegretdError(f"{path} cannot be written: {error.strerror}.") from error


def _settings_as_flags(settings: LearnerSettings, limits: Limits) -> list[str]:
    words, changed = [], settings.model_dump(exclude_unset=True) | limits.model_dump(exclude_defaults=True)
    for name, value in changed.items():
        value = json.dumps(value) if isinstance(value, dict) else value
        values = [] if isinstance(value, bool) else value if isinstance(value, tuple) else [value]
        words += [flag(name if value is not False else f"no_{name}"), *(str(one).removesuffix(".0") for one in values)]
    return words
