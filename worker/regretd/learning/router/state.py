"""The rule's numbers. Losses are in the learner's own units, unless they are said to be the sender's."""

from regretd.jit import Floats, helper, inlined
from regretd.jit.memory import part
from regretd.learning import core
from regretd.learning import layout as at

NUMBERS = (
    *("origin", "unit"),  # In the sender's: the first loss, and its distance from the first that differed
    *("low", "high"),  # The range of the losses, which shrinks slowly
    *("seen", "usual"),  # How many losses, and their recent mean
    *("learnt", "noise"),  # The same with failures, and their variance around what was expected
    "drift",  # Log-odds that the experts drift, from the least that it can be
    *("trial", "trial_low", "trial_high"),  # The losses after the first two: how many, and in the sender's their range
    *("answered_at", "lull"),  # Draws at the last feedback, and how many usually pass with none
    "heard",  # The serial of the latest ask to have been answered
)
_END = at.COMMON + len(NUMBERS)
ORIGIN, UNIT, LOW, HIGH, SEEN, USUAL, LEARNT, NOISE, DRIFT, TRIAL = range(at.COMMON, at.COMMON + 10)
TRIAL_LOW, TRIAL_HIGH, ANSWERED_AT, LULL, HEARD = range(TRIAL + 1, _END)

VECTORS = (
    *("count", "mean"),  # An expert's mean loss, and how many losses that is worth
    *("recent_count", "recent_mean"),  # The same, supposing that experts drift
    "variance",
    *("surprise", "run"),  # Its losses' summed excess over what was expected, and over how many
    "burst",  # Wild losses in a row, negative if they are low
    "changed_at",
    *("old_count", "old_mean", "odds"),  # What it was before it worsened, and the log-odds that it is so again
    "unanswered",  # Asks since its last feedback
    "overdue_at",  # The serial of the ask that was one too many, or 0
    *("reports", "losses", "failures"),  # Totals, with losses in the sender's units
    "regrets",
)
_VECTORS = len(VECTORS)
COUNT, MEAN, RECENT_COUNT, RECENT_MEAN, VARIANCE, SURPRISE, RUN, BURST, CHANGED_AT, OLD_COUNT, OLD_MEAN = range(11)
ODDS, UNANSWERED, OVERDUE_AT, REPORTS, LOSSES, FAILURES, REGRETS = range(OLD_MEAN + 1, _VECTORS)


@inlined
def vector(row: Floats, which: int) -> Floats:
    n = (len(row) - _END) // _VECTORS
    return part(row, _END + which * n, n)


@helper
def forget(row: Floats) -> None:
    """All that is in the learner's own units."""
    core.fill(part(row, ORIGIN, TRIAL - ORIGIN), 0.0)
    core.fill(part(row, _END, UNANSWERED * len(vector(row, 0))), 0.0)
