"""Losses in the user's units, and figures in words."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from regretd.files.report.stories import Subject
from regretd.files.report.story import ABSOLUTE, OWN, SQUARE, MatrixStory, Name, Story
from regretd.learning import layout as at

LONGEST_NAME = 80
FAR = 1000  # times a rival's figure, beyond which a share says nothing
LEVEL = 0.0005  # a relative difference that is not worth a word


@dataclass(frozen=True)
class Measure:
    name: str
    title: str
    way: int
    convert: Callable[[float, float], float]  # from a total loss and the stories' extent
    more_is_better: bool = False

    @property
    def in_words(self) -> str:
        return self.title if self.title.isupper() else self.title.lower()

    def of(self, loss: float, stories: list[Story]) -> float:
        """Their extent is their rounds; or for a share, their vectors' variance."""
        extent = (_variance(stories) or math.inf) if self is CAPTURED else sum(story.trace.rounds for story in stories)
        return self.convert(float(loss), extent)

    def gap(self, own: float, other: float, is_noise: bool = False) -> Gap:
        gain = (own - other) * (1 if self.more_is_better else -1)
        verdict = "level" if abs(gain) <= LEVEL * abs(other) + 1e-300 else "better" if gain > 0 else "worse"
        return Gap(verdict, gain / abs(other) if abs(gain) < FAR * abs(other) else None, is_noise)


MEAN_LOSS = Measure("mean_loss", "Mean loss", OWN, lambda loss, rounds: loss / rounds)
TOTAL_LOSS = Measure("total_loss", "Total loss", OWN, lambda loss, _: loss)
MEAN_REWARD = Measure("mean_reward", "Mean reward", OWN, lambda loss, rounds: 1 - loss / rounds, True)
TOTAL_REWARD = Measure("total_reward", "Total reward", OWN, lambda loss, rounds: rounds - loss, True)
CAPTURED = Measure("captured", "Captured share", OWN, lambda loss, variance: 1 - loss / variance, True)
RMSE = Measure("rmse", "RMSE", SQUARE, lambda loss, rounds: math.sqrt(loss / rounds))
MAE = Measure("mae", "MAE", ABSOLUTE, lambda loss, rounds: loss / rounds)
PINBALL = Measure("pinball_loss", "Pinball loss", OWN, lambda loss, rounds: loss / rounds)
FORECAST_MEASURES = {at.SQUARE: (RMSE, MAE), at.ABSOLUTE: (MAE, RMSE), at.PINBALL: (PINBALL, RMSE, MAE)}


def measures_of(subject: Subject, stories: list[Story], rewards: bool) -> tuple[Measure, ...]:
    """The first is the one that the learner strives for."""
    if subject.kind == at.FORECASTS:
        return FORECAST_MEASURES[subject.loss_function]
    if subject.kind == at.MATRIX:
        return (CAPTURED if _variance(stories) > 0 else MEAN_LOSS, TOTAL_LOSS)
    return (MEAN_REWARD, TOTAL_REWARD) if rewards else (MEAN_LOSS, TOTAL_LOSS)


def _variance(stories: list[Story]) -> float:
    return float(sum(story.variance for story in stories if isinstance(story, MatrixStory)))


@dataclass(frozen=True)
class Gap:
    """How the learner stands against a rival."""

    verdict: str  # "better", "worse" or "level"
    lead: float | None  # as a share of the rival's figure, unless that is next to nothing
    within_noise: bool

    @property
    def is_clear(self) -> bool:
        return self.verdict != "level" and not self.within_noise

    def __str__(self) -> str:
        """Such as "12% better"."""
        if self.verdict == "level" or self.lead is None:
            return self.verdict
        return f"{abs(self.lead):,.{1 if abs(self.lead) < 0.1 else 0}%} {self.verdict}"

    def against(self, rival: str) -> str:
        if self.verdict == "level":
            return f"level with {rival}"
        return f"{self} than {rival}" + ", which is within noise" * self.within_noise


def number(value: float) -> str:
    """At least four significant digits."""
    if math.isnan(value):
        return "unknown"
    if value and not 1e-4 <= abs(value) < 1e12:
        return f"{value:.3e}"
    whole_digits = math.floor(math.log10(abs(value))) + 1 if value else 4
    return f"{value:,.{max(0, 4 - whole_digits)}f}"


def label(name: Name) -> str:
    if isinstance(name, int):
        return f"expert {name}"
    return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…"


def over(stories: list[Story]) -> str:
    rounds = sum(story.trace.rounds for story in stories)
    return f"Over {rounds:,} round{'s' * (rounds != 1)}" + f" of {len(stories):,} keys" * (len(stories) > 1)
