"""One learner in this process, on the daemon's own checks and kernels."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from regretd.api.arrays import Arrays, numbers
from regretd.api.decisions import Decision, Rounds
from regretd.contract.events import Configure, Parsed, event_adapter
from regretd.contract.rejections import explain
from regretd.contract.settings import LearnerSettings, Limits, Rule
from regretd.engine import backup, dispatch
from regretd.engine.engine import Engine
from regretd.engine.parsing import Parser
from regretd.engine.profile import resolve
from regretd.engine.store import Store
from regretd.engine.workbench import Workbench
from regretd.errors import BadEvent, BadSettings
from regretd.learning import layout as at

PerExpert = ArrayLike | Sequence[float | None] | Mapping[str, float | None]
Table = ArrayLike | Mapping[str, ArrayLike]

_LIMITS = Limits()
_CHECKED_ALREADY = Parser(dict, dict)


class Settings(TypedDict, total=False):
    epsilon: float | None
    rule: Rule | None
    range: tuple[float, float] | None
    half_life: float | None
    seed: int
    top: int | None
    center: bool
    loss_function: Literal["square", "absolute", "pinball"]
    quantile: float
    max_pending: int
    missing_loss: float | None


class Learner:
    """Each method is the event of its name, and gives the decision that the daemon would for this key.

    A bad event raises BadEvent and changes nothing. None marks an absent expert; in an array, NaN does.
    A learner is not safe for several threads at once.
    """

    def __init__(self, key: str = "learner", **settings: Unpack[Settings]) -> None:
        try:
            self._settings = LearnerSettings.model_validate(settings, strict=False)
            resolve(at.UNDECIDED, self._settings, settings)
        except (ValidationError, BadEvent) as error:
            raise BadSettings(str(explain(error) if isinstance(error, ValidationError) else error)) from None
        if not key:
            raise BadSettings("the key is empty; give the learner a name")
        self._key = key.encode()
        validate = event_adapter(_LIMITS.max_magnitude).validator.validate_python
        self._parser = Parser(validate, validate)
        self._open(Store())

    def losses(self, losses: PerExpert, *, id: str | None = None, served: PerExpert | None = None) -> Decision:
        """Learn from every expert's loss. `served` is the distribution that was acted on, if not the latest."""
        event = {"losses": _per_expert(losses)}
        if id is not None or served is not None:
            event |= {"id": id, "served": None if served is None else {"distribution": _per_expert(served)}}
        return self._apply(event)

    def matrix(self, matrix: ArrayLike, *, id: str | None = None) -> Decision:
        """Learn from a Hermitian loss matrix, real or complex."""
        return self._apply_entries("matrix", numbers("matrix", matrix, 2, "iufc"), id)

    def vector(self, vector: ArrayLike, *, id: str | None = None) -> Decision:
        """Reward a direction: one round of online PCA."""
        return self._apply_entries("vector", numbers("vector", vector, 1, "iufc"), id)

    def ask(
        self,
        among: Iterable[str] | Iterable[int] | None = None,
        *,
        id: str | None = None,
        experts: int | None = None,
        dimension: int | None = None,
    ) -> Decision:
        """Draw without learning, and remember the draw under `id`. A new learner needs names, or one of the sizes."""
        sizes = {name: size for name, size in (("experts", experts), ("dimension", dimension)) if size is not None}
        return self._apply({"ask": (sizes or True) if among is None else _listed(among), "id": id})

    def loss(self, loss: float, *, id: str | None = None, served: Mapping[str, Any] | None = None) -> Decision:
        """Learn from the chosen expert's loss alone: that of the ask with this `id`, or the one in `served`."""
        return self._apply({"loss": loss, "id": id, "served": served and dict(served)})

    def forecasts(self, forecasts: PerExpert, outcome: float | None = None, *, id: str | None = None) -> Decision:
        """Blend forecasts. Learn from the outcome now, or later under the same `id`."""
        return self._apply({"forecasts": _per_expert(forecasts), "outcome": outcome, "id": id})

    def outcome(self, outcome: float, *, id: str) -> Decision:
        return self._apply({"outcome": outcome, "id": id})

    def retire(self, *experts: str) -> Decision:
        return self._apply({"retire": list(experts)})

    def configure(self, **settings: Unpack[Configure]) -> Decision:
        return self._apply({"configure": settings})

    def play_losses(self, losses: Table) -> Rounds:
        """Many rounds in one call: an array of rounds by experts, or named columns."""
        return self._arrays().losses(losses)

    def play_routing(self, losses: Table) -> Rounds:
        """A backtest: in each round, draw an expert and see its loss alone. Choices are those made for each round."""
        return self._arrays().routing(losses)

    def play_forecasts(self, forecasts: Table, outcomes: ArrayLike) -> Rounds:
        """Each forecast is made before its outcome is seen. A NaN outcome only asks for the blend."""
        return self._arrays().forecasts(forecasts, outcomes)

    def play_matrices(self, matrices: ArrayLike) -> Rounds:
        return self._arrays().matrices(matrices)

    def play_vectors(self, vectors: ArrayLike) -> Rounds:
        return self._arrays().vectors(vectors)

    def export(self) -> str:
        """JSON Lines for `Learner.restore`, `regretd send` or `regretd replay`."""
        self._save()
        return "".join(line.decode() + "\n" for line in backup.export(self._bench.store))

    @classmethod
    def restore(cls, exported: str | bytes) -> Self:
        """The one learner that `export` or `regretd export KEY` wrote."""
        lines = (exported.encode() if isinstance(exported, str) else exported).splitlines()
        engine = Engine(LearnerSettings(), _LIMITS)
        for results in engine.process([None] * len(lines), lines):
            for _, rejection in results.rejections:
                raise BadEvent(rejection.reason, rejection.message)
        if len(engine.store.learners) != 1:
            raise BadEvent("malformed", f"the export holds {len(engine.store.learners)} learners; give just one")
        [key] = engine.store.learners
        learner = cls(key.decode())
        learner._open(engine.store)
        return learner

    def __reduce__(self) -> tuple[Any, ...]:
        if self._learner.profile:
            return type(self).restore, (self.export(),)
        return _unborn, (self._key.decode(), self._settings.model_dump(exclude_unset=True))

    def _validate(self, event: Parsed) -> Parsed:
        try:
            return self._parser.careful(event)
        except ValidationError as error:
            raise explain(error) from None

    def _apply_entries(self, field: str, entries: Any, id: str | None) -> Decision:
        """Checked as a whole, since a Python number for each entry would cost more than the round."""
        parts = {"re": entries.real, "im": entries.imag}
        if not np.abs(entries).max() <= _LIMITS.max_magnitude:
            self._validate({field: {name: part.tolist() for name, part in parts.items()}})
        envelope = {} if id is None else self._validate({"id": id})
        return self._apply({field: parts if entries.dtype == complex else entries, **envelope}, _CHECKED_ALREADY)

    def _apply(self, event: Parsed, parser: Parser | None = None) -> Decision:
        if not self._bench.reusable:
            self._save()
        if self._learner.profile is None:
            event["settings"] = self._settings
        for _, fault in dispatch.apply_all(self._bench, (self._key,), (event,), parser or self._parser)[1]:
            raise fault
        return Decision(*self._bench.tape.answer())

    def _arrays(self) -> Arrays:
        bench = self._save()
        return Arrays(
            bench, self._learner, {} if self._learner.profile else {"settings": self._settings}, self._validate
        )

    def _save(self) -> Workbench:
        self._bench.save()
        return self._open(self._bench.store)

    def _open(self, store: Store) -> Workbench:
        store.commit()
        self._bench = Workbench(store, LearnerSettings(), _LIMITS)
        self._learner = self._bench.open(self._key)
        return self._bench


def _unborn(key: str, settings: Any) -> Learner:
    return Learner(key, **settings)


def _per_expert(given: Any) -> Any:
    if type(given) is list or type(given) is dict:
        return given
    if hasattr(given, "keys"):
        return dict(given)
    if isinstance(given, np.ndarray) and given.ndim == 1:
        return [None if number != number else number for number in given.tolist()]
    return _listed(given)


def _listed(given: Any) -> Any:
    """Anything else stays as it is, for pydantic to refuse."""
    if isinstance(given, np.ndarray):
        return given.tolist()
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else given
