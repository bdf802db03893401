"""Advice for a command whose optional dependencies are missing."""

import contextlib
from collections.abc import Iterator

from regretd.errors import RegretdError


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        install = f"run `pip install '.[{extra}]'` in regretd's source folder"
        raise RegretdError(f"This needs the extra regretd[{extra}], as {error.name} is missing: {install}") from None
