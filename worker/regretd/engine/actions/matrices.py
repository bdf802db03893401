"""`matrix` and `vector`: rounds of the matrix rule."""

import math
from typing import Any

import numpy as np

from regretd.contract.events import Parsed
from regretd.engine.actions.routing import pack_number
from regretd.engine.actions.served import SUM_TOLERANCE, served_fields, settle
from regretd.engine.admission import admit
from regretd.engine.forms import Move
from regretd.engine.profile import Profile
from regretd.engine.workbench import Learner, Workbench
from regretd.errors import BadEvent
from regretd.learning import layout as at
from regretd.learning.matrix import Entries, clip, symmetrise
from regretd.learning.playing import one_thread

MATRIX = Move("matrix", at.LOSSES, lone_arguments=1, expert_axes=2)
VECTOR = Move("vector", at.VECTOR, expert_axes=1)

_ROUNDED = 1e-4  # Times sqrt n: how far senders' rounding may take a matrix from Hermitian, or outside the range


def matrix(bench: Workbench, learner: Learner, event: Parsed) -> None:
    loss = _entries("matrix", event["matrix"], 2)
    profile = admit(bench, learner, event, at.MATRIX, len(loss))
    _play(bench, learner, profile, event, MATRIX, pack_number(clean(profile, loss)), loss)


def vector(bench: Workbench, learner: Learner, event: Parsed) -> None:
    direction = _entries("vector", event["vector"], 1)
    profile = admit(bench, learner, event, at.MATRIX, len(direction))
    check_vector_range(profile)
    _play(bench, learner, profile, event, VECTOR, b"", direction)


def check_vector_range(profile: Profile) -> None:
    if profile.range and not profile.range[0] <= 0 < 1 <= profile.range[1]:
        raise profile.out_of_range("a vector's losses run from 0 to 1")


def clean(profile: Profile, loss: Entries) -> float:
    """Make a loss exactly Hermitian and within range, in place. Returns its eigenvalues' spread, if that was found."""
    _make_hermitian("matrix", loss, profile.range)
    if not profile.range:
        return math.inf
    low, high = profile.range
    with one_thread(len(loss)):
        least, greatest = clip(loss, low, high)
    slack = _ROUNDED * math.sqrt(len(loss)) * (high - low)
    if least < low - slack or greatest > high + slack:
        raise profile.out_of_range(f"matrix has the eigenvalue {least if least < low - slack else greatest}")
    return max(min(greatest, high) - max(least, low), 0)


def _play(
    bench: Workbench, learner: Learner, profile: Profile, event: Parsed, move: Move, lone: bytes, entries: Entries
) -> None:
    served = served_fields(event, f"{move.action}")
    rho = _density(profile, served["distribution"]) if served else None
    if profile.parts == 1 and (entries.itemsize > 8 or (rho is not None and rho.itemsize > 8)):
        profile = profile.but(parts=2)
    dtype = complex if profile.parts == 2 else float
    memo = None if rho is None else bench.tape.place_memo(rho.astype(dtype).tobytes())
    arguments = lone + entries.astype(dtype, copy=False).tobytes()
    bench.play(learner, profile, move, arguments, settle(bench, learner, profile, event, memo))


def _entries(field: str, given: Any, axes: int) -> Entries:
    try:
        if isinstance(given, dict):
            real, imaginary = np.array([given["re"], given["im"]], float)
            entries: Entries = real + 1j * imaginary
        else:
            entries = np.array(given, float, order="C")
    except (ValueError, KeyError):
        entries = np.zeros(())
    if entries.shape != entries.shape[:1] * axes or not entries.ndim:
        shape = "n rows of n numbers" if axes == 2 else "n numbers"
        raise BadEvent("wrong_shape", f"{field} has another shape; send {shape}, or that in both re and im")
    return entries


def _make_hermitian(field: str, entries: Entries, bounds: tuple[float, float] | None) -> None:
    largest, skew, where = symmetrise(entries)
    if skew > _ROUNDED * math.sqrt(len(entries)) * (bounds[1] - bounds[0] if bounds else largest):
        i, j = divmod(where, len(entries))
        fact = f"{field}[{i}][{j}] differs from the conjugate of {field}[{j}][{i}] by {skew:g}"
        raise BadEvent("not_hermitian", f"{fact}; send (M + M*) / 2")


def _density(profile: Profile, given: Any) -> Entries:
    rho = _entries("served.distribution", given, 2)
    if len(rho) != profile.size:
        raise BadEvent("wrong_shape", f"served.distribution has dimension {len(rho)}; send {profile.size}")
    _make_hermitian("served.distribution", rho, (0, 1))
    if abs(rho.trace() - 1) > SUM_TOLERANCE or clip(rho, 0.0, 1.0)[0] < -SUM_TOLERANCE:
        raise BadEvent("out_of_range", "served.distribution is no density matrix; send rho as it was published")
    return np.asarray(rho / rho.trace().real)
