"""Everything that the report needs, gathered in one pass over the files."""

from collections import Counter, defaultdict
from collections.abc import Callable

import orjson
from pydantic_core import from_json

from regretd.contract.settings import LearnerSettings
from regretd.files.batch import Batch
from regretd.files.replay import Played, Replay
from regretd.files.report.story import Story
from regretd.files.report.trace import Json
from regretd.files.rounds import Rounds

HALF_LIVES = (None, 30.0, 300.0, 3000.0)
POINTS_IN_ALL = 50_000
POINTS_PER_LEARNER = range(16, 513)


class Study:
    """Follows the real replay, and runs one more for each other half-life."""

    def __init__(self, settings: LearnerSettings, new_replay: Callable[[LearnerSettings], Replay]) -> None:
        self.settings = settings
        self.accepted = 0
        self.rejected: Counter[str] = Counter()
        self._stories: dict[str, Story] = {}
        self._trials = {
            half_life: new_replay(settings.model_copy(update={"half_life": half_life}))
            for half_life in HALF_LIVES
            if half_life != settings.half_life
        }

    @property
    def stories(self) -> list[Story]:
        return [story for story in self._stories.values() if story.trace.rounds]

    def try_half_lives(self, part: Batch | Rounds) -> None:
        for trial in self._trials.values():
            for _ in trial.play(part):
                pass

    def observe(self, played: Played) -> None:
        self.accepted += len(played.accepted)
        self.rejected.update(rejection["reason"] for rejection in played.rejections)
        answered: defaultdict[str, list[tuple[Json, Json]]] = defaultdict(list)
        for at, text in zip(played.accepted.tolist(), played.decisions.lines().splitlines(), strict=True):
            decision = orjson.loads(text)
            answered[decision["key"]].append((from_json(played.event(at)), decision))
        for key in answered:
            if key not in self._stories:
                self._stories[key] = Story(key, self.settings)
        share = POINTS_IN_ALL // max(1, len(self._stories))
        most_points = min(max(share, POINTS_PER_LEARNER[0]), POINTS_PER_LEARNER[-1])
        for key, pairs in answered.items():
            self._stories[key].add(pairs, most_points)

    def loss_by_half_life(self, stories: list[Story]) -> dict[float | None, list[float]]:
        """Each learner's total loss under each half-life, shortest memory first."""
        losses = {self.settings.half_life: [float(story.scores.learner[0]) for story in stories]}
        keys = [story.key.encode() for story in stories]
        for half_life, trial in self._trials.items():
            # Setting what is already set changes nothing, and is answered with the learner's figures.
            question = orjson.dumps({"configure": {"half_life": half_life}})
            losses[half_life] = [
                orjson.loads(decision)["total_loss"]
                for played in trial.play(Batch("", range(len(keys)), keys, [question] * len(keys)))
                for decision in played.decisions.lines().splitlines()
            ]
        complete = {half_life: totals for half_life, totals in losses.items() if len(totals) == len(stories)}
        return dict(sorted(complete.items(), key=lambda item: item[0] or float("inf")))
