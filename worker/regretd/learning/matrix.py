"""Matrix multiplicative weights: the experts are the unit vectors, and rho = exp(R / tau) / trace.

numba compiles each function once for real and once for complex learners, and binds `eigh` to scipy's LAPACK.
A row keeps rho and psi from its last round, so a round takes one decomposition.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretd.jit import Floats, kernel, leaf
from regretd.learning import core
from regretd.learning import layout as at
from regretd.learning.layout import Form

Entries = NDArray[Any]  # float64 or complex128

ROUNDING = 8 * 2.0**-52


@kernel
def step(row: Floats, form: Form, given: Floats, memo: Floats, answer: Floats, like: Entries) -> None:
    """Apply one step and write its answer. `like` gives the type of the entries; a memo holds rho, then the choice."""
    n, operation = form.experts, form.operation
    entries, remembered = row[at.HEADER :].view(like.dtype), memo[at.MEMO_HEADER :].view(like.dtype)
    regret, rho, mean = entries[: n * n], entries[n * n : 2 * n * n], entries[2 * n * n :]

    spread = 0.0
    if operation == at.LOSSES:
        spread = _add_regret(row, regret, rho, remembered, given[1:].view(like.dtype), given[0], n)
    elif operation == at.VECTOR:
        loss = np.empty(n * n, like.dtype)
        _reward(row, form, mean, given.view(like.dtype), loss)
        spread = _add_regret(row, regret, rho, remembered, loss, 1.0, n)

    spectrum, basis = np.linalg.eigh(regret.reshape(n, n))
    _tie_leaders(spectrum)
    p = np.empty(n)
    if operation == at.LOSSES or operation == at.VECTOR:
        row[at.PSI], kept = core.tune(row, form, spectrum, row[at.PSI], spread, p)
        core.scale(regret, kept)
        _compose(basis, p, rho)
        row[at.REGRET] = spectrum[-1]
    else:
        core.softmax(spectrum, row[at.TAU], spectrum, p)
    core.report(row, form, answer)

    choice = np.zeros(n, like.dtype)
    if operation == at.REPEAT:
        rho, choice, answer[at.ANSWER_CHANCE] = remembered[: n * n], remembered[n * n :], memo[at.CHANCE]
    elif operation != at.REPORT:
        answer[at.ANSWER_CHANCE] = _draw(row, rho, basis, p, choice, np.empty(n))
    if operation == at.ASK and len(memo):
        memo[at.SERIAL], memo[at.CHANCE] = row[at.DRAWS], answer[at.ANSWER_CHANCE]
        for i in range(len(remembered)):
            remembered[i] = rho[i] if i < n * n else choice[i - n * n]

    end = _write(answer, at.ANSWER_HEADER, choice, form.parts)
    if not form.leaders:
        _write(answer, end, rho, form.parts)
    direction = np.empty(n, like.dtype)
    for rank in range(form.leaders):
        _direction(basis, n - 1 - rank, direction)
        end = _write(answer, end, direction, form.parts) + 1
        answer[end - 1] = p[n - 1 - rank]


@leaf
def _reward(row: Floats, form: Form, mean: Entries, x: Entries, loss: Entries) -> None:
    """Online PCA: M = I - x x* / |x|^2, with x taken from the mean of the earlier vectors if centred."""
    n, largest, squared = len(x), 0.0, 0.0
    for i in range(n):
        if form.centred:
            x[i] -= mean[i]
            mean[i] += x[i] * (1 / (row[at.COUNT] + 1))
        largest = max(largest, abs(x[i]))
    row[at.COUNT] = (row[at.COUNT] + 1) * form.decay
    shrink = 1 / max(largest, 1e-300)  # So that no square underflows.
    for i in range(n):
        x[i] *= shrink
        squared += x[i].real ** 2 + x[i].imag ** 2
    weight = 1 / squared if squared else 0.0
    for i in range(n):
        for j in range(n):
            loss[i * n + j] = (i == j) - x[i] * x[j].conjugate() * weight


@leaf
def _add_regret(
    row: Floats, regret: Entries, rho: Entries, served: Entries, loss: Entries, spread: float, n: int
) -> float:
    """R += Tr(rho M) I - M. Returns an upper bound on the spread of M's eigenvalues, no larger than `spread`."""
    for i in range(min(len(served), n * n)):
        if abs(served[i] - rho[i]) > core.SAME_DISTRIBUTION:
            rho, row[at.THEOREM] = served, at.VOID
            break
    level, excess, squared = 0.0, 0.0, 0.0
    for i in range(n):
        level += (loss[i * n + i].real - level) / (i + 1)
    for i in range(n):
        loss[i * n + i] -= level
    for i in range(n * n):
        excess += rho[i].real * loss[i].real + rho[i].imag * loss[i].imag
        squared += loss[i].real ** 2 + loss[i].imag ** 2
    row[at.ROUNDS] += 1
    row[at.LOSS] += level
    if math.sqrt(squared) <= ROUNDING * n * abs(level):  # A multiple of I favours no direction.
        return 0.0
    row[at.LOSS] += excess
    for i in range(n * n):
        regret[i] -= loss[i]
    for i in range(n):
        regret[i * n + i] += excess
    return min(spread, math.sqrt(2 * squared))


@leaf
def _tie_leaders(spectrum: Floats) -> None:
    top = spectrum[-1]
    noise = ROUNDING * len(spectrum) * max(abs(top), abs(spectrum[0]))
    for i in range(len(spectrum)):
        if top - spectrum[i] <= noise:
            spectrum[i] = top


@kernel
def _compose(basis: Entries, spectrum: Floats, matrix: Entries) -> None:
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


@leaf
def _draw(row: Floats, rho: Entries, basis: Entries, p: Floats, choice: Entries, diagonal: Floats) -> float:
    """Draw j with probability rho_jj, and choose column j of sqrt(rho) at unit length. Then E[v v*] = rho."""
    n, squared = len(p), 0.0
    for j in range(n):
        diagonal[j] = rho[j * n + j].real
    j = core.draw(row, diagonal)
    for k in range(n):
        weight = math.sqrt(p[k]) * basis[j, k].conjugate()
        for i in range(n):
            choice[i] += weight * basis[i, k]
    for i in range(n):
        squared += choice[i].real ** 2 + choice[i].imag ** 2
    core.scale(choice, 1 / math.sqrt(squared))
    return float(diagonal[j])


@leaf
def _direction(basis: Entries, k: int, direction: Entries) -> None:
    """Eigenvector k, turned so that the first of its largest entries is positive, whichever sign LAPACK gave it."""
    pivot = basis[0, k]
    for i in range(len(direction)):
        if abs(basis[i, k]) > abs(pivot) * (1 + 1e-6):
            pivot = basis[i, k]
    for i in range(len(direction)):
        direction[i] = basis[i, k] * pivot.conjugate() * (1 / abs(pivot))


@leaf
def _write(answer: Floats, start: int, entries: Entries, parts: int) -> int:
    """Write the real parts, then any imaginary ones, and return where they end."""
    for i in range(len(entries)):
        answer[start + i] = entries[i].real + 0.0  # Adding 0 turns -0.0 into 0.0.
        if parts == 2:
            answer[start + len(entries) + i] = entries[i].imag + 0.0
    return start + parts * len(entries)


@leaf
def symmetrise(matrix: Entries) -> tuple[float, float, int]:
    """Replace M by (M + M*) / 2. Returns its largest entry, its largest |M_ij - conj M_ji|, and that i n + j."""
    n, largest, skew, worst = len(matrix), 0.0, 0.0, 0
    for i in range(n):
        for j in range(i, n):
            upper, mirrored = matrix[i, j], matrix[j, i].conjugate()
            largest = max(largest, abs(upper), abs(mirrored))
            if abs(upper - mirrored) > skew:
                skew, worst = abs(upper - mirrored), i * n + j
            matrix[i, j] = (upper + mirrored) * 0.5
            matrix[j, i] = matrix[i, j].conjugate()
    return largest, skew, worst


@kernel
def clip(matrix: Entries, low: float, high: float) -> tuple[float, float]:
    """Move M's eigenvalues into [low, high]. Returns the least and the greatest that it had."""
    spectrum, basis = np.linalg.eigh(matrix)
    least, greatest = spectrum[0], spectrum[-1]
    if least < low or greatest > high:
        for k in range(len(spectrum)):
            spectrum[k] = min(max(spectrum[k], low), high)
        _compose(basis, spectrum, matrix.reshape(matrix.size))
    return least, greatest
