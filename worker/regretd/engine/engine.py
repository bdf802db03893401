"""The engine: events in; decisions and rejections out; changes left in the table, uncommitted."""

import functools
import importlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import threadpoolctl

from regretd.contract.events import ACTIONS
from regretd.contract.rejections import Rejection, shown, too_large
from regretd.contract.settings import LearnerSettings, Limits
from regretd.contract.state import Damaged, NewerFormat
from regretd.engine import actions, entries, reports, reshaping, running, transcript, upkeep, writing
from regretd.engine import events as e
from regretd.engine.case import Case
from regretd.engine.column import Column
from regretd.engine.decoding import Decoder
from regretd.engine.entries import Full
from regretd.engine.events import Events
from regretd.engine.parsing import blame
from regretd.engine.profile import Profile
from regretd.engine.table import Table
from regretd.engine.work import LINE, REPLY, REPORT, Needs, Work
from regretd.errors import BadEvent, BadSettings, Unfit
from regretd.jit import Integers
from regretd.jit.structs import compiled
from regretd.learning import layout as at
from regretd.learning.layout import Round

WORK_PER_SLICE = 2**24  # Roughly bytes of rows and decisions: some tens of milliseconds
_STOP_WORK = 20_000  # What Python's help or a rejection costs, besides some for each byte of the learner
_PLAN_BYTES_KEPT = 2**22


@dataclass(frozen=True)
class Results:
    """What became of a slice of some events."""

    end: int  # Every event before this one has now been dealt with.
    accepted: Integers
    decisions: Column
    rejections: list[tuple[int, Rejection]]
    actions: Counter[str]
    evicted: int
    reports: reports.Reports | None


class Engine:
    def __init__(
        self, defaults: LearnerSettings, limits: Limits, table: Table | None = None, tally: bool = False
    ) -> None:
        check_defaults(defaults)
        self.limits, self.table = limits, Table() if table is None else table
        self.decoder = Decoder(limits)
        self.work = work = Work(budget=WORK_PER_SLICE, max_record_bytes=limits.max_record_bytes)
        work.max_state_bytes, work.max_name_bytes = (
            min(limits.max_state_bytes, 2**62),
            min(limits.max_name_bytes, 2**62),
        )
        work.table, work.round, work.kernels = self.table.entries, Round(), actions.ADDRESSES
        self._helps: dict[str, Callable[[Case], None]] = {
            "learner": reshaping.Founder(defaults).create,
            "kind": reshaping.decide_kind,
            "names": reshaping.join,
            "complex": reshaping.make_complex,
            "upkeep": upkeep.prepare,
            "plan": _Plans(work).add,
        }
        work.scratch, work.answers = np.empty(1024, np.uint8), np.empty(1024)
        work.reports = np.empty(1024 if tally else 0, REPORT)
        work.lines, work.cells = np.empty(0, LINE), np.empty(0)

    def process(
        self, keys: Column, values: Column, origins: Integers | None = None, default_key: bytes | None = None
    ) -> Iterator[Results]:
        """Apply JSON records in order. `origins` has each one's partition and offset."""
        first = 0
        for events in self.decoder.decode(keys, values, default_key):
            yield from self.apply(events, None if origins is None else origins[first : first + len(events)], first)
            first += len(events)

    def apply(self, events: Events, origins: Integers | None = None, first: int = 0) -> Iterator[Results]:
        """A slice of bounded work at a time: a small event can have a large decision. Indices count from `first`."""
        start = 0
        while start < len(events):
            with self.table.lock:
                self._slice(events, start, origins)
                results = self._results(start, first)
            start = self.work.event
            yield results

    def transcribe(self, events: Events) -> Iterator[transcript.Transcript]:
        """As `apply`, but it tells what was learnt and writes no decisions. An engine does only one of the two."""
        work, start = self.work, 0
        if not len(work.lines):
            work.lines, work.cells = np.empty(1024, LINE), np.empty(1024)
        while start < len(events):
            self._slice(events, start, None)
            rejections, start = self._rejections(start, 0), work.event
            yield transcript.take(work, events, rejections)

    def _slice(self, events: Events, start: int, origins: Integers | None) -> None:
        work = self.work
        self.begin(events, start, origins)
        while True:
            try:
                return self.proceed()
            except Exception as error:
                events.reject(work.event, blame(error, events[work.event].string(e.KEY)))
                work.spent += _STOP_WORK

    def begin(self, events: Events, start: int = 0, origins: Integers | None = None) -> None:
        """Start a slice."""
        work, self._events, self._origins = self.work, events, origins
        work.events, work.replies = events.arrays, np.empty(len(events) - start, REPLY)
        work.event, work.spent, work.replied, work.answered = start, 0, 0, 0

    def proceed(self) -> None:
        """Finish the slice. If an event fails, it is undone and stays the one in hand, and its error is raised."""
        work, run = self.work, compiled(running.run).entry_point
        try:
            while True:
                try:
                    run(work)
                    return
                except (Full, Needs, Unfit) as stop:
                    self._resolve(stop)
        except BaseException as error:
            running.abandon(work)
            reports.undo(work)
            transcript.undo(work)
            if isinstance(error, Damaged):
                key = shown(self._events[work.event].string(e.KEY).decode())
                remedy = "" if isinstance(error, NewerFormat) else ". Stop the workers and run `regretd reset`"
                raise Damaged(f"The learner {key} cannot be read: {error}{remedy}") from None
            raise
        finally:
            if work.one_thread:
                work.one_thread = False
                self._threads.restore_original_limits()

    def _resolve(self, stop: Exception) -> None:
        """Do what the kernel stopped for, or raise the event's fault."""
        work, need = self.work, stop.args[0]
        if need == "measure":
            self._measure()
            return
        reports.undo(work)
        transcript.undo(work)
        if work.table.noted > work.attempt:
            entries.undo(work.table, work.attempt)
        if isinstance(stop, Full):
            self._grow(need)
        elif need == "kernel":
            actions.load(work.kernel)
        elif need == "one_thread":  # The number of threads changes the last bits of LAPACK's results.
            self._threads, work.one_thread = _thread_pools().limit(limits=1), True
        else:
            case = Case(work, self._events, self.table, self.limits)
            if case.stored is None:
                case.check_key()
            if isinstance(stop, Unfit):
                raise case.rejection(stop)
            self._helps[need](case)
            work.spent += _STOP_WORK + 16 * len(case.stored or b"")

    def _grow(self, array: str) -> None:
        work = self.work
        if array == "scratch":
            work.scratch = np.empty(2 * work.scratch_used, np.uint8)
        elif array in ("answers", "reports", "lines", "cells"):
            full = getattr(work, array)
            setattr(work, array, np.concatenate((full, np.empty_like(full))))
        else:
            self.table.grow(array)

    def _measure(self) -> None:
        """The event's decision may be too long, which only writing it can tell."""
        work = self.work
        replies = work.replies[work.replied : work.replied + 1].copy()
        answer = work.answers[work.answered : work.answered + replies["answers"][0]]
        origins = None if self._origins is None else self._origins[replies["event"]]
        if (length := writing.write(work, replies, answer, origins).lengths[0]) > self.limits.max_record_bytes:
            raise too_large(self.limits, f"the decision would take {length} bytes", "max_record_bytes", "set top")
        running.accept(work)

    def _results(self, start: int, first: int) -> Results:
        work, origins = self.work, self._origins
        replies = work.replies[: work.replied]
        accepted = replies["event"]
        decisions = writing.write(
            work, replies, work.answers[: work.answered], None if origins is None else origins.take(accepted, 0)
        )
        counts = zip(ACTIONS, np.bincount(replies["action"]).tolist(), strict=False)
        done = Counter({action: count for action, count in counts if count})
        evicted, rejections = int(replies["evicted"].sum()), self._rejections(start, first)
        return Results(first + work.event, first + accepted, decisions, rejections, done, evicted, reports.take(work))

    def _rejections(self, start: int, first: int) -> list[tuple[int, Rejection]]:
        events, origins, rejections = self._events, self._origins, []
        for index in sorted(index for index in events.faults if start <= index < self.work.event):
            rejection = self.decoder.parser.rejection(
                events.faults[index], events[index].string(e.KEY), events.sent(index)
            )
            if origins is not None:
                rejection.partition, rejection.offset = origins[index].tolist()
            rejections.append((first + index, rejection))
        return rejections


class _Plans:
    """Those that the kernel has asked for. They are forgotten when they grow many."""

    def __init__(self, work: Work) -> None:
        self._table = Table()
        work.plans = self._table.entries

    def add(self, case: Case) -> None:
        work = case.work
        if not work.prepared:
            reshaping.check_settings(case, case.record)
        if work.plans.heap_used > _PLAN_BYTES_KEPT:
            self._table = Table()
            work.plans = self._table.entries
        self._table.put(work.scratch[: work.key_bytes].tobytes(), case.record.profile.plan)
        self._table.commit()


def check_defaults(defaults: LearnerSettings) -> None:
    try:
        Profile.resolved(at.EXPERTS, defaults, ())
    except BadEvent as fault:
        raise BadSettings(str(fault).removeprefix("settings.")) from None


@functools.cache
def _thread_pools() -> Any:
    importlib.import_module("scipy.linalg")  # Only libraries that are loaded can be found.
    return threadpoolctl.ThreadpoolController()
