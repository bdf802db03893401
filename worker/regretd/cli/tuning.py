"""Memory settings for a process that works through large batches."""

import ctypes
import gc
import sys

# glibc's M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_ARENA_MAX. Tables are mapped apart, so that growing leaves no holes.
_MALLOC_SETTINGS = {-1: 64 * 2**20, -3: 7 * 2**20, -8: 1}


def tune_memory() -> None:
    """Call it before any thread starts."""
    gc.set_threshold(50_000)  # A batch makes many objects and few cycles.
    # Left alone, glibc hands each batch's buffers back, and faulting them in again costs a tenth of the CPU.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for setting, value in _MALLOC_SETTINGS.items():
            mallopt(setting, value)
