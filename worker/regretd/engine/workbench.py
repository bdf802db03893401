"""The learners that a batch touches, decoded from the store. The store changes only if the whole batch succeeds.

A saved workbench holds nothing that the store does not. A small one serves the next batch too, as a cache.
"""

from collections.abc import Callable
from typing import Any

import orjson

from regretd.contract import state
from regretd.contract.rejections import shown, too_large
from regretd.contract.settings import LearnerSettings, Limits
from regretd.engine.forms import Form, Move, form_of
from regretd.engine.memos import Memos, Usage
from regretd.engine.profile import Experts, Profile, split
from regretd.engine.store import Store
from regretd.engine.tape import Tape
from regretd.errors import BadEvent
from regretd.jit import Floats
from regretd.learning import layout as at
from regretd.learning import rows

# All that the checks on an event of just `losses` come to, so that the next such event can skip them: its step's
# header, how its numbers are packed, and its work.
Routine = tuple[bytes, Callable[[Any], bytes], int]


_OPENING_WORK = 1500  # Decoding a learner and saving it again take as long as two events.
_LEARNERS_KEPT, _FORMS_KEPT, _POOL_BYTES_KEPT = 5000, 64, 2 * 2**20


class Spoiled(Exception):
    """An event proved bad after it had changed the workbench, which must now be thrown away."""

    def __init__(self, fault: BadEvent) -> None:
        self.fault = fault


class Learner:
    """`profile` is None until the learner exists. `row` is where its numbers are in the pool."""

    __slots__ = ("key", "label", "memos", "profile", "routine", "row", "sources")

    def __init__(self, key: bytes, label: bytes, profile: Profile | None, row: int, sources: bytes) -> None:
        self.key = key
        self.label = label
        self.profile = profile
        self.row = row
        self.sources = sources
        self.memos: Memos | None = None
        self.routine: Routine | None = None

    def record_bytes(self) -> int:
        return len(self.key) + self.profile.record_bytes + len(self.sources) if self.profile else 0


class Workbench:
    def __init__(self, store: Store, defaults: LearnerSettings, limits: Limits) -> None:
        self.store, self.defaults, self.limits = store, defaults, limits
        self.tape = Tape()
        self.learners: dict[bytes | None, Learner] = {}  # Those touched since the last save
        self._saved: dict[bytes, Learner] = {}
        self._store_version = store.version
        self._routine_forms: dict[Profile | None, Form] = {}
        self.first_profiles: dict[tuple[int, Experts], Profile] = {}
        self._usage = Usage(store.size_bytes)
        self.evicted = 0

    @property
    def reusable(self) -> bool:
        """The pool keeps every spent memo and outgrown row, so a workbench must be left behind now and then."""
        few = len(self._saved) < _LEARNERS_KEPT and len(self.tape.forms) < _FORMS_KEPT
        return few and len(self.tape.pool) < _POOL_BYTES_KEPT and self._store_version == self.store.version

    def open(self, key: bytes) -> Learner:
        if learner := self._saved.get(key):
            self.learners[key] = learner
            return learner
        if len(key) > self.limits.max_name_bytes:
            raise too_large(self.limits, f"the key has {len(key)} bytes", "max_name_bytes")
        try:
            label, record = orjson.dumps(key.decode()), self.store.learners.get(key)
            row, profile, sources = split(record) if record else (b"", None, b"")
        except UnicodeDecodeError:
            raise BadEvent("malformed", f"the key {shown(key)} is not UTF-8; send keys as text") from None
        except state.Damaged as error:
            fact = f"The learner {shown(key.decode())} cannot be read: {error}"
            raise state.Damaged(f"{fact}. Stop the workers and run `regretd reset`") from None
        learner = self.learners[key] = Learner(key, label, profile, self.tape.place(row), sources)
        self.tape.work += _OPENING_WORK
        if form := self._routine_forms.get(profile):
            self.make_routine(learner, form)
        return learner

    def make_routine(self, learner: Learner, form: Form) -> None:
        self._routine_forms[form.profile] = form
        learner.routine = self.tape.header(form, learner.row), form.profile.pack_complete, form.work

    def memos(self, learner: Learner) -> Memos:
        if learner.memos is None:
            learner.memos = Memos(learner.key, self.store.memos(learner.key), self.tape, self._usage)
        return learner.memos

    def play(
        self, learner: Learner, profile: Profile, move: Move, arguments: bytes = b"", memo: int = at.NO_MEMO
    ) -> None:
        """Queue a step, after giving the learner this profile."""
        if profile is not learner.profile:
            self.adopt(learner, profile)
        form: Form = profile.forms.get(move) or form_of(profile, move)
        self.tape.queue(form, learner.row, arguments, memo)

    def adopt(self, learner: Learner, profile: Profile) -> None:
        """Reshape the learner's numbers for a profile with a kind, more experts or complex entries, or create them."""
        old = learner.profile
        if old is None:
            self.install(learner, profile, profile.blank_row)
        elif profile.tail == old.tail:
            learner.profile = profile
        elif profile.kind != old.kind:  # It has had no feedback, so only its count of draws is worth keeping.
            draws = self.row(learner)[at.DRAWS]
            self.install(learner, profile, profile.blank_row)
            self.tape.poke(learner.row + at.DRAWS, draws)
        elif profile.parts != old.parts:
            self.install(learner, profile, rows.to_complex(self.row(learner)).tobytes())
            self.memos(learner).rewrite(rows.memo_to_complex)
        else:
            self_tuned = profile.settings.epsilon is None
            joined = rows.join(self.row(learner), profile.kind, old.size, profile.size, self_tuned)
            self.install(learner, profile, joined.tobytes())

    def install(self, learner: Learner, profile: Profile, row: bytes) -> None:
        """Give the learner a new profile and numbers, unless there is no room for them."""
        before, after = learner.record_bytes(), len(learner.key) + profile.record_bytes + len(learner.sources)
        if after > before:
            self.check_room(after)
        self._usage.size_bytes += after - before
        learner.profile, learner.row, learner.routine = profile, self.tape.place(row), None
        self.tape.poke(learner.row + at.STREAM, rows.stream(profile.settings.seed, learner.key))

    def set_sources(self, learner: Learner, sources: bytes) -> None:
        self._usage.size_bytes += len(sources) - len(learner.sources)
        learner.sources = sources
        if learner.record_bytes() > self.limits.max_record_bytes:
            raise Spoiled(
                too_large(self.limits, f"the learner would take {learner.record_bytes()} bytes", "max_record_bytes")
            )

    def remove(self, learner: Learner) -> None:
        self.memos(learner).clear()
        self._usage.size_bytes -= learner.record_bytes()
        learner.profile, learner.sources, learner.routine = None, b"", None

    def row(self, learner: Learner) -> Floats:
        assert learner.profile
        return self.tape.read(learner.row, learner.profile.row_bytes)

    def check_room(self, record_bytes: int) -> None:
        if record_bytes > self.limits.max_record_bytes:
            raise too_large(self.limits, f"the stored record would take {record_bytes} bytes", "max_record_bytes")
        if self._usage.size_bytes >= self.limits.max_state_bytes:
            raise too_large(self.limits, "the partition's state is full", "max_state_bytes", "delete some learners")

    def check_name(self, field: str, name: str) -> bytes:
        if len(encoded := name.encode()) > self.limits.max_name_bytes:
            raise too_large(self.limits, f"{field} {shown(name)} has {len(encoded)} bytes", "max_name_bytes")
        return encoded

    def save(self) -> None:
        """Write the records that have changed."""
        self.tape.play()
        changes: dict[bytes, bytes | None] = {}
        pool, stored = self.tape.pool, self.store.learners.get
        for learner in self.learners.values():
            record = None
            if profile := learner.profile:
                row = pool[8 * learner.row : 8 * learner.row + profile.row_bytes]
                record = b"".join((profile.header, row, profile.tail, learner.sources))
                self._saved[learner.key] = learner
            if record != stored(learner.key):
                changes[learner.key] = record
            if learner.memos is not None:
                learner.memos.save(changes)
                learner.memos = None
        self.store.write(changes)
        self._store_version, self.tape.work, self.evicted = self.store.version, 0, 0
        self.learners.clear()
        self.first_profiles.clear()
