"""Online PCA: a vector as a loss matrix. R is then the vectors' scatter matrix, less a multiple of I."""

import math

from regretd.jit import Floats, helper
from regretd.learning import temperature
from regretd.learning.hermitian import Entries
from regretd.learning.layout import Plan

COUNT = temperature.NEXT  # Vectors seen, discounted
VARIANCE = COUNT + 2  # The scatter matrix's trace. A rule that normalizes lacks it, since COUNT is that.


@helper
def loss_matrix(row: Floats, plan: Plan, mean: Entries, x: Entries, loss: Entries) -> float:
    """M = s (I - x x* / |x|^2), where s is |x|^2, or 1 if normalized. Returns s, and leaves x centred and rescaled."""
    n, largest, squared, earlier = len(x), 0.0, 0.0, row[COUNT]
    for i in range(n):
        if plan.center:
            x[i] -= mean[i]
            mean[i] += x[i] * (1 / (earlier + 1))
        largest = max(largest, abs(x[i]))
    row[COUNT] = (earlier + (largest > 0 or plan.center > 0)) * plan.decay
    shrink = 1 / max(largest, 1e-300)  # So that no square underflows.
    for i in range(n):
        x[i] *= shrink
        squared += x[i].real ** 2 + x[i].imag ** 2
    size, weight = 1.0, 1 / squared if squared else 0.0
    if not plan.normalize:
        size = largest * largest * squared * (earlier / (earlier + 1) if plan.center else 1.0)  # Welford's update
        row[VARIANCE] += size
    for i in range(n):
        for j in range(n):
            loss[i * n + j] = ((i == j) - x[i] * x[j].conjugate() * weight) * size
    return size


@helper
def residual(x: Entries, basis: Entries, top: int) -> float:
    """The share of |x|^2 that lies outside the last `top` columns."""
    outside = total = 0.0
    for k in range(len(x)):
        along = x[0] * 0.0
        for i in range(len(x)):
            along += basis[i, k].conjugate() * x[i]
        total += abs(along) ** 2
        outside += abs(along) ** 2 if k < len(x) - top else 0.0
    return outside / total if total else 0.0


@helper
def share(row: Floats, plan: Plan, spectrum: Floats, k: int) -> float:
    """Of the variance, along eigenvector k of R. It is NaN until there is some."""
    total, above_others = row[COUNT if plan.normalize else VARIANCE], 0.0
    for i in range(len(spectrum)):
        above_others += spectrum[k] - spectrum[i]
    return min(max((1 + above_others / total) / len(spectrum), 0.0), 1.0) if total else math.nan
