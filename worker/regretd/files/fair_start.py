"""Learners from a log whose policy gave some experts easier rounds than others.

A router goes by the results that it is told of, whatever their probabilities. That is right for its own choices, which
depend on nothing but the context. Another policy may have sent the hard requests to the best expert. So a second set of
learners is told of a row less often, the likelier its choice was, until each expert has seen a fair sample.
"""

import math
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from regretd.files.batch import Batch
from regretd.files.replay import Replay
from regretd.files.rounds import Rounds

SURELY = 4  # Standard errors. Every expert is tested, and a false alarm would spoil a good result.
LEAST_CHANCE = 1e-50  # So that sums of weights are finite


@dataclass(slots=True)
class _Sums:
    """Over the rows of one key, context and choice, each with the weight 1 / probability."""

    rows: int = 0
    weights: float = 0.0
    squares: float = 0.0
    cubes: float = 0.0
    losses: float = 0.0
    weighted_losses: float = 0.0
    squared_losses: float = 0.0


class FairStart:
    def __init__(self, plain: Replay) -> None:
        options = replace(plain.options, made_column=None, known_column=None, delay=None)  # By the end, all is learnt.
        self.replay = Replay(plain.settings, plain.engine.limits, options, bandit=False)
        self._sums: defaultdict[tuple[bytes, bytes, bytes], _Sums] = defaultdict(_Sums)
        self._draw = random.Random(plain.settings.seed).random

    def following(self, parts: Iterable[Batch | Rounds]) -> Iterator[Batch | Rounds]:
        for part in parts:
            for _ in self.replay.decisions(self._sample(part) if isinstance(part, Rounds) else part):
                pass
            yield part

    def _sample(self, rounds: Rounds) -> Rounds:
        groups = zip(rounds.choices, rounds.keys, rounds.contexts, strict=True)
        weights, losses = (1 / np.maximum(rounds.probabilities, LEAST_CHANCE)).tolist(), rounds.outcomes.tolist()
        return rounds.take(np.array([*map(self._keeps, groups, weights, losses, strict=True)]))

    def _keeps(self, group: tuple[bytes, bytes, bytes], weight: float, loss: float) -> bool:
        sums = self._sums[group]
        sums.rows += 1
        sums.weights += weight
        sums.squares += weight**2
        sums.cubes += weight**3
        sums.losses += loss
        sums.weighted_losses += weight * loss
        sums.squared_losses += loss * loss
        return self._draw() < weight * sums.squares / sums.cubes  # Over nearly the largest weight, but not a freak

    @property
    def is_needed(self) -> bool:
        """Whether weighing the rows moves some expert's losses by more than chance would."""
        shifts: defaultdict[bytes, float] = defaultdict(float)
        variances = shifts.copy()
        for (choice, *_), sums in self._sums.items():
            if (unevenness := sums.rows * sums.squares / sums.weights**2 - 1) > 1e-6:
                spread = max(sums.squared_losses - sums.losses * sums.losses / sums.rows, 0) / (sums.rows - 1)
                shifts[choice] += sums.rows * sums.weighted_losses / sums.weights - sums.losses
                variances[choice] += sums.rows * unevenness * spread
        return any(abs(shifts[choice]) > SURELY * math.sqrt(variances[choice]) > 0 for choice in shifts)
