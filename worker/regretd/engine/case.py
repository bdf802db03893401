"""The event at which the kernel has stopped, as Python sees it, with the words that fill the holes of a rejection."""

import math
import re
from typing import Any

import numpy as np

from regretd.contract.events import ACTIONS
from regretd.contract.rejections import shown, too_large
from regretd.contract.settings import Limits
from regretd.contract.state import SEPARATOR
from regretd.engine import events as e
from regretd.engine import text
from regretd.engine.events import Events
from regretd.engine.records import Record
from regretd.engine.table import Table
from regretd.engine.text import NOWHERE
from regretd.engine.work import ANY, Work
from regretd.errors import BadEvent, Unfit
from regretd.learning import layout as at

_FEEDBACK = {
    at.UNDECIDED: "losses, loss or forecasts",
    at.EXPERTS: "losses",
    at.BANDIT: "loss or failure",
    at.FORECASTS: "forecasts and outcome",
    at.MATRIX: "matrix or vector",
}
_SERVED = {**dict.fromkeys(("loss", "failure"), "choice and probability"), "forecasts": "forecast"}
_HOLE = re.compile(r"\{(\w+)\}")
_NAMES_SHOWN = 7  # One more than `shown` prints


class Case:
    __slots__ = ("_parsed", "_record", "event", "key", "limits", "stored", "table", "work")

    def __init__(self, work: Work, events: Events, table: Table, limits: Limits) -> None:
        self.work, self.table, self.limits = work, table, limits
        self.event, self._parsed = events[work.event], events.parsed.get(work.event, {})
        self.key = self.event.string(e.KEY)
        self.stored = None if work.slot == NOWHERE else table.entry(work.slot)[1]
        self._record: Record | None = None

    @property
    def record(self) -> Record:
        self._record = self._record or Record.decode(self.stored or b"")
        return self._record

    @property
    def action(self) -> str:
        return self.event.actions[0]

    @property
    def given(self) -> Any:
        """The value of an action that only Python reads."""
        return self._parsed[self.action]

    def string(self, column: int) -> str:
        return self.event.string(column).decode()

    def check_key(self) -> None:
        if len(self.key) > self.limits.max_name_bytes:
            raise too_large(self.limits, f"the key has {len(self.key)} bytes", "max_name_bytes")
        try:
            self.key.decode()
        except UnicodeDecodeError:
            raise BadEvent("malformed", f"the key {shown(self.key)} is not UTF-8; send keys as text") from None

    def check_name(self, field: str, name: bytes) -> None:
        if len(name) > self.limits.max_name_bytes:
            raise too_large(self.limits, f"{field} {shown(name.decode())} has {len(name)} bytes", "max_name_bytes")

    def oversize(self, record_bytes: int) -> BadEvent:
        return too_large(self.limits, f"the stored record would take {record_bytes} bytes", "max_record_bytes")

    def full(self) -> BadEvent:
        return too_large(self.limits, "the partition's state is full", "max_state_bytes", "delete some learners")

    def unknown_id(self) -> BadEvent:
        request, instead = ("ask", "served") if self.action != "outcome" else ("forecasts event", "the forecasts")
        if not self.event.form(e.ID):
            fact = f"{self.action} needs the id of its {request}"
            return BadEvent("malformed", f"{fact}; add it, or send {instead} too")
        fact = f"no {request} is waiting under the id {shown(self.string(e.ID))}"
        remedy = f"if it was answered, do not resend; otherwise send {instead} too, or raise max_pending"
        return BadEvent("unknown_id", f"{fact}: it was never sent, already answered, or evicted; {remedy}")

    def known(self) -> str:
        return f"named {self._names()}" if self.record.names else f"numbered 0 to {self.record.size - 1}"

    def rejection(self, unfit: Unfit) -> BadEvent:
        reason, message = unfit.args
        if isinstance(fault := _HOLE.fullmatch(message) and self._fill(message[1:-1]), BadEvent):
            return fault
        return BadEvent(reason, _HOLE.sub(lambda hole: str(self._fill(hole[1])), message))

    def _names(self) -> str:
        return shown(tuple(text.listed(self.record.names, _NAMES_SHOWN)))

    def _fill(self, hole: str) -> object:
        event, round = self.event, self.work.round
        match hole:
            case "action":
                return self.action
            case "actions":
                actions = sorted(event.actions)
                fact = f"the actions {' and '.join(actions)}" if actions else "no action"
                return f"{fact}; give exactly one of {', '.join(ACTIONS)}"
            case "id":
                return shown(self.string(e.ID))
            case "long_name":
                try:
                    self.check_name("the id", event.string(e.ID))
                    self.check_name("the source", event.string(e.SOURCE) * bool(event.form(e.SEQ)))
                    for name in event.names(e.CONTEXT).split(SEPARATOR):
                        self.check_name("the context's", name)
                except BadEvent as fault:
                    return fault
            case "stale":
                source, entries = self.string(e.SOURCE), self.record.sources.split(SEPARATOR)
                last = entries[2 * entries[::2].index(source.encode()) + 1].decode()
                sender = f"the source {shown(source)}"
                return f"seq is {self.string(e.SEQ)}, but {sender if source else 'this key'} has reached {last}"
            case "oversize":
                return self.oversize(int(round.fault))
            case "unknown_id":
                return self.unknown_id()

            case "question":
                return shown(self.given)
            case "entries" | "square":
                return "n numbers" if (hole, self.action) == ("entries", "vector") else "n rows of n numbers"
            case "choice" if event.form(e.CHOICE) == e.NAMED:
                return shown(self.string(e.CHOICE))
            case "choice":
                return f"{event.numbers(e.CHOICE)[0]:.15g}"
            case "served":
                fields = [
                    name for column, name in enumerate(e.SERVED_FIELDS, e.DISTRIBUTION) if self.event.form(column)
                ]
                action = self.action.replace("outcome", "forecasts")
                return f"{sorted(fields)}; beside {action} it takes {_SERVED.get(action, 'distribution')}"
            case "total":
                return np.nansum(event.numbers(e.DISTRIBUTION))
            case "served_size":
                parts = 2 if event.form(e.DISTRIBUTION) == e.COMPLEX else 1
                return math.isqrt(len(event.numbers(e.DISTRIBUTION)) // parts)

            case "kind":
                return at.KINDS[self.record.profile.kind]
            case "feedback":
                return _FEEDBACK[self.record.profile.kind]
            case "size":
                return self.record.size
            case "given":
                return "named experts" if self.work.size == ANY else f"size {self.work.size}"
            case "held" if self.record.profile.kind == at.MATRIX:
                return f"dimension {self.record.size}"
            case "held":
                return (
                    f"experts named {self._names()}" if self.record.names else f"a list of {self.record.size} experts"
                )
            case "known":
                return self.known()
            case "stranger":
                field = {e.VALUES: "ask", e.OFFERED: "served.offered", e.CHOICE: "served.choice"}[round.column]
                return f"{field} has {round.fault:.15g}"

            case "outside":
                remedy = "rescale or clip it, or create the learner with a wider settings.range"
                return f"outside this learner's range {list(self.record.profile.settings.range or ())}; {remedy}"
            case "stray":
                numbers, (low, high) = event.numbers(e.VALUES), self.record.profile.settings.range or (0, 0)
                experts = text.listed(event.names(e.VALUES)) or range(len(numbers))
                given = dict(zip(experts, numbers.tolist(), strict=True))
                expert = next(expert for expert, number in given.items() if number < low or number > high)
                field = "forecasts" if self.action == "forecasts" else "losses"  # A backtest's `loss` has them too.
                return f"{field}[{shown(expert)}] is {given[expert]}"
            case "lone":
                return f"{'loss' if self.action == 'loss' else 'outcome'} is {event.numbers(e.LONE)[0]}"
            case "fault":
                return round.fault
            case "skew":
                return f"{round.fault:g}"
            case "entry":
                return f"[{round.line}][{round.column}]"
            case "mirror":
                return f"[{round.column}][{round.line}]"
        raise KeyError(hole)
