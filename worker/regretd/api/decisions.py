"""Decisions as Python values: views of the kernels' answers, read only when asked for."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretd.engine import text
from regretd.engine.records import Record
from regretd.jit import Floats
from regretd.learning import layout as at

Array = NDArray[Any]

NOBODY = -1  # Fills the places in `top` for which a round had too few experts

_DRAWING = ("losses", "matrix", "vector", "ask")
_FIELDS = (
    *("round", "choice", "probability", "forecast", "set_aside", "distribution", "top", "variance", "residual"),
    *("total_loss", "regret", "bound"),
)


class Layout:
    """How to read a learner's answers."""

    def __init__(self, record: Record) -> None:
        self.size, self.top, self._names = record.size, bool(record.profile.settings.top), record.names
        self.matrix_parts = record.profile.parts * (record.profile.kind == at.MATRIX)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(text.listed(self._names))


class Rounds:
    """The decisions of many rounds, as arrays with one line for each. `rounds[t]` is one of them."""

    __slots__ = ("_action", "_answers", "_layout")

    def __init__(self, layout: Layout, action: str, answers: Floats) -> None:
        self._layout, self._action, self._answers = layout, action, answers

    def __len__(self) -> int:
        return len(self._answers)

    def __getitem__(self, index: int) -> Decision:
        return Decision(self._layout, self._action, self._answers[index])

    @property
    def experts(self) -> tuple[str, ...]:
        """The names of the distribution's columns, if they have any."""
        return self._layout.names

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
        self._require(self._action in _DRAWING, "choice")
        if self._layout.matrix_parts:
            return self._entries(self._answers[..., at.ANSWER_HEADER :], 1)
        return self._answers[..., at.ANSWER_CHOICE].astype(int)

    @property
    def probability(self) -> Floats:
        self._require(self._action in _DRAWING, "probability")
        return self._answers[..., at.ANSWER_CHANCE]

    @property
    def forecast(self) -> Floats:
        self._require(self._action == "forecasts", "forecast")
        return self._answers[..., at.ANSWER_CHANCE]

    @property
    def distribution(self) -> Array:
        """p, or rho."""
        self._require(not self._layout.top, "distribution")
        return self._entries(self._rest, 2) if self._layout.matrix_parts else self._rest

    @property
    def top(self) -> tuple[Array, Floats]:
        """With the setting `top`: the leaders, as columns or unit vectors, and their probabilities.

        Where `play_routing` had too few experts present, the rest of the line is column -1, with probability 0.
        """
        leaders = self._leaders("top")
        if self._layout.matrix_parts:
            return self._entries(leaders, 1), leaders[..., -2]
        return leaders[..., 0].astype(int), leaders[..., 1]

    @property
    def variance(self) -> Floats:
        """Each leading direction's share of the vectors' variance; NaN until they have any."""
        self._require(self._layout.matrix_parts > 0, "variance")
        return self._leaders("variance")[..., -1]

    @property
    def residual(self) -> Floats:
        """The share of each vector outside the leading directions, as they were before it."""
        self._require(self._action == "vector" and self._layout.top, "residual")
        return self._answers[..., -1]

    @property
    def set_aside(self) -> Array:
        """True for each forecast that was too wild to blend."""
        self._require(self._action == "forecasts", "set_aside")
        bits = self._answers[..., -self._trailing :].astype("<u4", order="C").view(np.uint8)
        return np.unpackbits(bits, -1, self._layout.size, "little").view(bool)

    def _leaders(self, field: str) -> Floats:
        self._require(self._layout.top, field)
        return self._rest.reshape(*self._rest.shape[:-1], -1, self._layout.matrix_parts * self._layout.size + 2)

    @property
    def _trailing(self) -> int:
        if self._action == "forecasts":
            return math.ceil(self._layout.size / at.BITS_PER_NUMBER)
        return self._action == "vector" and self._layout.top

    @property
    def _rest(self) -> Floats:
        start = at.ANSWER_HEADER + self._layout.matrix_parts * self._layout.size
        return self._answers[..., start : self._answers.shape[-1] - self._trailing]

    def _entries(self, numbers: Floats, axes: int) -> Array:
        shape = (self._layout.size,) * axes
        size, shape = math.prod(shape), (*numbers.shape[:-1], *shape)
        real = numbers[..., :size].reshape(shape)
        return real if self._layout.matrix_parts == 1 else real + 1j * numbers[..., size : 2 * size].reshape(shape)

    def _require(self, present: bool, field: str) -> None:
        if not present:
            raise AttributeError(f"this decision, for {self._action}, has no {field}")


class Decision:
    """What the daemon would publish. A field that it would leave out raises AttributeError."""

    __slots__ = ("_action", "_layout", "_numbers")

    def __init__(self, layout: Layout, action: str, numbers: bytes | Floats) -> None:
        self._layout, self._action, self._numbers = layout, action, numbers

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
        p, names = self._arrays.distribution, self._layout.names  # NaN for an expert that was not on offer
        if names:
            return {name: share for name, share in zip(names, p.tolist(), strict=True) if share == share}
        return np.where(np.isnan(p), 0, p)

    @property
    def top(self) -> list[tuple[Any, float]]:
        """With the setting `top`: each leader and its probability."""
        leaders = zip(*self._arrays.top, strict=True)
        return [(self._expert(expert), float(p)) for expert, p in leaders if expert.ndim or expert != NOBODY]

    @property
    def variance(self) -> Floats:
        """For each direction in `top`."""
        return self._arrays.variance

    @property
    def residual(self) -> float:
        return float(self._arrays.residual)

    @property
    def set_aside(self) -> list[Any]:
        """Names or indices. After most blends there are none."""
        return [self._expert(position) for position in np.flatnonzero(self._arrays.set_aside).tolist()]

    @property
    def _arrays(self) -> Rounds:
        return Rounds(self._layout, self._action, self._answer)

    @property
    def _answer(self) -> Floats:
        return np.frombuffer(self._numbers)

    def _expert(self, expert: Array | int) -> Any:
        names = self._layout.names
        return expert if np.ndim(expert) else names[int(expert)] if names else int(expert)

    def __repr__(self) -> str:
        return f"Decision({', '.join(f'{name}={getattr(self, name)!r}' for name in _FIELDS if hasattr(self, name))})"
