"""A history in a bounded number of blocks of rounds: enough to plot it, and to tell a difference from noise."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from regretd.jit import Floats

Array = NDArray[Any]

SPELLS = 16  # Long ones, so that what lingers from round to round does not pass for evidence
CONFIDENCE = 0.95


class Trace:
    """Each block has its rounds' sums, and a mark of its last. Blocks double in length when there would be too many."""

    __slots__ = ("marks", "rounds", "stride", "sums")

    def __init__(self, *shape: int) -> None:
        self.rounds, self.stride = 0, 1
        self.sums: Array = np.zeros((0, *shape))
        self.marks: list[Any] = []

    def extend(self, values: Array, most_blocks: int, mark: Callable[[int], Any] = lambda _: None) -> None:
        while self.rounds + len(values) > self.stride * most_blocks:
            self.stride *= 2
            self.sums = np.add.reduceat(self.sums, np.arange(0, len(self.sums), 2))
            self.marks = self.marks[1::2] + self.marks[-1:] * (len(self.marks) % 2)
        starts = [*range(-(self.rounds % self.stride), len(values), self.stride)]
        marks = [mark(min(start + self.stride, len(values)) - 1) for start in starts]
        goes_on, starts[0] = starts[0] < 0, 0
        sums, kept = np.add.reduceat(values, starts), len(self.marks) - goes_on
        if goes_on:
            sums[0] += self.sums[-1]
        self.sums, self.marks[kept:] = np.concatenate((self.sums[:kept], sums)), marks
        self.rounds += len(values)

    @property
    def ends(self) -> Array:
        """The last round of each block, from 1."""
        return np.minimum(self.stride * np.arange(1, len(self.sums) + 1), self.rounds)

    @property
    def sizes(self) -> Array:
        return np.diff(self.ends, prepend=0)


def is_noise(histories: Sequence[tuple[Floats, Array]]) -> bool:
    """Whether a difference, given for each block of some histories with its size, could well be 0 in the long run.

    It is a t-test over spells. The histories share those, since what happens to one key often happens to all.
    """
    blocks = np.array([len(differences) for differences, _ in histories])
    ranks = np.repeat(np.arange(len(blocks)), blocks)  # These spread histories that are too short to fill the spells.
    places = np.arange(blocks.sum()) - (blocks.cumsum() - blocks)[ranks] + ranks / len(blocks)
    spells = (places / blocks[ranks] * SPELLS).astype(int)
    differences, sizes = (np.bincount(spells, np.concatenate(each)) for each in zip(*histories, strict=True))
    if (count := int(np.count_nonzero(sizes))) < 2:
        return True
    strays = differences - differences.sum() * sizes / sizes.sum()
    return bool(abs(differences.sum()) <= reach(count - 1) * math.hypot(*strays) * math.sqrt(count / (count - 1)))


def reach(degrees_of_freedom: float) -> float:
    """Of an interval, in standard errors."""
    return float(stdtrit(max(degrees_of_freedom, 1), (1 + CONFIDENCE) / 2))
