"""A table's rounds as they happen in life: first a request, and some time later its feedback, under one id."""

import numpy as np
from numpy.typing import NDArray

from regretd.engine import events as e
from regretd.engine.events import Events
from regretd.jit import Integers

Mask = NDArray[np.bool_]


def interleave(requested: Integers, answered: Integers, due: Integers) -> tuple[Integers, Mask]:
    """Each step's round, and whether it is the request. Feedback comes just before the request of the round `due`."""
    order = np.argsort(np.concatenate((due, requested)), kind="stable")
    return np.concatenate((answered, requested))[order], order >= len(answered)


def steps(table: Events, rounds: Integers, is_request: Mask, routes: bool) -> Events:
    """The table's events are all `losses`, all `forecasts` with an outcome, or all `loss` with `served`.

    A request is the forecasts alone, or an ask among the experts that have a number. If the learner `routes`, the
    feedback is a `loss` that the engine looks up by the ask's choice.
    """
    events, action, is_feedback = table.take(rounds), table[0].actions[0], ~is_request
    actions, forms = events.arrays.heads["actions"], events.arrays.heads["forms"]

    def set_form(which: Mask, column: int, form: int) -> None:
        forms[which] = forms[which] & ~(15 << 4 * column) | form << 4 * column

    if action == "forecasts":
        actions[:] = np.where(is_request, 1 << e.FORECASTS, 1 << e.OUTCOME)
        set_form(is_request, e.LONE, e.ABSENT)
        set_form(is_feedback, e.VALUES, e.ABSENT)
        return events
    actions[is_request] = 1 << e.ASK
    if table[0].form(e.VALUES) == e.PLAIN:
        set_form(is_request, e.VALUES, e.PRESENT)
    if routes:
        actions[is_feedback] = 1 << e.LOSS
        set_form(is_feedback, e.LONE, e.PLAIN)
        events.arrays.spans[:, e.LONE] = len(events.arrays.numbers), 1, 0, 0
        events.arrays.numbers = np.append(events.arrays.numbers, 0.0)
    return events
