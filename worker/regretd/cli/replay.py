"""`regretd replay`: the engine on files, with no broker."""

import json
import os
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path

import click

from regretd.cli.extras import needs_extra
from regretd.cli.file_options import as_flags, file_options, opened, require_a_table
from regretd.cli.options import flag, settings_options
from regretd.cli.tuning import tune_memory
from regretd.contract.settings import LearnerSettings, Limits
from regretd.errors import BadSettings, RegretdError
from regretd.files.options import FORMATS, FileOptions

OUTPUT_FILE = click.Path(dir_okay=False, readable=False, writable=True, path_type=Path)


@click.command()
@file_options
@click.option("--bandit", is_flag=True, help="Backtest routing: ask, then reveal the drawn expert's cell alone.")
@click.option(
    "--report",
    type=OUTPUT_FILE,
    metavar="FILE.html",
    help="Write a page of figures and plots in place of the decisions.",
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
    """Run JSON Lines files or tables (CSV, TSV) through the daemon's engine, with no broker.

    A FILE may be gzipped, and - is standard input. Decisions go to standard output and rejections to standard
    error, both as JSON Lines. The exit status is 1 if any event was rejected.
    """
    _check_outputs(paths, report, export)
    if bandit:
        _check_bandit(paths, options)

    from regretd.engine import backup
    from regretd.files.reading import read
    from regretd.files.replay import Replay

    tune_memory()

    def new_replay(defaults: LearnerSettings) -> Replay:
        return Replay(defaults, limits, options.key, bandit)

    study = None
    if report:
        with needs_extra("report"):
            from regretd.files.report.page import Origin, render
            from regretd.files.report.study import Study
        study = Study(settings, new_replay)

    main = new_replay(settings)
    any_rejected = False
    with opened(paths, "Replaying", show_progress=bool(report) or not sys.stdout.isatty()) as sources:
        for part in (part for source in sources for part in read(source, options)):
            is_heard = True
            for played in main.play(part):
                any_rejected |= bool(played.rejections)
                sys.stderr.write("".join(json.dumps(rejection) + "\n" for rejection in played.rejections))
                if study:
                    study.observe(played)
                else:
                    is_heard &= _print(played.decisions.lines())
            if study:
                study.try_half_lives(part)
            if not is_heard and not export:
                break

    if export:
        _write(export, (line + b"\n" for line in backup.export(main.engine.table)))
    if report and study:
        flags = _settings_as_flags(settings, limits)
        again = [*paths, *as_flags(options), *["--bandit"] * bandit, *flags, "--export", "learners.jsonl"]
        origin = Origin(
            files=[Path(source.name).name for source in sources],
            rewards=options.meaning == "rewards",
            run_command=shlex.join(["regretd", "run", *flags]),
            export_command=shlex.join(["regretd", "replay", *again]) + " > /dev/null",
        )
        _write(report, [render(study, origin).encode(errors="replace")])
    if any_rejected:
        sys.exit(1)


def _check_bandit(paths: tuple[str, ...], options: FileOptions) -> None:
    require_a_table(paths, options, "--bandit needs a table")
    if options.outcome_column or options.meaning == "vector":
        raise BadSettings("--bandit needs a table of losses or rewards, not of forecasts or vectors.")


def _check_outputs(paths: tuple[str, ...], report: Path | None, export: Path | None) -> None:
    """Find out now, not after a long run. A forgotten file name must not cost the user the next argument."""
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise BadSettings(f"--report needs the name of an .html file to write, not {report}.")
    if export and (FORMATS.get(export.suffix.lower()) == "table" or export.suffix.lower() in (".gz", ".html")):
        raise BadSettings(f"--export writes plain JSON Lines. Name a file such as learners.jsonl, not {export}.")
    for output in filter(None, [report, export]):
        if not output.parent.is_dir():
            raise BadSettings(f"{output} cannot be written: there is no folder {output.parent}.")
        if output.exists() and any(path != "-" and output.samefile(path) for path in paths):
            raise BadSettings(f"{output} is one of the files to read. Write to another.")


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
