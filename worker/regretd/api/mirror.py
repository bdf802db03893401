"""A copy of the daemon's learners, on which the engine's own `ask` chooses."""

import sys
import threading
from collections.abc import Iterable, Mapping

import numpy as np
import orjson
from pydantic import ValidationError

from regretd.contract.events import Parsed, validator_of
from regretd.contract.rejections import explain
from regretd.contract.settings import LearnerSettings, Limits
from regretd.engine import events as e
from regretd.engine import records, running, seals, text
from regretd.engine.column import NULL, Column
from regretd.engine.engine import Engine
from regretd.engine.entries import ANNEX_END
from regretd.engine.events import Events, encode
from regretd.engine.records import HEAD, Record
from regretd.engine.work import Work, names
from regretd.errors import BadEvent
from regretd.jit import Integers, Octets, kernel
from regretd.jit.memory import part
from regretd.jit.structs import address_of, compiled
from regretd.learning import layout as at
from regretd.learning.rule import all_rules

_LEARNER, _CONTEXT, _OTHER = range(3)
_MOST_MADE_HERE = 10_000  # Keys that are never reported on would otherwise stay for good.
_LIMITS = Limits(max_state_bytes=sys.maxsize)


class Mirror:
    """It keeps the learners that have named experts, and those of `keys` whatever they are.

    Like the daemon, it makes a learner or lets a name join when it is asked to. The daemon's next record replaces that.
    """

    def __init__(self, keys: Iterable[str] = ()) -> None:
        self._followed = {key.encode() for key in keys}
        self._validate = validator_of(("key", "ask", "context"), _LIMITS.max_magnitude)
        self.lock = threading.RLock()
        self._ask = compiled(_ask).entry_point
        self._load_kernels()
        self.clear()

    def clear(self) -> None:
        with self.lock:
            self._engine = Engine(LearnerSettings(), _LIMITS)
            self._work, self._events = self._engine.work, Events.of([{"key": ""}], bytes)
            self._made_here: set[bytes | None] = set()
            self._engine.begin(self._events)

    def take(self, keys: Column, sealed: Column) -> None:
        """Records of the state topic. Any that cannot be read leave things as they were, and the first is raised."""
        roles = np.empty(len(keys), np.int64)
        _tell_roles(keys.data, np.array([keys.starts, keys.lengths]), roles)
        some = np.flatnonzero(roles != _OTHER)
        keys, (values, faults) = keys.take(some), seals.unseal(keys.take(some), sealed.take(some))
        learners = np.flatnonzero((roles[some] == _LEARNER) & (values.lengths != NULL))
        unnamed = learners[values.take(learners).fields(HEAD)["name_bytes"] == 0]
        wanted = np.ones(len(keys), bool)
        wanted[unnamed] = wanted[list(faults)] = False
        with self.lock:
            if self._followed:
                wanted[unnamed] = [key in self._followed for key in keys.take(unnamed).tolist()]
            keys, values = keys.take(np.flatnonzero(wanted)), values.take(np.flatnonzero(wanted))
            self._engine.table.load(keys, values)
            if self._made_here:
                self._made_here.difference_update(keys.tolist())
        for fault in faults.values():
            raise fault

    def draw(
        self, key: str, experts: list[str], context: Mapping[str, str | int] | None, uniform: float
    ) -> tuple[str, float, bool]:
        """The expert, its probability, and whether one that had retired was on offer."""
        try:
            event = self._validate({"key": key, "ask": experts, "context": context})
            if not (key and experts and type(experts) is list and type(experts[0]) is str):
                raise BadEvent("wrong_shape", "there is no key, or no expert to choose; give a key and a list of names")
            fields = encode(event)
        except ValidationError as error:
            raise explain(error) from None
        except UnicodeEncodeError:
            raise BadEvent("malformed", "a name has a lone surrogate; give text that UTF-8 can hold") from None
        with self.lock:
            try:
                index, probability = self._ask(self._work, fields, uniform)
            except Exception:  # The kernel has stopped, and the engine knows what to do about it.
                running.abandon(self._work)
            else:
                return experts[index], probability, False
            self._events.reserve(2 * len(fields))
            return self._draw_with_help(event)

    def decision(self, key: str) -> Parsed | None:
        """What an `ask` would publish now. From here on, the key is kept."""
        with self.lock:
            self._followed.add(encoded := key.encode())
            if encoded in self._made_here or not self._engine.table.get(encoded):
                return None
            self._work.uniform = 0
            return self._apply({"key": key, "ask": True})

    def _draw_with_help(self, event: Parsed) -> tuple[str, float, bool]:
        if len(self._made_here) >= _MOST_MADE_HERE:
            self._engine.table.load(Column.of([*self._made_here]), Column.of([None] * len(self._made_here)))
            self._made_here.clear()
        stored, decision = self._engine.table.get(event["key"].encode()), self._apply(event)
        if not stored:
            self._made_here.add(event["key"].encode())
        revives = stored and {*Record.decode(stored).profile.retired} & {*event["ask"]}
        return decision["choice"], decision["probability"], bool(revives)

    def _apply(self, event: Parsed) -> Parsed:
        try:
            [results] = self._engine.apply(Events.of([event], lambda _: None))
        finally:
            self._engine.table.commit()
            self._engine.begin(self._events)
        for _, rejection in results.rejections:
            raise BadEvent(rejection.reason, rejection.message)
        decision: Parsed = orjson.loads(results.decisions.lines())
        return decision

    def _load_kernels(self) -> None:
        """Now, so that no request waits for them."""
        self.clear()
        self.draw("key", ["expert"], None, 0.5)
        self.take(Column.of([b"key"]), Column.of([None]))
        for rule in all_rules().values():
            for function in rule.kernels.values() if rule.kind == at.BANDIT else ():
                address_of(function)


@kernel
def _ask(work: Work, fields: bytes, uniform: float) -> tuple[int, float]:
    """Where the event lists the choice, and its probability."""
    work.uniform = uniform
    running.begin_alone(work, fields)
    running.run(work)
    work.event, known, start = 0, records.names_of(work.record), 0
    for _ in range(int(work.answers[at.ANSWER_CHOICE])):
        start = text.end_of(known, start) + 1
    choice = part(known, start, text.end_of(known, start) - start)
    return text.position_of(names(work, e.VALUES), choice), work.answers[at.ANSWER_CHANCE]


@kernel
def _tell_roles(keys: Octets, spans: Integers, roles: Integers) -> None:
    for i in range(len(roles)):
        key = part(keys, spans[0, i], max(spans[1, i], 0))
        end = text.end_of(key, 0)
        if end == len(key):
            roles[i] = _LEARNER if end else _OTHER
        else:
            roles[i] = _CONTEXT if end and key[end - 1] == ANNEX_END else _OTHER
