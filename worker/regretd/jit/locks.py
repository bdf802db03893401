"""numba's one lock, which a thread holds while it compiles a kernel or loads one from the cache."""

from numba.core.compiler_lock import global_compiler_lock as compiler_lock

__all__ = ["compiler_lock"]
