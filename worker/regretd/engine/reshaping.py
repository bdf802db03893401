"""Changes to a learner's record that are rare enough for Python: its creation, and a new kind, expert or setting."""

import functools
import hashlib
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from regretd.contract.rejections import shown, too_large
from regretd.contract.settings import LearnerSettings
from regretd.contract.state import SEPARATOR
from regretd.engine import events as e
from regretd.engine import records
from regretd.engine.case import Case
from regretd.engine.profile import Profile
from regretd.engine.records import Record
from regretd.engine.work import ANY
from regretd.errors import BadEvent
from regretd.learning import layout as at

_MODEL_BYTES_KEPT = 2**20
_REPORTS = ("loss", "failure")


class Founder:
    """Creates learners. Most are like one that it has just made, but for their random numbers."""

    def __init__(self, defaults: LearnerSettings) -> None:
        self._defaults, self._model_bytes = defaults.with_implied(), 0
        self._models: dict[tuple[int, int, bytes, bytes], tuple[bytes, int]] = {}

    def create(self, case: Case) -> None:
        work, event = case.work, case.event
        wanted = work.kind, work.size, b"" if work.names == ANY else event.names(work.names), event.string(e.SETTINGS)
        if wanted not in self._models:
            record = self._blank(case)
            if self._model_bytes > _MODEL_BYTES_KEPT:
                self._models, self._model_bytes = {}, 0
            self._models[wanted] = record.encode(), record.seed
            self._model_bytes += 300 + 2 * len(self._models[wanted][0])
        _store(case, *self._models[wanted])

    def _blank(self, case: Case) -> Record:
        work, names = case.work, _names_in(case)
        if case.action == "outcome" or (case.action in _REPORTS and not case.event.form(e.SERVED)):
            raise case.unknown_id()
        if work.size == work.names == ANY:
            raise unknown_learner(case)
        size = len(names) if work.size == ANY else work.size
        check_size(case, work.kind, size, names)
        profile, seed = _first_profile(work.kind, self._defaults, case.event.string(e.SETTINGS))
        return Record(profile, seed, size, profile.blank_row(size), SEPARATOR.join([*names, b""]))


@functools.lru_cache(1024)
def _first_profile(kind: int, defaults: LearnerSettings, settings: bytes) -> tuple[Profile, int]:
    given = LearnerSettings.model_validate_json(settings or b"{}")
    asked = defaults.overridden_by(given)
    return Profile.resolved(kind, asked, given.model_fields_set), asked.seed


def decide_kind(case: Case) -> None:
    """It has had no feedback, so only its count of draws is worth keeping."""
    record = case.record
    profile = _decided(case.work.kind, record.profile)
    row = profile.blank_row(record.size)
    row[at.DRAWS] = record.row[at.DRAWS]
    install(case, replace(record, profile=profile, row=row), must_go_on=True)


@functools.lru_cache(1024)
def _decided(kind: int, undecided: Profile) -> Profile:
    asked = undecided.asked
    if undecided.settings.rule == "adahedge" != asked.rule:  # It was stored when these were the defaults.
        asked = asked.model_copy(update={"rule": "mlpol" if kind == at.FORECASTS else "adahedge"})
    decided = Profile.resolved(kind, asked, undecided.chosen)
    asked = undecided.asked.model_copy(update={"shares": decided.settings.shares})
    return replace(decided, asked=asked).after(undecided.retired)


def join(case: Case) -> None:
    record, rule, before = case.record, case.record.profile.rule, case.record.size
    known = set(record.names.split(SEPARATOR)[:-1])
    if case.action in _REPORTS:
        known |= {name.encode() for name in record.profile.retired}
        case.work.prepared = True
    new = [name for name in _names_in(case) if name not in known]
    if not new:
        return
    size = before + len(new)
    check_size(case, record.profile.kind, size, new)

    row = np.zeros(rule.row_length(size))
    numbers, vectors = row[: rule.header], row[rule.header :].reshape(-1, size)
    numbers[:], vectors[:, :before] = record.row[: rule.header], record.row[rule.header :].reshape(-1, before)
    if numbers[at.ROUNDS]:
        numbers[at.THEOREM] = max(numbers[at.THEOREM], at.GENERAL)
    if rule.join:
        rule.join(numbers, vectors, before)
    tags = np.append(record.tags, record.tags[-1] + 1 + np.arange(len(new))) if len(record.tags) else record.tags
    names, profile = record.names + SEPARATOR.join([*new, b""]), record.profile.after(joining={*new})
    install(case, replace(record, profile=profile, size=size, row=row, tags=tags, names=names))


def make_complex(case: Case) -> None:
    record, header = case.record, case.record.profile.rule.header
    row = np.append(record.row[:header], record.row[header:].astype(complex).view(float))
    install(case, replace(record, profile=replace(record.profile, parts=2), row=row))


def check_settings(case: Case, record: Record) -> None:
    if case.event.form(e.SETTINGS):
        record.profile.check_repeated(LearnerSettings.model_validate_json(case.string(e.SETTINGS)), record.seed)


def check_size(case: Case, kind: int, size: int, new_names: Collection[bytes]) -> None:
    if size == 0:
        raise BadEvent("wrong_shape", "the event has no expert; give at least one")
    if kind == at.MATRIX and size > case.limits.max_dimension:
        raise too_large(case.limits, f"the dimension is {size}", "max_dimension")
    if kind != at.MATRIX and size > case.limits.max_experts:
        raise too_large(case.limits, f"the learner would have {size} experts", "max_experts")
    if max(map(len, new_names), default=0) > case.limits.max_name_bytes:
        for name in new_names:
            case.check_name("the name", name)


def install(case: Case, record: Record, must_go_on: bool = False) -> None:
    """Store the record, unless it grows and there is no room. A full partition makes way if it `must_go_on`."""
    _store(case, record.encode(), record.seed, must_go_on)


def _store(case: Case, value: bytes, seed: int, must_go_on: bool = False) -> None:
    if len(value) > len(case.stored or b""):
        if len(case.key) + len(value) > case.limits.max_record_bytes:
            raise case.oversize(len(case.key) + len(value))
        if case.table.entries.kept_bytes >= case.limits.max_state_bytes and not must_go_on:
            raise case.full()
    digest = hashlib.blake2b(b"%d:%b" % (seed, case.key), digest_size=8).digest()
    case.table.put(case.key, records.with_stream(value, int.from_bytes(digest) >> 11))  # A float holds it exactly.


def unknown_learner(case: Case) -> BadEvent:
    remedy = 'first send a round, or an ask with names, {"experts": n} or {"dimension": n}'
    return BadEvent("unknown_learner", f"there is no learner {shown(case.key.decode())}; {remedy}")


def _names_in(case: Case) -> Collection[bytes]:
    column = case.work.names
    return () if column == ANY else dict.fromkeys(case.event.names(column).split(SEPARATOR)[:-1])
