"""Noticing that an expert has stopped answering. With no clock, the other experts' answers tell the time."""

from regretd.jit import Floats, helper, inlined, kernel
from regretd.learning import layout as at
from regretd.learning.router.state import ANSWERED_AT, HEARD, LULL, OVERDUE_AT, UNANSWERED, vector

_PATIENCE, _LULLS, _FIRST_PATIENCE = 15, 5, 2000  # Asks; usual lulls; and more asks, while those are little known
_LULL_MEMORY = 1000  # Asks


@kernel
def asked(row: Floats, i: int) -> None:
    unanswered, overdue_at = vector(row, UNANSWERED), vector(row, OVERDUE_AT)
    unanswered[i] += 1
    if not overdue_at[i] and unanswered[i] > _PATIENCE + _LULLS * row[LULL] + _FIRST_PATIENCE / (row[at.ROUNDS] + 1):
        overdue_at[i] = row[at.DRAWS]


@helper
def answered(row: Floats, i: int, serial: float) -> None:
    """Each ask has a vote on the usual lull, so that feedback in batches does not seem prompt."""
    lull = row[at.DRAWS] - row[ANSWERED_AT]
    if lull > 0:
        row[LULL] += (lull - row[LULL]) * min(lull / min(row[at.DRAWS], _LULL_MEMORY), 1.0)
    row[ANSWERED_AT], row[HEARD] = row[at.DRAWS], max(row[HEARD], serial)
    if i != at.RETIRED:
        vector(row, UNANSWERED)[i] = vector(row, OVERDUE_AT)[i] = 0.0


@inlined
def silent(row: Floats, i: int) -> bool:
    """Whether too many of its asks in a row are unanswered, though a later one of another expert's is."""
    return bool(0 < vector(row, OVERDUE_AT)[i] < row[HEARD])
