"""One learner in this process, on the daemon's own checks and kernels."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from regretd.api.arrays import Stack, in_parts, listed, numbers
from regretd.api.decisions import Decision, Layout, Rounds
from regretd.contract.events import ACTIONS, Configure, Parsed, validator_of
from regretd.contract.rejections import explain
from regretd.contract.settings import LearnerSettings, Limits, Rule, Share
from regretd.engine import backup, running
from regretd.engine.column import Column
from regretd.engine.engine import Engine
from regretd.engine.events import UPKEEP, Events, encode
from regretd.engine.profile import Profile
from regretd.engine.records import Record
from regretd.engine.table import Table as State
from regretd.errors import BadEvent, BadSettings
from regretd.jit.structs import compiled
from regretd.learning import layout as at

PerExpert = ArrayLike | Sequence[float | None] | Mapping[str, float | None]
Table = ArrayLike | Mapping[str, ArrayLike]
Served = ArrayLike | Mapping[str, Any]  # What was acted on, bare or under its name as in the event
Context = Mapping[str, str | int | None]

_BESIDE = {
    "forecasts": ("outcome", "id", "served"),
    "ask": ("id", "context"),
    **dict.fromkeys(("loss", "failure"), ("id", "served", "context")),
    **dict.fromkeys(UPKEEP, ()),
}
_MANY_NAMES = 32
_UNCOMMITTED_BYTES = 2**20  # Only a commit frees the room of spent requests.


class LimitSettings(TypedDict, total=False):
    max_experts: int
    max_dimension: int
    max_name_bytes: int
    max_magnitude: float
    max_state_bytes: int
    max_record_bytes: int


class Settings(LimitSettings, total=False):
    epsilon: float | None
    rule: Rule | None
    range: tuple[float, float] | None
    half_life: float | None
    seed: int
    top: int | None
    center: bool
    normalize: bool
    loss_function: Literal["square", "absolute", "pinball"]
    quantile: float
    max_pending: int
    missing_loss: float | None
    shares: dict[str, Share] | None
    max_contexts: int


class _KeywordLimits(Limits):
    def spelled(self, limit: str) -> str:
        return limit


class Learner:
    """Each method is the event of its name, and gives the decision that the daemon would for this key.

    A bad event raises BadEvent and changes nothing. None marks an absent expert; in an array, NaN does.
    A learner is not safe for several threads at once.
    """

    def __init__(self, key: str = "learner", **settings: Unpack[Settings]) -> None:
        limits = {name: value for name, value in settings.items() if name in Limits.model_fields}
        others = {name: value for name, value in settings.items() if name not in limits}
        try:
            self._limits = _KeywordLimits.model_validate(limits)
            self._settings = LearnerSettings.model_validate(others, strict=False)
            Profile.resolved(at.UNDECIDED, self._settings, others)
        except (ValidationError, BadEvent) as error:
            raise BadSettings(str(explain(error) if isinstance(error, ValidationError) else error)) from None
        if not key:
            raise BadSettings("the key is empty; give the learner a name")
        self._key = key.encode()
        self._validators = {
            action: validator_of((action, *_BESIDE.get(action, ("id", "served"))), self._limits.max_magnitude)
            for action in ACTIONS
        }
        self._open(State())

    def losses(self, losses: PerExpert, *, id: str | None = None, served: PerExpert | None = None) -> Decision:
        """Learn from every expert's loss. `served` is the distribution that was acted on, if not the latest."""
        event: Parsed = {"losses": losses}
        if id is not None or served is not None:
            event |= {"id": id, "served": None if served is None else {"distribution": _per_expert(served)}}
        if type(losses) is list:  # The commonest call, by the shortest way
            return self._decide("losses", self._validate("losses", event))
        return self._apply_per_expert("losses", event)

    def matrix(self, matrix: ArrayLike, *, id: str | None = None, served: Served | None = None) -> Decision:
        """Learn from a Hermitian loss matrix, real or complex. `served` is the rho that was acted on."""
        return self._apply_entries("matrix", numbers("matrix", matrix, 2, "iufc"), id, served)

    def vector(self, vector: ArrayLike, *, id: str | None = None, served: Served | None = None) -> Decision:
        """Reward a direction: one round of online PCA."""
        return self._apply_entries("vector", numbers("vector", vector, 1, "iufc"), id, served)

    def ask(
        self,
        among: Iterable[str] | Iterable[int] | None = None,
        *,
        id: str | None = None,
        context: Context | None = None,
        experts: int | None = None,
        dimension: int | None = None,
    ) -> Decision:
        """Draw without learning, and remember the draw under `id`. A new learner needs names, or one of the sizes."""
        sizes = {name: size for name, size in (("experts", experts), ("dimension", dimension)) if size is not None}
        question = (sizes or True) if among is None else _listed(among)
        return self._apply("ask", {"ask": question, "id": id, "context": _as_dict(context)})

    def loss(
        self,
        loss: float,
        *,
        id: str | None = None,
        served: Mapping[str, Any] | None = None,
        context: Context | None = None,
    ) -> Decision:
        """Learn from the chosen expert's loss alone: that of the ask with this `id`, or the one in `served`."""
        return self._apply("loss", {"loss": loss, "id": id, "served": _as_dict(served), "context": _as_dict(context)})

    def failure(
        self, *, id: str | None = None, served: Mapping[str, Any] | None = None, context: Context | None = None
    ) -> Decision:
        """In place of `loss`, when the call to the chosen expert failed."""
        event = {"failure": True, "id": id, "served": _as_dict(served), "context": _as_dict(context)}
        return self._apply("failure", event)

    def forecasts(
        self, forecasts: PerExpert, outcome: float | None = None, *, id: str | None = None, served: Served | None = None
    ) -> Decision:
        """Blend forecasts. Learn from the outcome now, or later under the same `id`."""
        event = {"forecasts": forecasts, "outcome": outcome, "id": id, "served": _served("forecast", served)}
        return self._apply_per_expert("forecasts", event)

    def outcome(self, outcome: float, *, id: str, served: Served | None = None) -> Decision:
        """`served` is the forecast that was acted on, if not the blend."""
        return self._apply("outcome", {"outcome": outcome, "id": id, "served": _served("forecast", served)})

    def retire(self, *experts: str) -> Decision:
        return self._apply("retire", {"retire": list(experts)})

    def configure(self, **settings: Unpack[Configure]) -> Decision:
        return self._apply("configure", {"configure": settings})

    def play_losses(self, losses: Table) -> Rounds:
        """Many rounds in one call: an array of rounds by experts, or named columns."""
        return self._play("losses", losses)

    def play_routing(self, losses: Table, *, context: Mapping[str, ArrayLike] | None = None) -> Rounds:
        """A backtest: in each round, draw an expert and see its loss alone. Choices are those made for each round."""
        return self._play("backtest", losses, context=context)

    def play_forecasts(self, forecasts: Table, outcomes: ArrayLike) -> Rounds:
        """Each forecast is made before its outcome is seen. A NaN outcome only asks for the blend."""
        return self._play("forecasts", forecasts, outcomes)

    def play_matrices(self, matrices: ArrayLike) -> Rounds:
        return self._play("matrix", matrices)

    def play_vectors(self, vectors: ArrayLike) -> Rounds:
        return self._play("vector", vectors)

    def export(self) -> str:
        """JSON Lines for `Learner.restore`, `regretd send` or `regretd replay`."""
        return "".join(line.decode() + "\n" for line in backup.export(self._engine.table))

    @classmethod
    def restore(cls, exported: str | bytes, **limits: Unpack[LimitSettings]) -> Self:
        """The one learner that `export` or `regretd export KEY` wrote."""
        lines = (exported.encode() if isinstance(exported, str) else exported).splitlines()
        learner = cls(**limits)
        if learner._settings.model_fields_set:
            raise BadSettings("an export has its own settings; give restore only limits")
        engine = Engine(LearnerSettings(), learner._limits)
        for results in engine.process(Column.of([None] * len(lines)), Column.of(lines)):
            for _, rejection in results.rejections:
                raise BadEvent(rejection.reason, rejection.message)
        keys = engine.table.columns()[0]
        if len(keys) != 1:
            raise BadEvent("malformed", f"the export holds {len(keys)} learners; give just one")
        learner._key = keys[0] or b""
        learner._open(engine.table)
        return learner

    def __reduce__(self) -> tuple[Any, ...]:
        limits = self._limits.model_dump(exclude_unset=True)
        if len(self._engine.table):
            return partial(type(self).restore, **limits), (self.export(),)
        return _unborn, (self._key.decode(), self._settings.model_dump(exclude_unset=True) | limits)

    def _open(self, table: State) -> None:
        self._engine = Engine(LearnerSettings(), self._limits, table)
        self._events = Events.of([{"key": self._key}], bytes)
        # Called without numba's look at the arguments' types, which costs as much as a round.
        self._begin, self._run = compiled(running.begin_alone).entry_point, compiled(running.run).entry_point
        self._work = self._engine.work
        self._refresh()

    def _refresh(self) -> None:
        """After anything but the kernel alone has run."""
        self._engine.begin(self._events)
        self._answers = self._work.answers.data
        if stored := self._engine.table.get(self._key):
            self._layout = Layout(Record.decode(stored))

    @property
    def _envelope(self) -> Parsed:
        return {} if len(self._engine.table) else {"settings": self._settings}

    def _validate(self, action: str, event: Parsed) -> Parsed:
        try:
            return self._validators[action](event)
        except ValidationError as error:
            raise explain(error) from None

    def _apply_per_expert(self, action: str, event: Parsed) -> Decision:
        """pydantic copies a list far quicker than a dict, so it sees many names only if something is wrong."""
        given = event[action] = _per_expert(event[action])
        if type(given) is dict and len(given) > _MANY_NAMES:
            with contextlib.suppress(ValidationError, TypeError):  # The latter is for a name that is not text.
                valid = self._validators[action](event | {action: [*given.values()]})
                return self._decide(action, valid | {action: given})
        return self._apply(action, event)

    def _apply_entries(self, field: str, entries: Any, id: str | None, served: Served | None) -> Decision:
        """Checked as a whole, since a Python number for each entry would cost more than the round."""
        if not np.abs(entries).max() <= self._limits.max_magnitude:
            self._validate(field, {field: listed(entries)})
        beside = self._validate(field, {"id": id, "served": _served("distribution", served)})
        return self._decide(field, {field: in_parts(entries), **beside})

    def _apply(self, action: str, event: Parsed) -> Decision:
        return self._decide(action, self._validate(action, event))

    def _decide(self, action: str, event: Parsed) -> Decision:
        try:
            self._begin(self._work, encode(event))
            count = self._run(self._work)
        except Exception:  # The kernel has stopped, and the engine knows what to do about it.
            count = None
        if count is None:
            count = self._decide_with_help(event)
        return Decision(self._layout, action, self._answers[:count].tobytes())

    def _decide_with_help(self, event: Parsed) -> int:
        running.abandon(self._work)
        try:
            fields = encode(event | self._envelope)
        except UnicodeEncodeError:
            raise BadEvent(
                "malformed", "a name, id or context has a lone surrogate; give text that UTF-8 can hold"
            ) from None
        if self._engine.table.uncommitted_bytes > _UNCOMMITTED_BYTES:
            self._engine.table.commit()
        self._events.reserve(2 * len(fields))
        self._events.parsed[0] = event
        self._begin(self._work, fields)
        try:
            self._engine.proceed()
            return self._work.answered
        finally:
            self._refresh()

    def _play(self, action: str, given: Any, outcomes: Any = None, context: Any = None) -> Rounds:
        """If any round is bad, none is played."""
        stack = Stack(action, given, outcomes, context, self._validate)
        engine, work, played = self._engine, self._work, 0
        engine.table.commit()
        try:
            for events in stack.events({"key": self._key, **self._envelope}, engine.decoder.parser):
                for index, fault in events.faults.items():
                    raise BadEvent(fault.reason, f"at index {played + index}, {fault}")
                start = 0
                while start < len(events):
                    engine.begin(events, start)
                    try:
                        engine.proceed()
                    except BadEvent as fault:
                        raise BadEvent(fault.reason, f"at index {played + work.replied}, {fault}") from None
                    if not played:
                        answers = np.empty((len(stack), work.answered // work.replied))
                    answers[played : played + work.replied].ravel()[:] = work.answers[: work.answered]
                    start, played = work.event, played + work.replied
        except BaseException:
            engine.table.roll_back()
            raise
        finally:
            self._refresh()
        return Rounds(self._layout, action.replace("backtest", "ask"), answers)


def _unborn(key: str, settings: Any) -> Learner:
    return Learner(key, **settings)


def _served(field: str, given: Any) -> Parsed | None:
    if given is None:
        return None
    served = dict(given) if isinstance(given, Mapping) else {field: given}
    if field == "distribution" and field in served and not isinstance(served[field], Mapping):
        served[field] = listed(numbers("served.distribution", served[field], 2, "iufc"))
    return served


def _as_dict(given: Any) -> Any:
    return given if given is None or not hasattr(given, "keys") else dict(given)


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
