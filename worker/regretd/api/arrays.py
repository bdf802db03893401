"""Whole arrays of rounds: checked together, and queued as one run of steps. If any round is bad, none is played."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from regretd.api.decisions import Array, Rounds
from regretd.contract.events import Parsed
from regretd.engine.actions import forecasts, losses, matrices, requests
from regretd.engine.admission import admit
from regretd.engine.forms import Move, form_of
from regretd.engine.profile import Profile
from regretd.engine.workbench import Learner, Workbench
from regretd.errors import BadEvent
from regretd.jit import Floats
from regretd.learning import layout as at

_BACKTEST = Move("loss", at.LOSS_OF_CHOICE, expert_axes=1)


def numbers(field: str, given: Any, axes: int, kinds: str = "iuf") -> Array:
    try:
        array = np.asarray(given)
    except ValueError:
        raise BadEvent("wrong_shape", f"{field} is ragged; give each line one length") from None
    if array.dtype.kind not in kinds:
        raise BadEvent("malformed", f"{field} holds {array.dtype}; give numbers, with NaN for an absent expert")
    if array.ndim != axes or not array.size:
        raise BadEvent("wrong_shape", f"{field} has the shape {array.shape}; give {axes} axes, none of them empty")
    return array.astype(complex if array.dtype.kind == "c" else float, order="C", copy=False)


class Arrays:
    """`validate` judges one event. It is called only on a round that looks bad, to say what is wrong with it."""

    def __init__(
        self, bench: Workbench, learner: Learner, envelope: Parsed, validate: Callable[[Parsed], Parsed]
    ) -> None:
        self._bench, self._learner, self._envelope, self._validate = bench, learner, envelope, validate

    def losses(self, given: Any) -> Rounds:
        profile, table = self._table("losses", at.EXPERTS, given)
        return self._play(profile, losses.LOSSES, table)

    def routing(self, given: Any) -> Rounds:
        profile, table = self._table("losses", at.BANDIT, given)
        tape, forms = self._bench.tape, [form_of(profile, requests.ASK_AMONG), form_of(profile, _BACKTEST)]
        self._bench.adopt(self._learner, profile)
        tape.queue_rounds(forms, self._learner.row, table, tape.place_memo(bytes(8 * profile.size)))
        asked, learnt = tape.answers().reshape(len(table), 2, -1).swapaxes(0, 1)
        asked[:, at.ANSWER_ROUND : at.ANSWER_CHOICE] = learnt[:, at.ANSWER_ROUND : at.ANSWER_CHOICE]
        return Rounds(forms[0], asked)

    def forecasts(self, given: Any, outcomes: Any) -> Rounds:
        profile, table = self._table("forecasts", at.FORECASTS, given)
        observed = numbers("outcomes", outcomes, 1)
        if len(observed) != len(table):
            raise BadEvent("wrong_shape", f"there are {len(table)} rounds and {len(observed)} outcomes; give one each")
        for index in self._suspects(profile, observed[:, None]):
            with _in_round(index):
                profile.check_range("outcome", self._validate({"outcome": observed[index].item()})["outcome"])
        return self._play(profile, forecasts.FORECASTS, np.column_stack((observed, table)))

    def vectors(self, given: Any) -> Rounds:
        profile, directions = self._entries("vector", given, 1)
        matrices.check_vector_range(profile)
        return self._play(profile, matrices.VECTOR, directions.view(float))

    def matrices(self, given: Any) -> Rounds:
        profile, stack = self._entries("matrix", given, 2)
        arguments = np.empty((len(stack), 1 + profile.parts * profile.size**2))
        arguments[:, 1:] = stack.reshape(len(stack), -1).view(float)
        spreads: list[float] = []
        try:
            for loss in arguments[:, 1:].view(stack.dtype).reshape(stack.shape):
                spreads.append(matrices.clean(profile, loss))
        except BadEvent:
            with _in_round(len(spreads)):
                raise
        arguments[:, 0] = spreads
        return self._play(profile, matrices.MATRIX, arguments)

    def _table(self, field: str, kind: int, given: Any) -> tuple[Profile, Floats]:
        """In the order of the learner's experts. Named columns come as a dict or a data frame."""
        names = self._validate({"losses": dict.fromkeys(given)})["losses"].keys() if hasattr(given, "keys") else None
        table = numbers(field, given, 2) if names is None else numbers(field, [given[name] for name in names], 2).T
        profile = admit(self._bench, self._learner, self._envelope, kind, names or table.shape[1])
        if names:
            table, columns = np.full((len(table), profile.size), np.nan), table
            table[:, profile.locate(field, names)] = columns
        for index in sorted({*self._suspects(profile, table), *np.flatnonzero(np.isnan(table).all(axis=1))[:1]}):
            cells = [None if cell != cell else cell for cell in table[index].tolist()]
            with _in_round(index):
                checked = self._validate({field: dict(zip(profile.names, cells, strict=True)) if names else cells})
                profile.pack(field, checked[field])
        return profile, table

    def _suspects(self, profile: Profile, table: Floats) -> list[int]:
        most = self._bench.limits.max_magnitude
        low, high = profile.range or (-most, most)
        return [int(index) for index in np.flatnonzero((table < low) | (table > high))[:1] // table.shape[1]]

    def _entries(self, field: str, given: Any, axes: int) -> tuple[Profile, Array]:
        entries = numbers(field, given, 1 + axes, "iufc")
        if entries.shape[1] != entries.shape[-1]:
            raise BadEvent("wrong_shape", f"{field} has the shape {entries.shape[1:]}; give square ones")
        parts, most = entries.view(float).reshape(len(entries), -1), self._bench.limits.max_magnitude
        if not -most <= parts.min() <= parts.max() <= most:
            index = int((np.abs(parts) <= most).all(axis=1).argmin())
            with _in_round(index):
                self._validate({field: {"re": entries[index].real.tolist(), "im": entries[index].imag.tolist()}})
        profile = admit(self._bench, self._learner, self._envelope, at.MATRIX, entries.shape[1])
        if entries.dtype == complex and profile.parts == 1:
            profile = profile.but(parts=2)
        return profile, entries.astype(complex if profile.parts == 2 else float, copy=False)

    def _play(self, profile: Profile, move: Move, arguments: Floats) -> Rounds:
        form, tape = form_of(profile, move), self._bench.tape
        self._bench.adopt(self._learner, profile)
        tape.queue_rounds([form], self._learner.row, arguments)
        return Rounds(form, tape.answers().reshape(len(arguments), -1))


@contextmanager
def _in_round(index: int) -> Iterator[None]:
    try:
        yield
    except BadEvent as fault:
        raise BadEvent(fault.reason, f"at index {index}, {fault}") from None
