"""What stored learners look like from outside, for metrics and `inspect`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretd.contract.state import HEADER
from regretd.engine.forms import Move, form_of
from regretd.engine.profile import split
from regretd.engine.tape import Tape
from regretd.jit import Floats
from regretd.learning import layout as at

Figures = NDArray[Any]

_FIGURES = np.dtype(
    {
        "names": ["kind", "rounds", "total_loss", "regret", "bound"],
        "formats": ["<u2", "<f8", "<f8", "<f8", "<f8"],
        "offsets": [2, *(HEADER.size + 8 * field for field in (at.ROUNDS, at.LOSS, at.REGRET, at.BOUND))],
    }
)
_LOOK = Move("configure", at.REPORT)


def figures(records: Sequence[bytes]) -> Figures:
    """From the fixed start of each record, with none of them decoded."""
    return np.array(records, f"S{_FIGURES.itemsize}").view(_FIGURES)


def ratio(regrets: Floats, scales: Floats) -> Floats:
    """0 where the scale is 0, and NaN where it is NaN."""
    return np.divide(regrets, np.abs(scales), out=np.zeros(len(regrets)), where=scales != 0)


def weights(record: bytes) -> dict[str, float]:
    """Each expert's probability, likeliest first. A matrix learner's are the eigenvalues of rho."""
    row, profile, _ = split(record)
    if profile.kind == at.MATRIX:
        n, entries = profile.size, np.frombuffer(row[8 * at.HEADER :], complex if profile.parts == 2 else float)
        spectrum = np.linalg.eigvalsh(entries[n * n : 2 * n * n].reshape(n, n))[::-1].clip(0, 1)
        return {f"direction {rank}": p for rank, p in enumerate(spectrum.tolist(), 1)}
    whole = profile.but(asked=profile.asked.model_copy(update={"top": None})) if profile.settings.top else profile
    tape = Tape()
    tape.queue(form_of(whole, _LOOK), tape.place(row), b"", at.NO_MEMO)
    p = tape.answers()[at.ANSWER_HEADER :]
    names = profile.names or range(profile.size)
    return {str(names[position]): float(p[position]) for position in np.argsort(-p, kind="stable").tolist()}
