"""A progress bar for reading the state topic."""

import contextlib
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def reading_state() -> Iterator[Callable[[int, int], None]]:
    """On standard error, and only if that is a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False) as bar:
        task = bar.add_task("Reading the state", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
