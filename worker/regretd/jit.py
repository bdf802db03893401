"""How functions become cached numba kernels."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Octets = NDArray[np.uint8]

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function on its first call, and keep the result on disk."""
    return _compile(function)


def leaf(function: Function) -> Function:
    """A kernel that allocates nothing. It can skip reference counts, which cost as much as a round's arithmetic."""
    return _compile(function, _nrt=False)


def inlined(function: Function) -> Function:
    """A helper that is pasted into its callers, and so may hand slices to a leaf."""
    return _compile(function, inline="always")


def _compile(function: Function, **options: bool | str) -> Function:
    # numba's cache notices a change to a kernel's own file only. This name makes it notice its neighbours too.
    function.__qualname__ += "_" + _kernel_sources_digest(Path(function.__code__.co_filename).parent)
    compiled = numba.njit(function, error_model="numpy", **options)
    with contextlib.suppress(RuntimeError):  # No folder is writable: compile at each start.
        compiled.enable_caching()
    return cast(Function, compiled)


@functools.cache
def _kernel_sources_digest(folder: Path) -> str:
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(b"".join(text for text in sources if b"regretd.jit" in text)).hexdigest()[:8]
