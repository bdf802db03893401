"""Changes of shape, which are rare enough for plain numpy: a new row, new experts, fewer experts, complex entries."""

import hashlib
import math

import numpy as np

from regretd.jit import Floats
from regretd.learning import layout as at


def blank(kind: int, experts: int, parts: int, epsilon: float | None, width: float) -> Floats:
    """A learner that knows nothing. Its rate is epsilon for matrices, and -ln(1 - epsilon) for experts."""
    row = np.zeros(at.row_length(kind, experts, parts))
    if epsilon:
        row[at.TAU] = width / (epsilon if kind == at.MATRIX else -math.log1p(-epsilon))
    if kind == at.MATRIX:
        entries = parts * experts**2
        row[at.HEADER + entries : at.HEADER + 2 * entries : parts * (experts + 1)] = 1 / experts
    return row


def stream(seed: int, key: bytes) -> int:
    """Which random numbers a learner draws: a hash of seed and key that a float holds exactly."""
    return int.from_bytes(hashlib.blake2b(b"%d:%b" % (seed, key), digest_size=8).digest()) >> 11


def join(row: Floats, kind: int, before: int, after: int, self_tuned: bool) -> Floats:
    """Add experts at no regret. A bandit's join level with the leader instead, or they would never be tried."""
    header, vectors = row[: at.HEADER].copy(), row[at.HEADER :].reshape(-1, before)
    joined = np.full((len(vectors), after), vectors.max() if kind == at.BANDIT else 0.0)
    joined[:, :before] = vectors
    if header[at.ROUNDS]:
        header[at.THEOREM] = max(header[at.THEOREM], at.GENERAL)
    if self_tuned and before > 1:
        header[[at.SQUARES, at.SPREAD]] *= math.log(after) / math.log(before)
    return np.concatenate((header, joined.ravel()))


def retire(row: Floats, staying: list[bool]) -> Floats:
    vectors = row[at.HEADER :].reshape(-1, len(staying))[:, staying]
    remaining = np.concatenate((row[: at.HEADER], vectors.ravel()))
    remaining[at.THEOREM] = at.VOID
    return remaining


def retire_from_memo(memo: Floats, staying: list[bool]) -> Floats:
    numbers, choice = memo[at.MEMO_HEADER :], int(memo[at.CHOICE])
    remaining = _refilled(memo, numbers[np.array(staying[: len(numbers)], bool)])
    if choice >= 0:
        remaining[at.CHOICE] = sum(staying[:choice]) if staying[choice] else at.RETIRED
    return remaining


def to_complex(row: Floats) -> Floats:
    return np.concatenate((row[: at.HEADER], _widened(row[at.HEADER :])))


def memo_to_complex(memo: Floats) -> Floats:
    return _refilled(memo, _widened(memo[at.MEMO_HEADER :]))


def _refilled(memo: Floats, numbers: Floats) -> Floats:
    refilled = np.concatenate((memo[: at.MEMO_HEADER], numbers))
    refilled[at.LENGTH] = len(numbers)
    return refilled


def _widened(entries: Floats) -> Floats:
    return entries.astype(np.complex128).view(np.float64)
