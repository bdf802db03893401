"""Fuzz one decoder with atheris: `python -m tests.fuzz events|state|batches [-max_total_time=120] [CRASH_FILE]`.

Kernels are compiled with bounds checks, into a cache of their own.
"""

import importlib
import os
import sys
import tempfile
from pathlib import Path

import atheris

os.environ |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(Path(tempfile.gettempdir(), "regretd-fuzz-kernels"))}

# numba cannot compile instrumented functions, so modules with kernels are imported first, or left out.
importlib.import_module("regretd.learning.playing")
KERNELS = ("engine.column", "engine.writing", "streaming.homes", "streaming.kafka.framing")
with atheris.instrument_imports(include=["regretd"], exclude=[f"regretd.{name}" for name in KERNELS]):
    target = importlib.import_module(f"tests.fuzz.{sys.argv[1]}")
importlib.import_module("regretd.streaming.warming").warm_up()

atheris.Setup(sys.argv[:1] + sys.argv[2:], lambda data: target.check(atheris.FuzzedDataProvider(data)))
atheris.Fuzz()
