"""Downloads, kept in the user's cache folder."""

import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from regretd.errors import RegretdError


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """The cache's folder of this name, which `fill` is given empty on first use.

    Concurrent first runs take turns, and what an interrupted one left is thrown away.
    """
    folder = user_cache_path("regretd") / name
    complete = folder / ".complete"
    if complete.exists():
        return folder
    try:
        with FileLock(f"{folder}.lock"):
            if not complete.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                complete.touch()
    except Exception as error:  # The download libraries share no narrower class.
        raise RegretdError(f"Cannot install {name} in {folder.parent}: {error}") from error
    return folder


def progress_bar() -> Progress:
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    return Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
