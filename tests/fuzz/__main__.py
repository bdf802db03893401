"""Fuzz one decoder with atheris: `python -m tests.fuzz events|shapes|state|batches [-max_total_time=120] [CRASH_FILE]`.

Kernels are compiled with bounds checks, into a cache of their own.
"""

import importlib
import os
import re
import sys
import tempfile
from pathlib import Path

import atheris

os.environ |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(Path(tempfile.gettempdir(), "regretd-fuzz-kernels"))}

# numba cannot compile instrumented functions, so modules with kernels are left out.
PACKAGE = Path(importlib.import_module("regretd").__file__).parent
KERNELS = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in PACKAGE.rglob("*.py")
    if re.search(r"^@(kernel|helper|inlined|allocating)", path.read_text(), re.MULTILINE)
]
with atheris.instrument_imports(include=["regretd"], exclude=[*KERNELS, "regretd.jit"]):
    target = importlib.import_module(f"tests.fuzz.{sys.argv[1]}")
importlib.import_module("regretd.streaming.warming").warm_up()

atheris.Setup(sys.argv[:1] + sys.argv[2:], lambda data: target.check(atheris.FuzzedDataProvider(data)))
atheris.Fuzz()
