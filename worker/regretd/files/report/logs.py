"""What a log of choices tells of choices that were not made, by inverse propensity.

A round counts for a policy with the weight w: the chance that the policy gives the logged choice, over the chance that
the choice had. Moments are the sums of w^a loss^b, for a and b from 0 to 2.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from regretd.files.fair_start import LEAST_CHANCE, SURELY
from regretd.files.report.story import EXPERTS, Name, Passage, Story
from regretd.files.report.trace import Array, reach
from regretd.jit import Floats

FEWEST_ROUNDS = 20  # Effective ones, for an estimate to mean something
_STARVED = 5  # Times fewer effective rounds than the least that an even log would give
_LEEWAY = 0.05  # For probabilities that were rounded


class LogStory(Story):
    def __init__(self, key: str) -> None:
        super().__init__(key)
        self.learner, self.experts = np.zeros((3, 3)), np.zeros((0, 3, 3))
        self.least, self.most = math.inf, -math.inf

    def _scores(self, passage: Passage) -> Array:
        rounds, places = passage.rounds, np.array(self._places(passage.cast))
        losses, known = rounds["outcome"], rounds["choice"] >= 0
        self.learner += _moments(learner_weights(rounds), losses).sum(axis=0)
        self.experts = np.concatenate((self.experts, np.zeros((len(self.positions) - len(self.experts), 3, 3))))
        np.add.at(self.experts, places[rounds["choice"][known]], _moments(1 / _chances(rounds), losses)[known])
        self.least, self.most = min(self.least, losses.min()), max(self.most, losses.max())
        return np.zeros((len(rounds), 1, EXPERTS))


def learner_weights(rounds: Array) -> Floats:
    return np.asarray(rounds["played"] / _chances(rounds))


def _chances(rounds: Array) -> Floats:
    return np.asarray(np.maximum(rounds["probability"], LEAST_CHANCE))


def _moments(weights: Floats, losses: Floats) -> Floats:
    return np.asarray(np.vander(weights, 3, True)[:, :, None] * np.vander(losses, 3, True)[:, None, :])


@dataclass(frozen=True)
class Estimate:
    mean_loss: float
    low: float
    high: float
    effective_rounds: float  # How many rounds of equal weight would tell as much
    doubt: str | None  # Why the log cannot tell


class Log:
    """Some keys' logs, pooled."""

    def __init__(self, stories: list[LogStory]) -> None:
        self._learner = sum((story.learner for story in stories), np.zeros((3, 3)))
        self._experts: defaultdict[Name, Floats] = defaultdict(lambda: np.zeros((3, 3)))
        for story in stories:
            for name, moments in zip(story.positions, story.experts, strict=True):
                self._experts[name] += moments
        self._least, self._most = min(story.least for story in stories), max(story.most for story in stories)
        self._rounds, total, squares = self._learner[0].tolist()
        self._mean = total / self._rounds
        self._variance = max(squares / self._rounds - self._mean**2, 0.0)

    @property
    def logged(self) -> Estimate:
        margin = reach(self._rounds - 1) * math.sqrt(self._variance / self._rounds)
        return Estimate(self._mean, self._mean - margin, self._mean + margin, self._rounds, None)

    @property
    def learner(self) -> Estimate:
        """Live, it would soon have judged an expert that the log seldom chose. Here it has to keep trying that one."""
        estimate = self._estimate(self._learner)
        is_starved = _STARVED * len(self._experts) * estimate.effective_rounds < self._rounds
        if estimate.effective_rounds < min(FEWEST_ROUNDS, self._rounds / 2) or (
            is_starved and estimate.high >= self._mean
        ):
            return replace(estimate, doubt="it kept trying experts that were seldom logged")
        return estimate

    @property
    def experts(self) -> dict[Name, Estimate]:
        return {name: self._estimate(moments) for name, moments in self._experts.items()}

    @property
    def gain_is_noise(self) -> bool:
        """The learner's over the logged policy. The two share their rounds, so their errors partly cancel."""
        (_, (weight, weighted, both), _), learner, logged = self._learner, self.learner, self._mean
        if not weight:
            return True
        shared = (both - (learner.mean_loss + logged) * weighted + learner.mean_loss * logged * weight) / weight
        variance = self._error(self._learner) ** 2 + (self._variance - 2 * shared) / self._rounds
        return bool(
            abs(learner.mean_loss - logged) <= reach(learner.effective_rounds - 1) * math.sqrt(max(variance, 0))
        )

    @property
    def confounded(self) -> list[Name]:
        """The experts whose plain means the log's weights contradict: they were given easier or harder rounds."""
        return [
            name
            for name, moments in self._experts.items()
            if moments[1, 0]
            and abs(moments[0, 1] / moments[0, 0] - moments[1, 1] / moments[1, 0]) > SURELY * self._error(moments) > 0
        ]

    def _estimate(self, moments: Floats) -> Estimate:
        """The weighted mean. Weights average 1 if the policy's choices could always have been logged."""
        weight, squares = moments[1:, 0].tolist()
        if not weight:
            return Estimate(math.nan, self._least, self._most, 0.0, "it was never chosen")
        mean, effective, covered = moments.item(1, 1) / weight, weight * weight / squares, weight / self._rounds
        margin = reach(effective - 1) * self._error(moments)
        low, high, doubt = mean - margin, mean + margin, None
        slack = SURELY * math.sqrt(max(squares / self._rounds - covered**2, 0) / self._rounds) + _LEEWAY
        if covered > 1 + slack:
            low, high, doubt = self._least, self._most, "it was chosen more often than the probabilities say"
        elif covered < 1 - slack:  # In the other rounds it may have lost anything.
            low, high = covered * low + (1 - covered) * self._least, covered * high + (1 - covered) * self._most
            doubt = f"it had a chance in only about {covered:.0%} of the rounds"
        if self._least == self._most:
            doubt = "every result in it is the same"
        if effective < FEWEST_ROUNDS:
            doubt = "it was chosen too seldom"
        return Estimate(mean, max(low, self._least), min(high, self._most), effective, doubt)

    def _error(self, moments: Floats) -> float:
        """With one more round as varied as the whole log, so that a few equal losses do not look certain."""
        weight, mean = moments[1, 0], moments[1, 1] / moments[1, 0]
        squares = max(moments[2] @ [mean * mean, -2 * mean, 1], 0)
        return float(math.sqrt(squares + self._variance * (moments[2, 0] / weight) ** 2) / weight)
