"""One learner in this process, on the daemon's own checks and kernels."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from regretd.api import arrays, playing, values
from regretd.api.arrays import Names, in_lists, in_parts
from regretd.api.decisions import Decision, Layout, Rounds
from regretd.api.stack import Stack
from regretd.contract.events import ACTIONS, Configure, Parsed, validator_of
from regretd.contract.rejections import explain, shown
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

Name = str | int  # 7 is the same as "7".
PerExpert = ArrayLike | Sequence[float | None] | Mapping[Any, float | None]
Table = ArrayLike | Mapping[Any, ArrayLike]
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

    A bad event raises BadEvent and changes nothing. None, NaN, pandas' NA or a mask marks an absent expert.
    A learner is not safe for several threads at once.
    """

    def __init__(self, key: Name = "learner", **settings: Unpack[Settings]) -> None:
        limits = {name: value for name, value in settings.items() if name in Limits.model_fields}
        try:
            others = values.tidy({name: value for name, value in settings.items() if name not in limits})
            self._limits = _KeywordLimits.model_validate(limits)
            self._settings = LearnerSettings.model_validate(others, strict=False)
            Profile.resolved(at.UNDECIDED, self._settings, others)
        except (ValidationError, BadEvent) as error:
            raise BadSettings(str(explain(error) if isinstance(error, ValidationError) else error)) from None
        if not isinstance(name := values.name(key), str) or not name:
            raise BadSettings(f"the key is {shown(key) if name != '' else 'empty'}; give the learner a name")
        self._key = name.encode()
        self._coordinates: Names | None = None  # Those of the first vectors that had names
        self._validators = {
            action: validator_of((action, *_BESIDE.get(action, ("id", "served"))), self._limits.max_magnitude)
            for action in ACTIONS
        }
        self._open(State())

    def losses(self, losses: PerExpert, *, id: Name | None = None, served: PerExpert | None = None) -> Decision:
        """Learn from every expert's loss. `served` is the distribution that was acted on, if not the latest."""
        event: Parsed = {"losses": losses}
        if id is not None or served is not None:
            event |= {"id": id, "served": None if served is None else {"distribution": values.row("served", served)}}
        if type(losses) is list:  # The commonest call, by the shortest way
            return self._decide("losses", self._validate("losses", event))
        return self._apply_per_expert("losses", event)

    def matrix(self, matrix: Table, *, id: Name | None = None, served: Served | None = None) -> Decision:
        """Learn from a Hermitian loss matrix, real or complex. `served` is the rho that was acted on."""
        return self._apply_entries("matrix", *arrays.matrices("matrix", matrix, 2, self._coordinates), id, served)

    def vector(self, vector: PerExpert, *, id: Name | None = None, served: Served | None = None) -> Decision:
        """Reward a direction: one round of online PCA."""
        return self._apply_entries("vector", *arrays.vectors("vector", vector, 1, self._coordinates), id, served)

    def ask(
        self,
        among: Iterable[Name] | None = None,
        *,
        id: Name | None = None,
        context: Context | None = None,
        experts: int | None = None,
        dimension: int | None = None,
    ) -> Decision:
        """Draw without learning, and remember the draw under `id`. A new learner needs names, or one of the sizes.

        Integers in `among` are positions for a list learner, and names for any other.
        """
        sizes = {name: size for name, size in (("experts", experts), ("dimension", dimension)) if size is not None}
        question = (sizes or True) if among is None else self._experts(values.listed(among), bool(sizes))
        return self._apply("ask", {"ask": question, "id": id, "context": _context(context)})

    def loss(
        self,
        loss: float,
        *,
        id: Name | None = None,
        served: Mapping[str, Any] | None = None,
        context: Context | None = None,
    ) -> Decision:
        """Learn from the chosen expert's loss alone: that of the ask with this `id`, or the one in `served`."""
        event = {"loss": loss, "id": id, "served": self._drawn(served), "context": _context(context)}
        return self._apply("loss", event)

    def failure(
        self, *, id: Name | None = None, served: Mapping[str, Any] | None = None, context: Context | None = None
    ) -> Decision:
        """In place of `loss`, when the call to the chosen expert failed."""
        event = {"failure": True, "id": id, "served": self._drawn(served), "context": _context(context)}
        return self._apply("failure", event)

    def forecasts(
        self,
        forecasts: PerExpert,
        outcome: float | None = None,
        *,
        id: Name | None = None,
        served: Served | None = None,
    ) -> Decision:
        """Blend forecasts. Learn from the outcome now, or later under the same `id`. A NaN outcome is none."""
        if outcome is not None and (type(outcome) is not float or outcome != outcome):
            outcome = values.number(outcome)
        event = {"forecasts": forecasts, "outcome": outcome, "id": id, "served": _served("forecast", served)}
        return self._apply_per_expert("forecasts", event)

    def outcome(self, outcome: float, *, id: Name, served: Served | None = None) -> Decision:
        """`served` is the forecast that was acted on, if not the blend."""
        return self._apply("outcome", {"outcome": outcome, "id": id, "served": _served("forecast", served)})

    def retire(self, *experts: Name) -> Decision:
        return self._apply("retire", {"retire": [*map(values.name, experts)]})

    def configure(self, **settings: Unpack[Configure]) -> Decision:
        return self._apply("configure", {"configure": settings})

    def play_losses(self, losses: Table) -> Rounds:
        """Many rounds in one call: an array of rounds by experts, or named columns."""
        return self._play(Stack.of_experts("losses", losses, self._validate))

    def play_routing(self, losses: Table, *, context: Mapping[str, ArrayLike] | None = None, delay: int = 0) -> Rounds:
        """A backtest: in each round, draw an expert, and see its loss alone once `delay` more rounds are drawn."""
        delay, stack = self._checked(delay), Stack.of_experts("losses", losses, self._validate, context=context)
        return self._play(stack, delay, routes=True)

    def play_forecasts(self, forecasts: Table, outcomes: ArrayLike, *, delay: int = 0) -> Rounds:
        """Each outcome is seen after its blend and `delay` more. A NaN outcome only asks for the blend."""
        delay = self._checked(delay)
        return self._play(Stack.of_experts("forecasts", forecasts, self._validate, outcomes), delay)

    def play_matrices(self, matrices: ArrayLike) -> Rounds:
        cells, coordinates = arrays.matrices("matrix", matrices, 3, self._coordinates)
        rounds, self._coordinates = self._play(Stack("matrix", cells)), coordinates
        return rounds

    def play_vectors(self, vectors: Table) -> Rounds:
        cells, coordinates = arrays.vectors("vector", vectors, 2, self._coordinates)
        rounds, self._coordinates = self._play(Stack("vector", cells)), coordinates
        return rounds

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
            return partial(type(self).restore, **limits), (self.export(),), {"_coordinates": self._coordinates}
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
        self._is_list, self._settings_in_force = False, self._settings
        if stored := self._engine.table.get(self._key):
            record = Record.decode(stored)
            self._layout, self._is_list = Layout(record), not record.names
            self._settings_in_force = record.profile.settings

    @property
    def _envelope(self) -> Parsed:
        return {} if len(self._engine.table) else {"settings": self._settings}

    def _validate(self, action: str, event: Parsed) -> Parsed:
        try:
            return self._validators[action](event)
        except ValidationError:  # Most events need no tidying, and are spared its cost.
            event = values.tidy(event)
        try:
            return self._validators[action](event)
        except ValidationError as error:
            raise explain(error) from None

    def _experts(self, given: Any, sized: bool = False) -> Any:
        """Integers are positions in a list learner, or in a new one that is `sized`, and otherwise names."""
        if type(given) is not list:
            return given
        if self._is_list or (sized and not len(self._engine.table)):
            return [each if type(each) is int else values.plain(each) for each in given]
        return [each if type(each) is str else values.name(each) for each in given]

    def _drawn(self, served: Any) -> Any:
        if served is None or not hasattr(served, "keys"):
            return served
        served = dict(served)
        if "choice" in served:
            [served["choice"]] = self._experts([served["choice"]])
        if "offered" in served:
            served["offered"] = self._experts(values.listed(served["offered"]))
        return served

    def _checked(self, delay: Any) -> int:
        most = self._settings_in_force.max_pending
        if type(values.plain(delay)) is not int or delay < 0:
            raise BadEvent("malformed", f"delay is {shown(delay)}; give a number of rounds, as an integer from 0")
        if delay >= most:
            fact = f"delay is {delay}, so {delay + 1} requests would wait, and max_pending is {most}"
            raise BadEvent("settings_conflict", f"{fact}; shorten the delay, or raise max_pending")
        return int(delay)

    def _apply_per_expert(self, action: str, event: Parsed) -> Decision:
        """pydantic copies a list far quicker than a dict, so it sees many names only if something is wrong."""
        given = event[action]
        if type(given) is not list and type(given) is not dict:
            given = event[action] = values.row(action, given)
        if type(given) is dict and len(given) > _MANY_NAMES:
            with contextlib.suppress(ValidationError, TypeError):  # The latter is for a name that is not text.
                valid = self._validators[action](event | {action: [*given.values()]})
                return self._decide(action, valid | {action: given})
        return self._apply(action, event)

    def _apply_entries(
        self, field: str, entries: Any, coordinates: Names | None, id: Name | None, served: Any
    ) -> Decision:
        """Checked as a whole, since a Python number for each entry would cost more than the round."""
        if not np.abs(entries).max() <= self._limits.max_magnitude:
            self._validate(field, {field: in_lists(entries)})
        served = _served("distribution", served)
        if served and "distribution" in served and not isinstance(served["distribution"], Mapping):
            rho, _ = arrays.matrices("served.distribution", served["distribution"], 2, coordinates)
            served["distribution"] = in_lists(rho)
        beside = self._validate(field, {"id": id, "served": served})
        decision, self._coordinates = self._decide(field, {field: in_parts(entries), **beside}), coordinates
        return decision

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

    def _play(self, stack: Stack, delay: int = 0, routes: bool = False) -> Rounds:
        """If any round is bad, none is played."""
        table, parser = self._engine.table, self._engine.decoder.parser

        def envelope() -> Parsed:
            return {"key": self._key, **self._envelope}

        if routes or delay:
            steps = playing.delayed(stack, envelope, parser, delay, [name for name, _ in table.members(self._key)])
        else:
            steps = playing.at_once(stack, envelope, parser)
        table.commit()
        # The journal can undo only the rounds since the last commit, and there is one for each batch.
        restored = playing.saved(table) if len(stack) + delay > stack.rounds_at_once else None
        try:
            answers = playing.play(self._engine, self._key, len(stack), steps, routes)
        except BaseException:
            table.roll_back()
            if restored:
                self._open(restored())
            raise
        finally:
            self._refresh()
        return Rounds(self._layout, "ask" if routes else stack.action, answers)


def _unborn(key: str, settings: Any) -> Learner:
    return Learner(key, **settings)


def _served(field: str, given: Any) -> Parsed | None:
    if given is None:
        return None
    return dict(given) if isinstance(given, Mapping) else {field: given}


def _context(given: Any) -> Any:
    return given if given is None or type(given) is dict else values.context(given)
