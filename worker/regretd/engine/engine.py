"""The engine: events in; decisions and rejections out; changes left in the store, uncommitted."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from regretd.contract.rejections import Rejection, too_large
from regretd.contract.settings import LearnerSettings, Limits
from regretd.engine import writing
from regretd.engine.column import Column
from regretd.engine.dispatch import apply_all
from regretd.engine.parsing import json_parser, rejection_of
from regretd.engine.profile import resolve
from regretd.engine.store import Store
from regretd.engine.workbench import Spoiled, Workbench
from regretd.errors import BadEvent, BadSettings, Refusal
from regretd.jit import Integers
from regretd.learning import layout as at

Texts = Sequence[bytes | None]


@dataclass(frozen=True)
class Results:
    """What became of a slice of a batch. Indices count from the start of the batch."""

    end: int  # Every event before this one has now been dealt with.
    accepted: Integers
    decisions: Column
    rejections: list[tuple[int, Rejection]]
    actions: Counter[str]
    evicted: int


@dataclass(frozen=True)
class _Batch:
    keys: Texts
    values: Texts
    origins: Integers | None
    default_key: bytes | None


class Engine:
    def __init__(self, defaults: LearnerSettings, limits: Limits, store: Store | None = None) -> None:
        check_defaults(defaults)
        self.defaults, self.limits, self.store = defaults, limits, store or Store()
        self._bench: Workbench | None = None
        self._parser = json_parser(limits)

    def process(
        self, keys: Texts, values: Texts, origins: Integers | None = None, default_key: bytes | None = None
    ) -> Iterator[Results]:
        """Apply events in order, a slice of bounded work at a time: a small event can have a large decision.

        `origins` has each event's partition and offset. `default_key` serves events that name no learner.
        """
        batch, start, width = _Batch(keys, values, origins, default_key), 0, len(values)
        while start < len(values):
            try:
                results = self._attempt(batch, start, min(start + width, len(values)))
                width = (results.end - start) * 5 // 4 + 1
            except Refusal:
                raise
            except Exception as error:
                # The store is untouched. Halving finds the event at fault, so that no event can block the rest.
                if width > 1:
                    width = min(width, len(values) - start) // 2 or 1
                    continue
                rejections = [(start, self._rejection(batch, start, _as_fault(error)))]
                results = Results(start + 1, np.zeros(0, np.int64), Column.of([]), rejections, Counter(), 0)
            start = results.end
            yield results

    def _attempt(self, batch: _Batch, start: int, end: int) -> Results:
        bench, self._bench = self._bench, None  # If this fails, it is not seen again.
        if not (bench and bench.reusable):
            bench = Workbench(self.store, self.defaults, self.limits)
        tape, keys, values = bench.tape, batch.keys[start:end], batch.values[start:end]
        labels, faults = apply_all(bench, keys, values, self._parser, batch.default_key)
        rejections = [(start + index, self._rejection(batch, start + index, fault)) for index, fault in faults]

        end = start + len(labels) + len(rejections)
        accepted = np.arange(start, end)
        if rejections:
            accepted = np.delete(accepted, [index for index, _ in faults])
        origins = None if batch.origins is None else batch.origins[accepted]
        decisions, forms = writing.write(list(tape.forms), tape.answers(), labels, origins, tape.work)
        if labels and (longest := decisions.lengths.max()) > self.limits.max_record_bytes:
            fault = too_large(self.limits, f"the decision would take {longest} bytes", "max_record_bytes", "set top")
            raise Spoiled(fault)

        actions: Counter[str] = Counter()
        for form, count in zip(tape.forms, np.bincount(forms).tolist(), strict=False):
            if count and form.move.action:
                actions[form.move.action] += count
        results = Results(end, accepted, decisions, rejections, actions, bench.evicted)
        bench.save()
        self._bench = bench if bench.reusable else None
        return results

    def _rejection(self, batch: _Batch, index: int, fault: BadEvent) -> Rejection:
        rejection = rejection_of(fault, batch.keys[index], batch.values[index], batch.default_key, self.limits)
        if batch.origins is not None:
            rejection.partition, rejection.offset = batch.origins[index].tolist()
        return rejection


def check_defaults(defaults: LearnerSettings) -> None:
    try:
        resolve(at.EXPERTS, defaults, ())
    except BadEvent as fault:
        raise BadSettings(str(fault).removeprefix("settings.")) from None


def _as_fault(error: Exception) -> BadEvent:
    if isinstance(error, Spoiled):
        return error.fault
    if isinstance(error, FloatingPointError):
        return BadEvent("out_of_range", "the event's result is not finite; send smaller numbers")
    return BadEvent("malformed", f"regretd failed on this event ({type(error).__name__}); please report it")
