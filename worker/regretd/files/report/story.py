"""One learner's events and decisions, boiled down to its scores and a trace."""

from collections.abc import Iterable
from typing import Literal

from regretd.contract.settings import LearnerSettings
from regretd.files.report.scores import ExpertScores, ForecastScores, MatrixScores, Round, Scores
from regretd.files.report.trace import Json, Point, Trace, make_point

Kind = Literal["experts", "matrix", "bandit", "forecasts"]
KINDS: dict[str, Kind] = {
    "losses": "experts",
    **dict.fromkeys(("matrix", "vector"), "matrix"),
    **dict.fromkeys(("loss", "failure"), "bandit"),
}


class Story:
    """Covers the rounds since the learner was last created or restored."""

    def __init__(self, key: str, defaults: LearnerSettings) -> None:
        self.key = key
        self.settings = self._defaults = defaults.with_implied()
        self.kind: Kind = "experts"
        self.scores = Scores()
        self.trace = Trace()
        self.last_decision: Json = {}  # kept for matrix learners only, whose directions are drawn
        self.follows_defaults = True  # whether another default half-life would have applied to it, and shown
        self._is_new = True
        self._total_loss = 0.0
        self._pending: dict[str, tuple[Json | list[float | None], float]] = {}

    def add(self, answered: Iterable[tuple[Json, Json]], most_points: int) -> None:
        rounds: list[Round] = []
        for event, decision in answered:
            action = decision["event"]
            if event.get("settings"):
                self._adopt(event["settings"])
            if event.get("served") or action in ("configure", "restore", "delete"):
                self.follows_defaults = False
            if action in KINDS:
                rounds.append(Round(event, decision, decision["total_loss"] - self._total_loss))
            elif action in ("forecasts", "outcome"):
                rounds += self._forecast_round(event, decision)
            elif action in ("restore", "delete"):
                self._score(rounds, most_points)
                rounds, self._is_new, self._pending = [], True, {}
            self._total_loss = decision.get("total_loss", 0.0)
        self._score(rounds, most_points)

    def _adopt(self, settings: Json) -> None:
        if self._is_new:
            self.settings = self._defaults.overridden_by(LearnerSettings.model_validate(settings, strict=False))
        self.follows_defaults &= "half_life" not in settings

    def _forecast_round(self, event: Json, decision: Json) -> list[Round]:
        """Forecasts may wait under their id for the outcome. Those made before the files began cannot be scored."""
        id_ = event.get("id") or ""
        remembered = self._pending.pop(id_, None)
        if event.get("outcome") is None:
            if id_:
                self._pending[id_] = event["forecasts"], decision["forecast"]
                if len(self._pending) > self.settings.max_pending:
                    del self._pending[next(iter(self._pending))]
            return []
        if event.get("forecasts") is not None:
            served = (event.get("served") or {}).get("forecast")
            blend = served if served is not None else remembered[1] if remembered else decision["forecast"]
            return [Round(event, decision, blend)]
        return [Round(event | {"forecasts": remembered[0]}, decision, remembered[1])] if remembered else []

    def _score(self, rounds: list[Round], most_points: int) -> None:
        if not rounds:
            return
        if self._is_new:
            self._begin(rounds[0])
        if self.kind == "bandit" and any(round_.event.get("losses") is None for round_ in rounds):
            # A log, not a backtest: nothing tells what other choices would have lost.
            learner, self.scores, self.follows_defaults = self.scores.learner, Scores(), False
            self.scores.learner = learner
        self.scores.add(rounds)
        self.trace.extend(len(rounds), lambda at: self._point(rounds[at]), most_points)
        if self.kind == "matrix":
            self.last_decision = rounds[-1].decision

    def _begin(self, first: Round) -> None:
        self._is_new = False
        self.kind = KINDS.get(first.decision["event"], "forecasts")
        self.trace = Trace()
        if self.kind == "forecasts":
            self.scores = ForecastScores(self.settings)
        elif self.kind == "matrix":
            self.follows_defaults &= not self.settings.center  # A mean that forgets leaves less variance to capture.
            self.scores = MatrixScores(self.settings, self.settings.normalize or first.decision["rule"] == "hedge")
        else:
            self.scores = ExpertScores()

    def _point(self, round_: Round) -> Point:
        forecast = round_.played if self.kind == "forecasts" else None
        return make_point(round_.decision, self.kind == "matrix", forecast, round_.event.get("outcome"))
