"""Carrying clients across a fork. A child has only the thread that forked, so no other may hold a lock just then.

A module that is being imported has a lock too. So those that sockets and numba import at first use are imported here.
"""

import encodings.idna  # noqa: F401
import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack

import numpy.ma  # noqa: F401

from regretd.jit.locks import compiler_lock

_guarded: dict[Callable[[], None], AbstractContextManager[object]] = {}
_guarded_lock = threading.RLock()
_held: list[ExitStack] = []


def guard(renew: Callable[[], None], lock: AbstractContextManager[object]) -> None:
    """From now on, hold the lock across every fork, and call `renew` in the child."""
    with _guarded_lock:
        _guarded[renew] = lock


def release(renew: Callable[[], None]) -> None:
    with _guarded_lock:
        _guarded.pop(renew, None)


def _before() -> None:
    with ExitStack() as locks:
        locks.enter_context(_guarded_lock)
        for lock in _guarded.values():
            locks.enter_context(lock)
        if _guarded:
            locks.enter_context(compiler_lock)  # Last, since the others' holders call kernels.
        _held.append(locks.pop_all())


def _after() -> None:
    _held.pop().close()


def _in_child() -> None:
    _after()
    for renew in _guarded:
        renew()


if hasattr(os, "register_at_fork"):  # Windows cannot fork.
    os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_in_child)
