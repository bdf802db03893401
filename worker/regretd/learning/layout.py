"""What all rules see: the start of a row, a plan, a round and an answer."""

from typing import Annotated, Any

import numpy as np

from regretd.jit import Floats
from regretd.jit.structs import Struct

# A row is a learner's numbers: these, then its rule's own, then its rule's vectors. Rows are stored as they stand.
ROUNDS = 0
LOSS = 1
REGRET = 2
BOUND = 3  # NaN where no theorem applies
DRAWS = 4  # Requests for a blend count too, so that this orders all requests
STREAM = 5  # Which sequence of random numbers the learner draws from
THEOREM = 6
COMMON = 7

# What THEOREM can be.
CLASSICAL, GENERAL, VOID = range(3)

# Kinds of learner. One that has only been asked is undecided.
UNDECIDED, EXPERTS, BANDIT, FORECASTS, MATRIX = range(5)
KINDS = ("undecided", "experts", "bandit", "forecasts", "matrix")

# What a choice can be, besides an expert.
RETIRED, NOT_DRAWN = -1, -2
EVICTED = -1  # In place of a serial

# For each field of a context, a router is given a head, and then a cell for each expert, which starts with a count.
CONTEXT_HEAD, CELL = 4, 3

# An answer is a decision's numbers: these, a matrix learner's choice, and then the distribution or its leaders.
# After a blend come bits for the experts that were set aside, and after a vector's leaders its residual.
ANSWER_ROUND, ANSWER_LOSS, ANSWER_REGRET, ANSWER_BOUND, ANSWER_CHOICE, ANSWER_CHANCE, ANSWER_HEADER = range(7)
BITS_PER_NUMBER = 32

SQUARE, ABSOLUTE, PINBALL = range(3)

# A plan is a learner's rule and settings, as kernels read them.
PLAN = np.dtype(
    [
        ("serve", np.int64),  # The addresses of the rule's functions
        ("route", np.int64),
        ("asked", np.int64),
        ("screen", np.int64),
        ("learn", np.int64),
        ("bound", np.int64),
        ("step", np.int64),
        ("numbers", np.int64),  # In a row, before its vectors
        ("vectors", np.int64),
        ("matrices", np.int64),
        ("notes", np.int64),
        ("parts", np.int64),  # 2 for a complex matrix learner, else 1
        ("top", np.int64),  # 0 for the whole distribution
        ("max_pending", np.int64),
        ("max_contexts", np.int64),
        ("shares", np.int64),  # How many. They follow the plan.
        ("center", np.int64),
        ("normalize", np.int64),
        ("loss_function", np.int64),
        ("quantile", np.float64),
        ("epsilon", np.float64),  # 0 when self-tuned
        ("low", np.float64),  # The range, or infinities
        ("high", np.float64),
        ("decay", np.float64),
        ("missing_loss", np.float64),  # NaN unless it is set for a router
    ]
)
Plan = Annotated[Any, PLAN]


class Round(Struct):
    """What a rule learns from. Vectors are in the order of the learner's experts, with NaN for the absent."""

    size: int  # Experts, or the dimension

    losses: Floats  # One for each expert, or a loss matrix
    vector: Floats
    distribution: Floats  # What was served. Empty for the latest one.

    loss: float  # Of the choice alone. For a failure it may be NaN, and the rule then says what it counts as.
    failed: int
    choice: int
    probability: float
    offered: Floats
    context: Floats
    serial: float  # Of the ask that is answered, or 0

    forecasts: Floats
    blend: float  # The learner's own
    forecast: float  # What was served
    outcome: float
    notes: Floats  # What the rule noted when it blended; or room for a copy of the loss matrix, if one is wanted

    draws: int  # For a matrix learner: whether to draw,
    memo: Floats  # where to leave rho and the draw, or find them for a repeat,
    fault: float  # and the figure and the entry that a rejection names
    line: int
    column: int
    variance: float  # Of its vector
