"""Scores as tables and sentences, in the user's units."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from regretd.files.report.scores import ABSOLUTE, OWN, SQUARE, TIE, ExpertScores, MatrixScores
from regretd.files.report.story import Story
from regretd.files.report.trace import Name
from regretd.files.rounds import Floats

LONGEST_NAME = 80
LEVEL = 0.0005  # a relative difference that is not worth a word


@dataclass(frozen=True)
class Measure:
    title: str
    in_words: str
    way: int
    convert: Callable[[float, float], float]  # from a total loss and the stories' extent
    more_is_better: bool = False

    def extent(self, stories: list[Story]) -> float:
        """Their rounds; or for a share, their vectors' variance."""
        if self is CAPTURED:
            return sum(story.scores.variance for story in stories if isinstance(story.scores, MatrixScores)) or math.inf
        return sum(story.trace.rounds for story in stories)


MEAN_LOSS = Measure("Mean loss", "mean loss", OWN, lambda loss, rounds: loss / rounds)
TOTAL_LOSS = Measure("Total loss", "total loss", OWN, lambda loss, _: loss)
MEAN_REWARD = Measure("Mean reward", "mean reward", OWN, lambda loss, rounds: 1 - loss / rounds, True)
TOTAL_REWARD = Measure("Total reward", "total reward", OWN, lambda loss, rounds: rounds - loss, True)
CAPTURED = Measure("Share captured", "captured share", OWN, lambda loss, variance: 1 - loss / variance, True)
RMSE = Measure("RMSE", "RMSE", SQUARE, lambda loss, rounds: math.sqrt(loss / rounds))
MAE = Measure("MAE", "MAE", ABSOLUTE, lambda loss, rounds: loss / rounds)
PINBALL = Measure("Pinball loss", "pinball loss", OWN, lambda loss, rounds: loss / rounds)
FORECAST_MEASURES = {"square": (RMSE, MAE), "absolute": (MAE, RMSE), "pinball": (PINBALL, RMSE, MAE)}


def measures_of(story: Story, rewards: bool) -> tuple[Measure, ...]:
    """The first is the one that the learner strives for."""
    if story.kind == "forecasts":
        return FORECAST_MEASURES[story.settings.loss_function]
    if isinstance(story.scores, MatrixScores):
        return (CAPTURED, TOTAL_LOSS) if story.scores.only_vectors else (MEAN_LOSS, TOTAL_LOSS)
    return (MEAN_REWARD, TOTAL_REWARD) if rewards else (MEAN_LOSS, TOTAL_LOSS)


@dataclass(frozen=True)
class Contender:
    title: str
    expert: str | None
    figures: list[float]
    lead: float | None  # how much better the learner is, as a share of this one's figure; None where that is zero
    verdict: str  # "better", "worse" or "level", said of the learner
    beaten_on: int  # keys


class Comparison:
    """The learner against its rivals, pooled over some keys of one kind."""

    def __init__(self, stories: list[Story], measures: tuple[Measure, ...]) -> None:
        self.stories = stories
        self.measures = measures
        self.rounds = sum(story.trace.rounds for story in stories)
        self._own = np.array([story.scores.learner for story in stories])
        self.figures = self._figures(self._own)
        self.rivals = self._rivals()

    def _rivals(self) -> dict[str, Contender]:
        by_story = [story.scores.rivals() for story in self.stories]
        totals = {role: np.array([rivals[role] for rivals in by_story]) for role in by_story[0]}
        if not totals:
            return {}
        scores = [story.scores for story in self.stories if isinstance(story.scores, ExpertScores)]
        noun = "expert" if scores else "direction"
        rivals = {}
        if len(self.stories) > 1:
            rivals["best"] = self._contender(f"Each key's best {noun}, in hindsight", None, totals["best"])
            if scores:
                name, common = _best_for_all(scores)
                rivals["common"] = self._contender("Best expert for all keys, in hindsight", label(name), common)
        else:
            best = label(scores[0].best) if scores else None
            rivals["best"] = self._contender(f"Best single {noun}, in hindsight", best, totals["best"])
        rivals["uniform"] = self._contender("Uniform mix", None, totals["uniform"])
        rivals["leader"] = self._contender("Follow the leader", None, totals["leader"])
        return rivals

    def _contender(self, title: str, expert: str | None, totals: Floats) -> Contender:
        figures = self._figures(totals)
        gain = (self.figures[0] - figures[0]) * (1 if self.measures[0].more_is_better else -1)
        verdict = "level" if abs(gain) <= LEVEL * abs(figures[0]) + 1e-300 else "better" if gain > 0 else "worse"
        beaten_on = int((self._own[:, OWN] < totals[:, OWN] - TIE * np.abs(totals[:, OWN])).sum())
        return Contender(title, expert, figures, gain / abs(figures[0]) if figures[0] else None, verdict, beaten_on)

    def _figures(self, totals: Floats) -> list[float]:
        return [each.convert(float(totals[:, each.way].sum()), each.extent(self.stories)) for each in self.measures]

    @property
    def sentence(self) -> str:
        keys = f" of {len(self.stories):,} keys" if len(self.stories) > 1 else ""
        rounds = f"{self.rounds:,} round{'s' * (self.rounds != 1)}{keys}"
        opening = f"Over {rounds}, the learner's {self.measures[0].in_words} was {number(self.figures[0])}"
        if not self.rivals:
            return f"{opening}. A bandit's log does not tell what other choices would have lost."
        best = self.rivals.get("common", self.rivals["best"])
        if best.expert:
            rival = f"the best single expert in hindsight ({best.expert})"
        else:
            rival = "the best direction in hindsight"
        return f"{opening}: {_relation(best)} {rival}, and {_relation(self.rivals['uniform'])} a uniform mix."


def _best_for_all(scores: list[ExpertScores]) -> tuple[Name, Floats]:
    """The expert that would have been best on all keys together, and its totals on each."""
    excess: defaultdict[Name, float] = defaultdict(float)
    for score in scores:
        for name, loss in zip(score.positions, score.experts[OWN].tolist(), strict=True):
            excess[name] += loss - score.learner[OWN]
    best = min(excess, key=excess.__getitem__)
    totals = [score.experts[:, score.positions[best]] if best in score.positions else score.learner for score in scores]
    return best, np.array(totals)


def _relation(rival: Contender) -> str:
    if rival.verdict == "level":
        return "level with"
    return f"{margin(rival)} than"


def margin(rival: Contender) -> str:
    """Such as "12% better"."""
    if rival.verdict == "level" or rival.lead is None:
        return rival.verdict
    return f"{abs(rival.lead):,.{1 if abs(rival.lead) < 0.1 else 0}%} {rival.verdict}"


def number(value: float) -> str:
    """At least four significant digits."""
    if value and not 1e-4 <= abs(value) < 1e12:
        return f"{value:.3e}"
    whole_digits = math.floor(math.log10(abs(value))) + 1 if value else 4
    return f"{value:,.{max(0, 4 - whole_digits)}f}"


def label(name: Name) -> str:
    if isinstance(name, int):
        return f"expert {name}"
    return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…"
