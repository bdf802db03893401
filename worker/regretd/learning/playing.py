"""Playing a tape: any run of steps, for learners of any shape, in one call.

The pool holds rows and memos end to end. Each step names its form, and its row and memo by their place in the pool.
"""

import contextlib
import functools
import importlib
from typing import Any

import numpy as np
import threadpoolctl
from numpy.typing import NDArray

from regretd.jit import Floats, inlined, kernel, leaf
from regretd.learning import layout as at
from regretd.learning import matrix, scalar
from regretd.learning.layout import Form

Forms = NDArray[Any]

ENTRIES = {1: np.empty(0), 2: np.empty(0, np.complex128)}  # By parts: an array of the right type

_NEVER_THREADED = 16  # A dimension
_AS_IT_IS = contextlib.nullcontext()


def one_thread(dimension: int) -> contextlib.AbstractContextManager[Any]:
    """Keep BLAS to one thread, since their number changes the last bits of its results."""
    return _AS_IT_IS if dimension <= _NEVER_THREADED else _thread_pools().limit(limits=1)


@functools.cache
def _thread_pools() -> Any:
    importlib.import_module("scipy.linalg")  # Only libraries that are loaded can be found.
    return threadpoolctl.ThreadpoolController()


@kernel
def play(pool_bytes: bytearray, tape_bytes: bytearray, forms: Forms) -> Floats:
    """Carry out the scalar steps. Returns the answers of all steps, those of matrix steps still blank."""
    pool, tape = np.frombuffer(pool_bytes, np.float64), np.frombuffer(tape_bytes, np.float64)
    length = widest = start = 0
    while start < len(tape):
        form = forms[int(tape[start])]
        length, widest = length + form.answers, max(widest, form.experts)
        start += at.STEP_HEADER + form.arguments
    answers = np.zeros(length + widest)
    _play_scalars(pool, tape, forms, answers, answers[length:])
    return answers[:length]


@leaf
def _play_scalars(pool: Floats, tape: Floats, forms: Forms, answers: Floats, scratch: Floats) -> None:
    while len(tape):
        form = forms[int(tape[at.FORM])]
        if form.answers:
            answers[at.ANSWER_FORM] = tape[at.FORM]
        if form.kind != at.MATRIX and form.operation != at.SKIP:
            row, given, memo = _operands(pool, tape, form)
            scalar.step(row, form, given, memo, answers[: form.answers], scratch[: form.experts])
        tape, answers = tape[at.STEP_HEADER + form.arguments :], answers[form.answers :]


@kernel
def play_matrices(
    pool_bytes: bytearray, tape_bytes: bytearray, forms: Forms, answers: Floats, like: NDArray[Any]
) -> None:
    """Carry out the steps of the real or of the complex matrix learners, as `like` says."""
    pool, tape = np.frombuffer(pool_bytes, np.float64), np.frombuffer(tape_bytes, np.float64)
    while len(tape):
        form = forms[int(tape[at.FORM])]
        if form.kind == at.MATRIX and 8 * form.parts == like.itemsize:
            row, given, memo = _operands(pool, tape, form)
            matrix.step(row, form, given, memo, answers[: form.answers], like)
        tape, answers = tape[at.STEP_HEADER + form.arguments :], answers[form.answers :]


@inlined
def _operands(pool: Floats, tape: Floats, form: Form) -> tuple[Floats, Floats, Floats]:
    row, memo = int(tape[at.ROW]), int(tape[at.MEMO])
    memo_end = memo if memo == at.NO_MEMO else memo + at.MEMO_HEADER + int(pool[memo + at.LENGTH])
    given = tape[at.STEP_HEADER : at.STEP_HEADER + form.arguments]
    return pool[row : row + form.row_length], given, pool[memo:memo_end]
