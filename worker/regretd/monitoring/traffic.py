"""How busy each of a partition's learners has been of late, from its rounds at one census and the next."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from regretd.jit import Floats, Integers

HALF_LIFE_S = 300

_UNDATED = 1e-9  # What a round from before the first census counts for: enough to break a tie


@dataclass(frozen=True)
class Traffic:
    """Learners are known by their keys' digests, and are in the order of those."""

    at_s: float
    digests: Integers
    rounds: Floats
    recent: Floats

    @classmethod
    def since(cls, before: Traffic | None, now_s: float, digests: Integers, rounds: Floats) -> Traffic:
        if before is None:
            return cls(now_s, digests, rounds, rounds * _UNDATED)
        known, places = before.find(digests)
        recent = rounds.copy()
        recent[known] = before.recent[places] * before.fading(now_s) + (rounds[known] - before.rounds[places]).clip(0)
        return cls(now_s, digests, rounds, recent)

    def fading(self, now_s: float) -> float:
        return float(0.5 ** ((now_s - self.at_s) / HALF_LIFE_S))

    def find(self, digests: Integers) -> tuple[NDArray[np.bool_], Integers]:
        """Which of these are here, and where those are."""
        places = self.digests.searchsorted(digests)
        known = np.append(self.digests, -1)[places] == digests
        return known, places[known]
