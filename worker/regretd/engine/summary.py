"""What stored learners look like from outside, for metrics and `inspect`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regretd.engine import serving, text
from regretd.engine.column import Column
from regretd.engine.outages import outages
from regretd.engine.records import HEAD, HEAD_BYTES, Record
from regretd.jit import Floats, Integers, Octets, kernel
from regretd.jit.memory import part
from regretd.learning import layout as at

Figures = NDArray[Any]

_NUMBERS = {"rounds": at.ROUNDS, "total_loss": at.LOSS, "regret": at.REGRET, "bound": at.BOUND}
_FIELDS: Any = {"kind": HEAD.fields and HEAD.fields["kind"]}
_FIGURES = np.dtype(_FIELDS | {name: ("<f8", HEAD_BYTES + 8 * place) for name, place in _NUMBERS.items()})
_TOTALS = ("reports", "losses", "failures")


class Expert(NamedTuple):
    """In one router."""

    reports: int
    loss: float
    failures: int
    down: bool


def figures(records: Column) -> Figures:
    """From the fixed start of each record, with none of them decoded."""
    return records.fields(_FIGURES)


def ratio(regrets: Floats, scales: Floats) -> Floats:
    """0 where the scale is 0, and NaN where it is NaN."""
    return np.divide(regrets, np.abs(scales), out=np.zeros(len(regrets)), where=scales != 0)


def weights(record: Record) -> dict[str, float]:
    """Each expert's probability, likeliest first. A matrix learner's are the eigenvalues of rho."""
    n, rule, p = record.size, record.profile.rule, np.empty(record.size)
    if rule.matrices:
        entries = record.row[rule.header :].view(complex if rule.parts == 2 else float)
        rho = entries[: len(rule.matrices) * n * n].reshape(-1, n, n)[rule.matrices.index("rho")]
        return {f"direction {rank}": p for rank, p in enumerate(np.linalg.eigvalsh(rho)[::-1].clip(0, 1).tolist(), 1)}
    planned, stored = (np.frombuffer(bytearray(each), np.uint8) for each in (record.profile.plan, record.encode()))
    plan, spare = np.frombuffer(planned, at.PLAN, 1)[0], np.empty(len(planned) + 2 * n)
    serving.serve_record(stored, plan, planned[at.PLAN.itemsize :], np.zeros(n), np.zeros(0), spare, p)
    names = text.listed(record.names) or range(n)
    return {str(names[position]): float(p[position]) for position in np.argsort(-p, kind="stable").tolist()}


def experts(record: Record) -> dict[str, Expert]:
    """Empty unless the learner's rule keeps these totals."""
    rule = record.profile.rule
    if not set(_TOTALS) <= set(rule.vectors):
        return {}
    vectors = record.row[rule.header :].reshape(-1, record.size)[[rule.vectors.index(name) for name in _TOTALS]]
    down = {(name or b"").decode() for name in outages(Column.of([record.encode()]))[1]}
    totals = zip(map(str, text.listed(record.names) or range(record.size)), *vectors.tolist(), strict=True)
    return {name: Expert(int(reports), loss, int(failures), name in down) for name, reports, loss, failures in totals}


def digests(keys: Column, seed: int) -> Integers:
    result = np.empty(len(keys), np.int64)
    _digest(keys.data, keys.starts, keys.lengths, seed, result)
    return result


@kernel
def _digest(data: Octets, starts: Integers, lengths: Integers, seed: int, result: Integers) -> None:
    for i in range(len(starts)):
        result[i] = text.digest(part(data, starts[i], lengths[i]), seed)
