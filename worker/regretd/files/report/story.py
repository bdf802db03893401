"""What one learner and its rivals lost, from the engine's transcript."""

from collections import OrderedDict
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from regretd.api.decisions import Decision, Layout
from regretd.engine.records import Record
from regretd.engine.transcript import REQUEST
from regretd.files.report.trace import Array, Trace
from regretd.jit import Floats, Integers
from regretd.learning import layout as at
from regretd.learning.forecasts import loss_and_slope

TIE = 1e-9  # totals this close, relatively, differ by rounding only
USUALLY = 0.8  # An expert that is present less often than this, against the one most often present, is not "the best".
BLOCKS = range(16, 513)

# A trace has a line for each way of scoring, of which all but forecasts have only the learner's own. Its columns are
# these, and then one for each expert, or for each entry of the loss matrix.
OWN, SQUARE, ABSOLUTE = range(3)
LEARNER, UNIFORM, LEADER, MEDIAN, EXPERTS = range(5)

Name = str | int  # an expert of a list learner is its position


class Cast:
    """A learner's experts and settings, which many learners share."""

    def __init__(self, record: Record) -> None:
        self.profile, self.size, self.layout = record.profile, record.size, Layout(record)

    @property
    def names(self) -> tuple[Name, ...] | range:
        return self.layout.names or range(self.size)

    @cached_property
    def plan(self) -> Any:
        return np.rec.array(np.frombuffer(self.profile.plan, at.PLAN, 1))[0]


class Passage(NamedTuple):
    """Some of one learner's lines of the transcript, in which its cast does not change."""

    cast: Cast
    lines: Array
    rounds: Array  # The lines that are no requests
    cells: Floats  # A row for each of those,
    decision: Callable[[int], Decision]  # and the decision that followed it


class Mark(NamedTuple):
    decision: Decision
    played: float
    outcome: float


class Story:
    def __init__(self, key: str, ways: int = 1) -> None:
        self.key, self.served = key, 0  # Rounds that were scored by what their events said was served
        self.trace = Trace(ways, EXPERTS)
        self.positions: dict[Name, int] = {}
        self._requests: OrderedDict[float, Array] = OrderedDict()  # What the leader knew at each

    def add(self, passage: Passage, room: int) -> None:
        """`room` is how many numbers its trace may take."""
        self.cast, rounds = passage.cast, passage.rounds
        scores = self._scores(passage)
        if len(rounds):
            self.served += int(np.count_nonzero(rounds["served"]))
            most = min(max(room // (scores[0].size + 100), BLOCKS[0]), BLOCKS[-1])
            played, outcomes = rounds["played"], rounds["outcome"]
            self.trace.extend(scores, most, lambda t: Mark(passage.decision(t), played.item(t), outcomes.item(t)))

    def _scores(self, passage: Passage) -> Array:
        """By round, way and column."""
        raise NotImplementedError

    def rivals(self) -> dict[str, Floats]:
        """Each one's losses, by block and way."""
        return {"uniform": self.column(UNIFORM), "leader": self.column(LEADER)}

    def column(self, column: int) -> Floats:
        return np.asarray(self.trace.sums[:, :, column].real)

    def _places(self, cast: Cast) -> list[int]:
        return [self.positions.setdefault(name, len(self.positions)) for name in cast.names]

    def _known(self, passage: Passage, scores: Array) -> Array:
        """For each round, the totals of what had been learnt when it was requested."""
        history = np.cumsum(np.vstack((self.trace.sums[:, OWN].sum(axis=0), scores[:, OWN])), axis=0)
        known, lines, requests, learnt = history[:-1].copy(), passage.lines, self._requests, 0
        if not (lines["serial"].any() and self.trace.rounds + len(scores)):
            return known
        for serial, kind in zip(lines["serial"].tolist(), lines["kind"].tolist(), strict=True):
            if kind == REQUEST:
                requests[serial] = history[learnt].copy()
                if len(requests) > passage.cast.profile.settings.max_pending:
                    requests.popitem(last=False)
                continue
            if serial:  # One from before the first round knew nothing. Later experts were level with the learner.
                then = requests.pop(serial, _NOTHING)
                known[learnt, : len(then)], known[learnt, len(then) :] = then, then[LEARNER]
            learnt += 1
        return known


_NOTHING = np.zeros(1)


class ExpertStory(Story):
    """An absent expert is charged the learner's loss, just as in the learner's own regret."""

    def __init__(self, key: str, ways: int = 1) -> None:
        super().__init__(key, ways)
        self.presence: Integers = np.zeros(0, int)

    @property
    def best(self) -> Name:
        totals = self.trace.sums[:, OWN, EXPERTS:].sum(axis=0)
        return [*self.positions][int(np.where(is_usual(self.presence), totals, np.inf).argmin())]

    def expert(self, name: Name) -> Floats:
        return self.column(EXPERTS + self.positions[name] if name in self.positions else LEARNER)

    def rivals(self) -> dict[str, Floats]:
        return {"best": self.expert(self.best), **super().rivals()}

    def _scores(self, passage: Passage) -> Array:
        places, trace = self._places(passage.cast), self.trace
        if joined := len(self.positions) - len(self.presence):
            trace.sums = np.concatenate((trace.sums, trace.sums[:, :, [LEARNER] * joined]), axis=2)
            self.presence = np.append(self.presence, [0] * joined)
        given = np.full((len(passage.rounds), EXPERTS + len(self.positions)), np.nan)
        given[:, EXPERTS:][:, places] = passage.cells
        absent = np.isnan(given[:, EXPERTS:])
        self.presence += len(absent) - absent.sum(axis=0)
        with np.errstate(invalid="ignore"):  # All who forecast may have retired since.
            given[:, UNIFORM] = np.where(absent, 0, given[:, EXPERTS:]).sum(axis=1) / (~absent).sum(axis=1)

        scores = self._losses(passage, given)
        scores[:, OWN, LEARNER] = passage.rounds["loss"]
        scores = np.where(np.isnan(scores), scores[:, :, [LEARNER]], scores)
        leading = _leading(np.where(absent, np.inf, self._known(passage, scores)[:, EXPERTS:]))
        scores[:, :, LEADER] = np.einsum("twe,te->tw", scores[:, :, EXPERTS:], leading)
        return scores

    def _losses(self, passage: Passage, given: Floats) -> Floats:
        return given[:, None]


class ForecastStory(ExpertStory):
    def __init__(self, key: str) -> None:
        super().__init__(key, ways=3)

    def rivals(self) -> dict[str, Floats]:
        return {**super().rivals(), "median": self.column(MEDIAN)}

    def _losses(self, passage: Passage, given: Floats) -> Floats:
        ordered, rounds = np.sort(passage.cells), np.arange(len(given))
        present = np.count_nonzero(~np.isnan(ordered), axis=1)
        given[:, MEDIAN] = (ordered[rounds, (present - 1) // 2] + ordered[rounds, present // 2]) / 2
        given[:, LEARNER], outcomes = passage.rounds["played"], passage.rounds["outcome"][:, None]
        own = loss_and_slope.py_func(passage.cast.plan, given, outcomes)[0]  # type: ignore[attr-defined]
        return np.stack((own, (given - outcomes) ** 2, np.abs(given - outcomes)), axis=1)


class MatrixStory(Story):
    def __init__(self, key: str, size: int) -> None:
        super().__init__(key)
        self.trace, self._size = Trace(1, EXPERTS + size * size), size
        self.variance = 0.0  # What a direction would lose if it captured nothing; NaN unless all were vectors

    @property
    def total(self) -> Array:
        return np.asarray(self._matrices(self.trace.sums[:, OWN]).sum(axis=0))

    def rivals(self) -> dict[str, Floats]:
        best = np.linalg.eigh(self.total)[1][:, 0]
        return {
            "best": (self._matrices(self.trace.sums[:, OWN]) @ best @ best.conj()).real[:, None],
            **super().rivals(),
        }

    def _scores(self, passage: Passage) -> Array:
        entries = passage.cells.view(complex) if passage.cast.profile.parts == 2 else passage.cells
        scores = np.zeros((len(entries), 1, EXPERTS + self._size**2), np.result_type(entries, self.trace.sums))
        scores[:, OWN, EXPERTS:] = entries
        spectra, bases = np.linalg.eigh(self._matrices(self._known(passage, scores)))
        by_direction = (bases.conj() * (self._matrices(scores[:, OWN]) @ bases)).sum(axis=1).real
        scores[:, OWN, LEADER] = (by_direction * _leading(spectra)).sum(axis=1)
        scores[:, OWN, UNIFORM], scores[:, OWN, LEARNER] = by_direction.mean(axis=1), passage.rounds["loss"]
        self.variance += passage.rounds["outcome"].sum()
        return scores

    def _matrices(self, rows: Array) -> Array:
        return rows[:, EXPERTS:].reshape(-1, self._size, self._size)


def is_usual(presence: Array) -> Array:
    return np.asarray(presence >= USUALLY * presence.max())


def _leading(standings: Floats) -> Floats:
    """Follow-the-leader's weights in each round: equal among those with the least loss so far."""
    least = standings.min(axis=1, keepdims=True)
    leading = standings <= least + TIE * np.abs(least)
    weights: Floats = leading / leading.sum(axis=1, keepdims=True)
    return weights
