"""Hermitian matrices, held flat: making one from its spectrum, and mending one that its sender has rounded.

numba compiles each function once for real and once for complex entries, and binds `eigh` to scipy's LAPACK.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretd.errors import Unfit
from regretd.jit import Floats, allocating, helper
from regretd.learning import core
from regretd.learning.layout import Plan, Round

Entries = NDArray[Any]  # float64 or complex128

_ROUNDED = 1e-4  # Times sqrt n: how far senders' rounding may take a matrix from Hermitian, or outside the range


@allocating
def decompose(matrix: Entries, n: int) -> tuple[Floats, Entries]:
    """The eigenvalues, least first, and their vectors as columns."""
    spectrum, basis = np.linalg.eigh(matrix.reshape(n, n))
    return spectrum, basis


@allocating
def compose(basis: Entries, spectrum: Floats, matrix: Entries) -> None:
    """matrix = V diag(spectrum) V*, exactly Hermitian."""
    n = len(spectrum)
    weighted = np.empty((n, n), basis.dtype)
    for k in range(n):
        # A weight this small adds nothing, and would bring slow subnormal products.
        weight = spectrum[k] if abs(spectrum[k]) > 1e-200 else 0.0
        for j in range(n):
            weighted[k, j] = weight * basis[j, k].conjugate()
    np.dot(basis, weighted, matrix.reshape(n, n))
    for i in range(n):
        matrix[i * n + i] = matrix[i * n + i].real
        for j in range(i):
            matrix[j * n + i] = matrix[i * n + j].conjugate()


@allocating
def mend_loss(loss: Entries, plan: Plan, round: Round) -> float:
    """Make it exactly Hermitian and within range. Returns its eigenvalues' spread, if that had to be found."""
    n, width = round.size, plan.high - plan.low
    if not _symmetrise(loss, round, width):
        raise Unfit(
            "not_hermitian", "matrix{entry} differs from the conjugate of matrix{mirror} by {skew}; send (M + M*) / 2"
        )
    if math.isinf(width):
        return math.inf
    least, greatest = _clip(loss, n, plan.low, plan.high)
    slack = _ROUNDED * math.sqrt(n) * width
    if least < plan.low - slack or greatest > plan.high + slack:
        round.fault = least if least < plan.low - slack else greatest
        raise Unfit("out_of_range", "matrix has the eigenvalue {fault}, {outside}")
    return float(max(min(greatest, plan.high) - max(least, plan.low), 0.0))


@allocating
def mend_density(rho: Entries, round: Round) -> None:
    n = round.size
    if not _symmetrise(rho, round, 1.0):
        raise Unfit(
            "not_hermitian",
            "served.distribution{entry} differs from the conjugate of served.distribution{mirror} by {skew}; "
            "send (M + M*) / 2",
        )
    if abs(_trace(rho, n) - 1) > core.SUM_TOLERANCE or _clip(rho, n, 0.0, 1.0)[0] < -core.SUM_TOLERANCE:
        raise Unfit("out_of_range", "served.distribution is no density matrix; send rho as it was published")
    core.scale(rho, 1 / _trace(rho, n))


@helper
def _trace(matrix: Entries, n: int) -> float:
    total = 0.0
    for i in range(n):
        total += matrix[i * n + i].real
    return total


@helper
def _symmetrise(matrix: Entries, round: Round, width: float) -> bool:
    """Replace M by (M + M*) / 2, and say whether that was only rounding. Its worst entry is left in the round."""
    n, largest, round.fault = round.size, 0.0, 0.0
    for i in range(n):
        for j in range(i, n):
            upper, mirrored = matrix[i * n + j], matrix[j * n + i].conjugate()
            largest = max(largest, abs(upper), abs(mirrored))
            if abs(upper - mirrored) > round.fault:
                round.fault, round.line, round.column = abs(upper - mirrored), i, j
            matrix[i * n + j] = (upper + mirrored) * 0.5
            matrix[j * n + i] = matrix[i * n + j].conjugate()
    return round.fault <= _ROUNDED * math.sqrt(n) * (largest if math.isinf(width) else width)


@allocating
def _clip(matrix: Entries, n: int, low: float, high: float) -> tuple[float, float]:
    """Move M's eigenvalues into [low, high]. Returns the least and the greatest that it had."""
    spectrum, basis = decompose(matrix, n)
    least, greatest = spectrum[0], spectrum[-1]
    if least < low or greatest > high:
        for k in range(n):
            spectrum[k] = min(max(spectrum[k], low), high)
        compose(basis, spectrum, matrix)
    return least, greatest
