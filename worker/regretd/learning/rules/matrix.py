"""Matrix multiplicative weights: the experts are the unit vectors, and rho = exp(R / tau) / trace.

A row keeps rho and psi from its last round, so a round takes one decomposition.
"""

import math
from functools import partial

import numpy as np

from regretd.errors import Unfit
from regretd.jit import Floats, allocating, helper, kernel
from regretd.jit.memory import part, put
from regretd.learning import core, hermitian, pca, temperature
from regretd.learning import layout as at
from regretd.learning.hermitian import Entries
from regretd.learning.layout import Plan, Round
from regretd.learning.rule import Rule

PSI = pca.COUNT + 1

ROUNDING = 8 * 2.0**-52
_COMPLEX = np.zeros(1, np.complex128)


def start(row: Floats, n: int, epsilon: float, width: float, parts: int) -> None:
    row[temperature.TAU] = width / epsilon if epsilon else 0
    row[-parts * (n * n + n) : -parts * n : parts * (n + 1)] = 1 / n


@kernel
def real_step(row: Floats, plan: Plan, round: Round, answer: Floats) -> None:
    _step(row, plan, round, answer, row)


@kernel
def complex_step(row: Floats, plan: Plan, round: Round, answer: Floats) -> None:
    _step(row, plan, round, answer, _COMPLEX)


@allocating
def _step(row: Floats, plan: Plan, round: Round, answer: Floats, like: Entries) -> None:
    """Learn from the round's matrix or vector, if it has one. `like` gives the type of the entries."""
    n, learns, spread = round.size, len(round.losses) + len(round.vector) > 0, 1.0
    entries, x = part(row, plan.numbers, len(row) - plan.numbers).view(like.dtype), round.vector.view(like.dtype)
    loss, memo, served = round.losses.view(like.dtype), round.memo.view(like.dtype), round.distribution.view(like.dtype)
    regret, rho, mean = part(entries, 0, n * n), part(entries, n * n, n * n), part(entries, 2 * n * n, n)
    if len(x) and plan.normalize and not plan.low <= 0 < 1 <= plan.high:
        raise Unfit("out_of_range", "a vector's losses run from 0 to 1, {outside}")
    if len(loss):
        spread = hermitian.mend_loss(loss, plan, round)
    if len(served):
        hermitian.mend_density(served, round)

    if len(x):
        loss = np.empty(n * n, like.dtype)
        spread = round.variance = pca.loss_matrix(row, plan, mean, x, loss)
        if plan.top:
            answer[-1] = pca.residual(x, hermitian.decompose(regret, n)[1], plan.top if row[at.ROUNDS] else 0)
    if learns:
        put(round.notes, 0, part(loss.view(np.float64), 0, len(round.notes)))
        spread = _add_regret(row, regret, rho, served if len(served) else memo, loss, spread, n)
    spectrum, basis = hermitian.decompose(regret, n)
    _tie_leaders(spectrum)
    p = np.empty(n)
    if learns:
        row[PSI], kept = temperature.tune(row, plan, spectrum, row[PSI], spread, p)
        core.scale(regret, kept)
        hermitian.compose(basis, p, rho)
        row[at.REGRET] = spectrum[-1]
        if not plan.normalize:
            row[pca.VARIANCE] *= kept
    else:
        core.softmax(spectrum, row[temperature.TAU], spectrum, p)

    choice = np.zeros(n, like.dtype)
    if round.draws:
        round.probability = _draw(row, rho, basis, p, choice, np.empty(n))
        for i in range(0 if learns else len(memo)):
            memo[i] = rho[i] if i < n * n else choice[i - n * n]
    elif len(memo):
        rho, choice = part(memo, 0, n * n), part(memo, n * n, n)
    end = _write(answer, at.ANSWER_HEADER, choice, plan.parts)
    if not plan.top:
        _write(answer, end, rho, plan.parts)
    direction = np.empty(n, like.dtype)
    for k in range(n - 1, n - 1 - min(plan.top, n), -1):
        _direction(basis, k, direction)
        end = _write(answer, end, direction, plan.parts) + 2
        answer[end - 2], answer[end - 1] = p[k], pca.share(row, plan, spectrum, k)


@helper
def _add_regret(
    row: Floats, regret: Entries, rho: Entries, served: Entries, loss: Entries, spread: float, n: int
) -> float:
    """R += Tr(rho M) I - M. Returns an upper bound on the spread of M's eigenvalues, no larger than `spread`."""
    for i in range(min(len(served), n * n)):
        if abs(served[i] - rho[i]) > core.SAME_DISTRIBUTION:
            rho, row[at.THEOREM] = served, at.VOID
            break
    level, excess, largest, squared = 0.0, 0.0, 0.0, 0.0
    for i in range(n):
        level += (loss[i * n + i].real - level) / (i + 1)
    for i in range(n):
        loss[i * n + i] -= level
    for i in range(n * n):
        excess += rho[i].real * loss[i].real + rho[i].imag * loss[i].imag
        largest = max(largest, abs(loss[i].real), abs(loss[i].imag))
    unit = temperature.TINY_UNIT if largest < temperature.TINY else 1.0
    for i in range(n * n):
        squared += (loss[i].real / unit) ** 2 + (loss[i].imag / unit) ** 2
    row[at.ROUNDS] += 1
    row[at.LOSS] += level
    if math.sqrt(squared) * unit <= ROUNDING * n * abs(level):  # A multiple of I favours no direction.
        return 0.0
    row[at.LOSS] += excess
    for i in range(n * n):
        regret[i] -= loss[i]
    for i in range(n):
        regret[i * n + i] += excess
    return min(spread, math.sqrt(2 * squared) * unit)


@helper
def _tie_leaders(spectrum: Floats) -> None:
    top = spectrum[-1]
    noise = ROUNDING * len(spectrum) * max(abs(top), abs(spectrum[0]))
    for i in range(len(spectrum)):
        if top - spectrum[i] <= noise:
            spectrum[i] = top


@helper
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


@helper
def _direction(basis: Entries, k: int, direction: Entries) -> None:
    """Eigenvector k, turned so that the first of its largest entries is positive, whichever sign LAPACK gave it."""
    pivot = basis[0, k]
    for i in range(len(direction)):
        if abs(basis[i, k]) > abs(pivot) * (1 + 1e-6):
            pivot = basis[i, k]
    for i in range(len(direction)):
        direction[i] = basis[i, k] * pivot.conjugate() * (1 / abs(pivot))


@helper
def _write(answer: Floats, start: int, entries: Entries, parts: int) -> int:
    """Write the real parts, then any imaginary ones, and return where they end."""
    for i in range(len(entries)):
        answer[start + i] = entries[i].real + 0.0  # Adding 0 turns -0.0 into 0.0.
        if parts == 2:
            answer[start + len(entries) + i] = entries[i].imag + 0.0
    return start + parts * len(entries)


RULES = [
    Rule(
        name=name,
        kind=at.MATRIX,
        default=name == "adahedge",
        parts=parts,
        normalizes=normalizes,
        numbers=(*temperature.NUMBERS, "count", "psi", *([] if normalizes else ["variance"])),
        matrices=("regret", "rho"),
        vectors=("mean",),
        start=partial(start, parts=parts),
        bound=temperature.fixed_bound if name == "hedge" else temperature.self_tuned_bound,
        step=step,
    )
    for name, normalizes in (("hedge", True), ("adahedge", True), ("adahedge", False))
    for parts, step in ((1, real_step), (2, complex_step))
]
