"""How functions become cached numba kernels."""

import contextlib
import functools
import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core import event, types
from numpy.typing import NDArray

from regretd.jit.pipeline import HelperCompiler

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Octets = NDArray[np.uint8]
Item = Any  # One element of an array with named fields


_HELPER = {"no_cpython_wrapper": True, "pipeline_class": HelperCompiler}
_SOURCES = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (regretd[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiled at its first call, and kept on disk. It allocates nothing, so it can skip reference counts."""
    # numba's cache notices a change to a kernel's own file only. This name makes it notice all that the file imports.
    function.__qualname__ += "_" + sources_digest(Path(function.__code__.co_filename))
    compiled = _compile(function, _nrt=False)
    with contextlib.suppress(RuntimeError):  # No folder is writable: compile at each start.
        compiled.enable_caching()
    return cast(Function, compiled)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that only kernels call. It is compiled as a part of each."""
    return cast(Function, _compile(function, _nrt=False, **_HELPER))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that is too small to be worth a call."""
    return cast(Function, _compile(function, _nrt=False, forceinline=True, **_HELPER))


def allocating[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that may make arrays."""
    return cast(Function, _compile(function, _nrt=True, **_HELPER))


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    compiled = numba.njit(function, error_model="numpy", no_cfunc_wrapper=True, **options)
    # Left alone, numba would compile a function again for each constant that it is given.
    typed = compiled.get_call_template
    compiled.get_call_template = lambda arguments, named: typed(tuple(map(types.unliteral, arguments)), named)
    if "pipeline_class" in options:
        compiled._insert, compiled._compile_for_args = lambda *_: None, _refuse
    return compiled


def _refuse(*arguments: Any) -> None:
    raise TypeError("only kernels can call a helper")


@functools.cache
def sources_digest(path: Path) -> str:
    """Of a file and of the package's modules that it imports, directly or not."""
    found = [path]
    for each in found:
        found += [imported for imported in _imports(each) if imported not in found]
    texts = b"".join(map(_source, found))
    return hashlib.sha256(texts + b"%d" % bool(numba.config.BOUNDSCHECK)).hexdigest()[:8]


@functools.cache
def _source(path: Path) -> bytes:
    return path.read_bytes()


@functools.cache
def _imports(path: Path) -> list[Path]:
    candidates = []
    for module, names in _IMPORT.findall(_source(path).decode()):
        folder = _SOURCES.joinpath(*module.split("."))
        candidates += [folder.with_suffix(".py"), folder / "__init__.py"]
        if folder.is_dir():
            candidates += [folder / f"{name}.py" for name in re.findall(r"\w+", names)]
    return [candidate for candidate in dict.fromkeys(candidates) if candidate.is_file()]


class _Notice(event.Listener):  # type: ignore[misc]
    """Tells a person at a terminal why nothing seems to happen."""

    told = False

    def on_start(self, compiling: Any) -> None:
        if not self.told and compiling.data["dispatcher"].py_func.__module__.startswith("regretd."):
            self.told = True
            if sys.stderr and sys.stderr.isatty():
                print("regretd is compiling its kernels. It takes some seconds, and is done once.", file=sys.stderr)

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Notice())
