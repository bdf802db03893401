"""Stopping with a message before the kernel kills the worker without one. Only Linux gives the figures."""

import re
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from regretd.engine.table import Table
from regretd.errors import RegretdError

_MIB = 2**20
_FOR_A_BATCH = 128 * _MIB
_LOOK_EVERY_S, _LOOK_EVERY_BYTES = 1.0, 8 * _MIB
_UNCAPPED = 2**62
# For each version of cgroups: its line in /proc/self/cgroup, its mount, its cap, and the prefix of a subtree's figures
_CGROUPS = (
    (r"^0::/(.*)", "sys/fs/cgroup", "memory.max", ""),
    (r"^\d+:[^:]*\bmemory\b[^:]*:/(.*)", "sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_"),
)


class Memory(NamedTuple):
    needed_bytes: int  # What the worker holds, and what it may take at any moment
    limit_bytes: int  # What it holds, and what its tightest cap has left


class MemoryWatch:
    def __init__(self, root: Path = Path("/")) -> None:
        self.latest: Memory | None = None
        self._root, self._looked_at_s, self._looked_at_bytes = root, 0.0, 0

    def check(self, tables: Collection[Table], now_s: float) -> None:
        sizes = [table.occupied_bytes for table in tables]
        due = abs(now_s - self._looked_at_s) >= _LOOK_EVERY_S or sum(sizes) >= self._looked_at_bytes + _LOOK_EVERY_BYTES
        if not due or sys.platform != "linux":
            return
        self._looked_at_s, self._looked_at_bytes = now_s, sum(sizes)
        held = _figures(self._root / "proc/self/status").get("RssAnon", 0)
        passing = max(sizes, default=0) + _FOR_A_BATCH  # A table is copied when it grows or is compacted.
        needed, limit = self.latest = Memory(held + passing, held + min(_room(self._root)))
        if needed > limit:
            state = sum(table.committed.size_bytes for table in tables)
            raise RegretdError(
                f"This worker is running out of memory: with {state // _MIB} MiB of state in {len(tables)} partitions "
                f"it needs {needed // _MIB} MiB, and can have {limit // _MIB}. Nothing is lost. Give it more memory, "
                "or add workers. A lower --max-state-bytes then stops the growth"
            )


def _room(root: Path) -> Iterator[int]:
    """What is left of the machine's memory, and of each cap above this process. Cached files make way."""
    machine = _figures(root / "proc/meminfo")
    yield machine.get("MemAvailable", _UNCAPPED) + machine.get("SwapFree", 0)  # A sandbox may hide them.
    for line, mount, cap_file, prefix in _CGROUPS:
        for own in map(Path, re.findall(line, _text(root / "proc/self/cgroup"), re.MULTILINE)):
            for group in (root / mount / each for each in (own, *own.parents)):  # A container sees only the last few.
                if (cap := _text(group / cap_file).strip()).isdecimal() and int(cap) < _UNCAPPED:
                    used = _figures(group / "memory.stat")
                    yield int(cap) - sum(used.get(prefix + name, 0) for name in ("anon", "rss", "shmem"))


def _figures(path: Path) -> dict[str, int]:
    lines = re.findall(r"^(\w+):?\s+(\d+)( kB)?$", _text(path), re.MULTILINE)
    return {name: int(number) * (1024 if unit else 1) for name, number, unit in lines}


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
