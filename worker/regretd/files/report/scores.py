"""What the learner and its rivals lost, summed over the rounds. A total has one entry for each way of scoring."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regretd.contract.settings import LearnerSettings
from regretd.files.report.trace import Json, Name, as_array, by_name
from regretd.files.rounds import Floats

TIE = 1e-9  # totals this close, relatively, differ by rounding only
ENTRIES_AT_ONCE = 1 << 18
OWN, SQUARE, ABSOLUTE = range(3)  # the ways of scoring; all but forecasts have only the learner's own


class Round(NamedTuple):
    event: Json  # for a late outcome, with the forecasts that it answers
    decision: Json
    played: float  # the learner's loss, or its forecast


class Scores:
    """Of the learner alone, which is all that a bandit's log tells."""

    def __init__(self, ways: int = 1) -> None:
        self.learner, self.uniform, self.leader = np.zeros((3, ways))

    def add(self, rounds: Sequence[Round]) -> None:
        self.learner += sum(round_.played for round_ in rounds)

    def rivals(self) -> dict[str, Floats]:
        return {}


class ExpertScores(Scores):
    """An absent expert is charged the learner's loss, just as in the learner's own regret."""

    def __init__(self, ways: int = 1) -> None:
        super().__init__(ways)
        self.positions: dict[Name, int] = {}
        self.experts = np.zeros((ways, 0))
        self.has_gaps = False

    @property
    def best(self) -> Name:
        return list(self.positions)[int(self.experts[OWN].argmin())]

    def rivals(self) -> dict[str, Floats]:
        return {"best": self.experts[:, self.positions[self.best]], "uniform": self.uniform, "leader": self.leader}

    def add(self, rounds: Sequence[Round]) -> None:
        losses = self._aligned([round_.event["losses"] for round_ in rounds])
        played = np.array([round_.played for round_ in rounds])
        self._charge(played[None], np.nanmean(losses, axis=1)[None], losses[None])

    def _aligned(self, given: list[list[float | None] | Json]) -> Floats:
        """A row for each round and a column for each expert so far, with NaN for the absent."""
        rows = [by_name(row) for row in given]
        for names in dict.fromkeys(map(tuple, rows)):
            for name in names:
                self.positions.setdefault(name, len(self.positions))
        if joined := len(self.positions) - self.experts.shape[1]:
            self.experts = np.column_stack([self.experts, *[self.learner] * joined])
        return np.array([list(map(row.get, self.positions)) for row in rows], dtype=np.float64)

    def _charge(self, learner: Floats, uniform: Floats, experts: Floats) -> None:
        """The axes are: way of scoring, round, expert."""
        absent = np.isnan(experts[OWN])
        experts = np.where(absent, learner[:, :, None], experts)
        standings = np.cumsum(np.vstack([self.experts[OWN], experts[OWN, :-1]]), axis=0)
        leading = _leading(np.where(absent, np.inf, standings))
        self.leader += (experts * leading).sum(axis=(1, 2))
        self.learner += learner.sum(axis=1)
        self.uniform += uniform.sum(axis=1)
        self.experts += experts.sum(axis=1)
        self.has_gaps |= bool(absent.any())


class ForecastScores(ExpertScores):
    def __init__(self, settings: LearnerSettings) -> None:
        super().__init__(ways=3)
        self._settings = settings

    def add(self, rounds: Sequence[Round]) -> None:
        outcomes = np.array([round_.event["outcome"] for round_ in rounds])
        errors = self._aligned([round_.event["forecasts"] for round_ in rounds]) - outcomes[:, None]
        blends = np.array([round_.played for round_ in rounds])
        self._charge(self._losses(blends - outcomes), self._losses(np.nanmean(errors, axis=1)), self._losses(errors))

    def _losses(self, errors: Floats) -> Floats:
        losses = {
            "square": errors**2,
            "absolute": np.abs(errors),
            "pinball": ((errors > 0) - self._settings.quantile) * errors,
        }
        return np.array([losses[self._settings.loss_function], losses["square"], losses["absolute"]])


class MatrixScores(Scores):
    def __init__(self, settings: LearnerSettings, normalizes: bool) -> None:
        super().__init__()
        self.variance = 0.0  # what a direction would lose if it captured nothing
        self.total: NDArray[Any] = np.zeros((1, 1))  # of the loss matrices; the first one sets its shape
        self.only_vectors = True
        self._settings, self._normalizes = settings, normalizes
        self._mean: NDArray[Any] = np.zeros(1)
        self._count = 0.0

    def rivals(self) -> dict[str, Floats]:
        return {"best": np.linalg.eigvalsh(self.total)[:1], "uniform": self.uniform, "leader": self.leader}

    def add(self, rounds: Sequence[Round]) -> None:
        super().add(rounds)
        waiting = []
        for round_ in rounds:
            waiting.append(self._loss_matrix(round_.event))
            if len(waiting) * waiting[0].size >= ENTRIES_AT_ONCE or round_ is rounds[-1]:
                self._charge(np.array(waiting))
                waiting = []

    def _charge(self, losses: NDArray[Any]) -> None:
        totals = self.total + np.cumsum(losses, axis=0)
        spectra, bases = np.linalg.eigh(totals - losses)
        loss_by_direction = (bases.conj() * (losses @ bases)).sum(axis=1).real
        self.leader += (loss_by_direction * _leading(spectra)).sum()
        self.uniform += loss_by_direction.mean(axis=1).sum()
        self.total = totals[-1].copy()

    def _loss_matrix(self, event: Json) -> NDArray[Any]:
        if event.get("matrix") is not None:
            self.only_vectors = False
            return as_array(event["matrix"])
        vector, weight = as_array(event["vector"]), 1.0
        if self._settings.center:
            vector, weight = vector - self._mean, self._count / (self._count + 1)
            self._mean = self._mean + vector / (self._count + 1)
            self._count = (self._count + 1) * 2 ** (-1 / (self._settings.half_life or np.inf))
        size = 1.0 if self._normalizes else weight * np.vdot(vector, vector).real
        self.variance += size
        if largest := np.abs(vector).max():
            vector = vector / largest
            vector /= np.linalg.norm(vector)
        loss: NDArray[Any] = size * (np.eye(len(vector)) - np.outer(vector, vector.conj()))
        return loss


def _leading(standings: Floats) -> Floats:
    """Follow-the-leader's weights in each round: equal among those with the least loss so far."""
    least = standings.min(axis=1, keepdims=True)
    leading = standings <= least + TIE * np.abs(least)
    weights: Floats = leading / leading.sum(axis=1, keepdims=True)
    return weights
