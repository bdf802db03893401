"""Steps waiting to be played, and the pool of numbers that they act on."""

import struct
from collections.abc import Sequence

import numpy as np

from regretd.engine.forms import Form
from regretd.jit import Floats
from regretd.learning import layout as at
from regretd.learning import playing

_step_header = struct.Struct(f"{at.STEP_HEADER}d").pack
_memo_header = struct.Struct(f"{at.MEMO_HEADER}d").pack
_number = struct.Struct("d")


class Tape:
    """Steps are only queued, so that a whole batch is one kernel call. Reading any number plays them first."""

    def __init__(self) -> None:
        self.pool = bytearray()
        self.forms: dict[Form, int] = {}
        self.work = 0
        self.steps = bytearray()
        self._answers: list[Floats] = []
        self._table = np.zeros(0, at.FORM_DTYPE)
        self._new_forms = bytearray()
        self._dimensions: dict[int, int] = {}  # The largest of the real and of the complex matrix learners

    def place(self, numbers: bytes) -> int:
        """Add a row or a memo to the pool, and return where it is."""
        place = len(self.pool) >> 3
        self.pool += numbers
        return place

    def place_memo(self, numbers: bytes, choice: int = at.NOT_DRAWN, chance: float = 0) -> int:
        return self.place(_memo_header(0, len(numbers) >> 3, choice, chance) + numbers)

    def queue(self, form: Form, row: int, arguments: bytes, memo: int) -> None:
        index = self.forms.get(form)
        self.steps += _step_header(self._register(form) if index is None else index, row, memo) + arguments
        self.work += form.work

    def header(self, form: Form, row: int) -> bytes:
        """The start of a step that has no memo, for a form that has been queued before."""
        return _step_header(self.forms[form], row, at.NO_MEMO)

    def queue_rounds(self, forms: Sequence[Form], row: int, arguments: Floats, memo: int = at.NO_MEMO) -> None:
        """For each line of `arguments`, queue one step of each form."""
        steps = np.empty((len(arguments), len(forms), at.STEP_HEADER + arguments.shape[1]))
        indices = [self.forms[form] if form in self.forms else self._register(form) for form in forms]
        steps[..., : at.STEP_HEADER] = [(index, row, memo) for index in indices]
        steps[..., at.STEP_HEADER :] = arguments[:, None]
        self.steps += steps.data

    def _register(self, form: Form) -> int:
        self._new_forms += form.for_kernel
        if parts := form.matrix_parts:
            self._dimensions[parts] = max(self._dimensions.get(parts, 0), form.profile.size)
        return self.forms.setdefault(form, len(self.forms))

    def play(self) -> None:
        if not self.steps:
            return
        if self._new_forms:
            self._table = np.frombuffer(bytearray(self._table.data) + self._new_forms, at.FORM_DTYPE)
            self._new_forms.clear()
        answers = playing.play(self.pool, self.steps, self._table)
        for parts, dimension in self._dimensions.items():
            with playing.one_thread(dimension):
                playing.play_matrices(self.pool, self.steps, self._table, answers, playing.ENTRIES[parts])
        self.steps.clear()
        self._answers.append(answers)

    def answers(self) -> Floats:
        """The answers since the last call, end to end."""
        self.play()
        answers, self._answers = self._answers, []
        return answers[0] if len(answers) == 1 else np.concatenate([np.zeros(0), *answers])

    def answer(self) -> tuple[Form, Floats]:
        """The answer to the one event that was queued, and its form."""
        answer = self.answers()
        return list(self.forms)[int(answer[at.ANSWER_FORM])], answer

    def read(self, place: int, size_bytes: int) -> Floats:
        self.play()
        return np.frombuffer(self.pool[8 * place : 8 * place + size_bytes])

    def peek(self, place: int) -> float:
        """A number that no queued step will change."""
        number: float = _number.unpack_from(self.pool, 8 * place)[0]
        return number

    def poke(self, place: int, number: float) -> None:
        _number.pack_into(self.pool, 8 * place, number)

    def read_memo(self, memo: int) -> Floats:
        return self.read(memo, 8 * (at.MEMO_HEADER + int(self.peek(memo + at.LENGTH))))
