"""Decisions as Python values: views of the kernels' answers, read only when asked for."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretd.engine.forms import Form
from regretd.jit import Floats
from regretd.learning import layout as at

Array = NDArray[Any]


class Rounds:
    """The decisions of many rounds, as arrays with one line for each. `rounds[t]` is one of them."""

    __slots__ = ("_answers", "_form")

    def __init__(self, form: Form, answers: Floats) -> None:
        self._form, self._answers = form, answers

    def __len__(self) -> int:
        return len(self._answers)

    def __getitem__(self, index: int) -> "Decision":
        return Decision(self._form, self._answers[index])

    @property
    def experts(self) -> tuple[str, ...]:
        """The names of the distribution's columns, if they have any."""
        return self._form.profile.names

    @property
    def total_loss(self) -> Floats:
        return self._answers[..., at.ANSWER_LOSS]

    @property
    def regret(self) -> Floats:
        return self._answers[..., at.ANSWER_REGRET]

    @property
    def bound(self) -> Floats:
        """NaN where no theorem applies."""
        return self._answers[..., at.ANSWER_BOUND]

    @property
    def choice(self) -> Array:
        """Columns of the distribution, or unit vectors."""
        self._require(self._form.move.draws, "choice")
        if self._form.matrix_parts:
            return self._entries(self._answers[..., at.ANSWER_HEADER :], 1)
        return self._answers[..., at.ANSWER_CHOICE].astype(int)

    @property
    def probability(self) -> Floats:
        self._require(self._form.move.draws, "probability")
        return self._answers[..., at.ANSWER_CHANCE]

    @property
    def forecast(self) -> Floats:
        self._require(self._form.move.action == "forecasts", "forecast")
        return self._answers[..., at.ANSWER_CHANCE]

    @property
    def distribution(self) -> Array:
        """p, or rho."""
        self._require(not self._form.leaders, "distribution")
        return self._entries(self._rest, 2) if self._form.matrix_parts else self._rest

    @property
    def top(self) -> tuple[Array, Floats]:
        """With the setting `top`: the leaders, as columns or unit vectors, and their probabilities."""
        self._require(bool(self._form.leaders), "top")
        pairs = self._rest.reshape(*self._rest.shape[:-1], self._form.leaders, -1)
        return self._entries(pairs, 1) if self._form.matrix_parts else pairs[..., 0].astype(int), pairs[..., -1]

    @property
    def _rest(self) -> Floats:
        return self._answers[..., at.ANSWER_HEADER + self._form.matrix_parts * self._form.profile.size :]

    def _entries(self, numbers: Floats, axes: int) -> Array:
        shape = (self._form.profile.size,) * axes
        size, shape = math.prod(shape), (*numbers.shape[:-1], *shape)
        real = numbers[..., :size].reshape(shape)
        return real if self._form.matrix_parts == 1 else real + 1j * numbers[..., size : 2 * size].reshape(shape)

    def _require(self, present: bool, field: str) -> None:
        if not present:
            raise AttributeError(f"this decision, for {self._form.move.action}, has no {field}")


class Decision:
    """What the daemon would publish. A field that it would leave out raises AttributeError."""

    __slots__ = ("_answer", "_form")

    def __init__(self, form: Form, answer: Floats) -> None:
        self._form, self._answer = form, answer

    @property
    def round(self) -> int:
        """The round that this is the decision for: those learnt from, plus one."""
        return int(self._answer[at.ANSWER_ROUND])

    @property
    def total_loss(self) -> float:
        return float(self._answer[at.ANSWER_LOSS])

    @property
    def regret(self) -> float:
        return float(self._answer[at.ANSWER_REGRET])

    @property
    def bound(self) -> float | None:
        bound = float(self._answer[at.ANSWER_BOUND])
        return None if math.isnan(bound) else bound

    @property
    def choice(self) -> Any:
        """A name, an index or a unit vector."""
        return self._expert(self._arrays.choice)

    @property
    def probability(self) -> float:
        return float(self._arrays.probability)

    @property
    def forecast(self) -> float:
        return float(self._arrays.forecast)

    @property
    def distribution(self) -> Any:
        """A dict for named experts, and otherwise an array: p, or rho."""
        p, names = self._arrays.distribution, self._form.profile.names
        return {names[position]: float(p[position]) for position in self._form.offered} if names else p

    @property
    def top(self) -> list[tuple[Any, float]]:
        """With the setting `top`: each leader and its probability."""
        return [(self._expert(expert), float(p)) for expert, p in zip(*self._arrays.top, strict=True)]

    @property
    def _arrays(self) -> Rounds:
        return Rounds(self._form, self._answer)

    def _expert(self, expert: Array) -> Any:
        names = self._form.profile.names
        return expert if np.ndim(expert) else names[int(expert)] if names else int(expert)

    def __repr__(self) -> str:
        fields = ("round", "choice", "probability", "forecast", "distribution", "top", "total_loss", "regret", "bound")
        return f"Decision({', '.join(f'{name}={getattr(self, name)!r}' for name in fields if hasattr(self, name))})"
