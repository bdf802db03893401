"""The transcript, sorted into a story for each learner."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from regretd.api.decisions import Decision
from regretd.contract.events import ACTIONS
from regretd.engine import records
from regretd.engine.records import Record
from regretd.engine.transcript import LOGGED, REQUEST, Transcript
from regretd.files.report.logs import LogStory
from regretd.files.report.story import Cast, ExpertStory, ForecastStory, MatrixStory, Passage, Story
from regretd.files.report.trace import Array
from regretd.jit import Floats, Integers
from regretd.learning import layout as at

NUMBERS_IN_ALL_TRACES = 1 << 22
# Lines wait until each key has some, since scoring one costs about as much as scoring many.
LINES_FOR_A_KEY, NUMBERS_WAITING = 64, 1 << 23
NUMBERS_AT_ONCE = 1 << 18


class Subject(NamedTuple):
    """Stories of one subject can be pooled."""

    kind: int  # Of its lines
    loss_function: int


class _Slice(NamedTuple):
    lines: Array  # `record` is a place among the waiting learners, and `first` counts from the first waiting cell.
    cells: Floats
    decisions: Integers  # Each line's action, and the start and end of its answer
    answers: Floats


class Stories:
    def __init__(self) -> None:
        self._stories: dict[tuple[Subject, bytes, int], Story] = {}
        self._begin()

    def _begin(self) -> None:
        self._waiting: list[_Slice] = []
        self._lines = self._cells = self._answers = 0
        self._casts: dict[bytes, Cast] = {}
        self._learners: dict[tuple[bytes, Cast], int] = {}

    def by_subject(self) -> dict[Subject, list[Story]]:
        self._tell()
        subjects: dict[Subject, list[Story]] = {}
        for (subject, *_), story in self._stories.items():
            if story.trace.rounds:
                subjects.setdefault(subject, []).append(story)
        return subjects

    def add(self, transcript: Transcript) -> None:
        lines, replies = transcript.lines.copy(), transcript.replies
        if not len(lines):
            return
        _, firsts, places = np.unique(lines["record"], return_index=True, return_inverse=True)
        learners = zip(transcript.keys.take(firsts).tolist(), transcript.learners.take(firsts).tolist(), strict=True)
        lines["record"] = np.array([self._place(key or b"", record or b"") for key, record in learners])[places]
        lines["first"] += self._cells
        ends, reply = self._answers + replies["answers"].cumsum(), replies["event"].searchsorted(lines["event"])
        decisions = np.column_stack((replies["action"], ends - replies["answers"], ends))[reply]
        self._waiting.append(_Slice(lines, transcript.cells.copy(), decisions, transcript.answers.copy()))
        self._lines, self._cells, self._answers = (
            self._lines + len(lines),
            self._cells + len(transcript.cells),
            ends[-1],
        )
        numbers = self._cells + self._answers + self._lines * lines.itemsize // 8
        if self._lines >= LINES_FOR_A_KEY * len(self._learners) or numbers > NUMBERS_WAITING:
            self._tell()

    def _place(self, key: bytes, record: bytes) -> int:
        if not (cast := self._casts.get(outline := records.outline(record))):
            cast = self._casts[outline] = Cast(Record.decode(record))
        return self._learners.setdefault((key, cast), len(self._learners))

    def _tell(self) -> None:
        if not self._waiting:
            return
        whole, learners = _Slice(*map(np.concatenate, zip(*self._waiting, strict=True))), [*self._learners]
        self._begin()
        keys: dict[bytes, int] = {}
        owners = np.array([keys.setdefault(key, len(keys)) for key, _ in learners])
        order = np.argsort(owners[whole.lines["record"]], kind="stable")
        places = whole.lines["record"][order]
        for start, end in pairwise([*np.flatnonzero(np.diff(places, prepend=-1)).tolist(), len(order)]):
            key, cast = learners[places[start]]
            step = NUMBERS_AT_ONCE // (cast.size ** (2 if cast.profile.kind == at.MATRIX else 1)) + 1
            for first in range(start, end, step):
                self._pass_on(key, cast, whole, order[first : min(first + step, end)])

    def _pass_on(self, key: bytes, cast: Cast, whole: _Slice, indices: Integers) -> None:
        kind = cast.profile.kind
        if kind == at.BANDIT and (is_logged := whole.lines["kind"][indices] == LOGGED).any():
            self._add(Subject(LOGGED, 0), key, _passage(cast, whole, indices[is_logged]))
            indices = indices[~is_logged]
        if kind != at.UNDECIDED and len(indices):
            subject = Subject(kind, int(cast.plan.loss_function) if kind == at.FORECASTS else 0)
            self._add(subject, key, _passage(cast, whole, indices))

    def _add(self, subject: Subject, key: bytes, passage: Passage) -> None:
        size = passage.cast.size * (subject.kind == at.MATRIX)
        if not (story := self._stories.get((subject, key, size))):
            kinds = {LOGGED: LogStory, at.FORECASTS: ForecastStory}
            story = MatrixStory(key.decode(), size) if size else kinds.get(subject.kind, ExpertStory)(key.decode())
            self._stories[subject, key, size] = story
        story.add(passage, NUMBERS_IN_ALL_TRACES // len(self._stories))


def _passage(cast: Cast, whole: _Slice, indices: Integers) -> Passage:
    lines = whole.lines.take(indices)
    learnt = indices[lines["kind"] != REQUEST]
    rounds = lines if len(learnt) == len(lines) else whole.lines.take(learnt)
    width = cast.profile.parts * cast.size**2 if cast.profile.kind == at.MATRIX else cast.size

    def decision(round_: int) -> Decision:
        action, start, end = whole.decisions[learnt[round_]].tolist()
        return Decision(cast.layout, ACTIONS[action], whole.answers[start:end].tobytes())

    cells = whole.cells[rounds["first"][:, None] + np.arange(width * (lines["kind"][0] != LOGGED))]
    return Passage(cast, lines, rounds, cells, decision)
