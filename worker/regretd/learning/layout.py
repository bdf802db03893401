"""Where each number lies. Rows, memos, steps and answers are all runs of float64.

Rows and memos are stored as they stand, so a change to either is a new format version.
"""

from typing import Any

import numpy as np

# A row is one learner: this header, then its vectors or matrices.
ROUNDS = 0
LOSS = 1
REGRET = 2
BOUND = 3  # NaN where no theorem applies
DRAWS = 4  # Requests for a blend count too, so that this orders all requests
STREAM = 5  # Which sequence of random numbers the learner draws from
THEOREM = 6
TAU = 7  # The temperature, in the sender's units
GAP = 8  # G: the summed growth of psi
SQUARES = 9  # Q: the summed squares of each round's spread
SPREAD = 10  # S: the largest spread
COUNT = 11  # Bandit losses or centred vectors seen, discounted
BASELINE = PEAK = PSI = 12  # A bandit's mean loss; ML-Poly's largest squared regret; a matrix learner's psi(R)
HEADER = 13

# What THEOREM can be.
CLASSICAL, GENERAL, VOID = range(3)

# Kinds of learner. One that has only been asked is undecided.
UNDECIDED, EXPERTS, BANDIT, FORECASTS, MATRIX = range(5)

# A memo is what was served: this header, then a distribution or the forecasts, with NaN for an absent expert.
SERIAL = 0  # DRAWS when it was served
LENGTH = 1  # How many numbers follow the header
CHOICE = 2
CHANCE = BLEND = 3  # The choice's probability, or the forecast
MEMO_HEADER = 4

# What CHOICE can be, besides an expert.
RETIRED, NOT_DRAWN = -1, -2

# A step is one thing to do to one learner: these three, then its form's arguments.
FORM, ROW, MEMO, STEP_HEADER = range(4)
NO_MEMO = -1

# What a step does, and its arguments.
SKIP = 0
REPORT = 1
ASK = 2  # None, or NaN for each expert not on offer
REPEAT = 3
LOSSES = 4  # The losses; for a matrix learner, their spread and the matrix
LOSS_OF_CHOICE = 5  # The loss; or in a backtest every expert's, of which only the choice's is seen
FORECAST = 6  # The outcome or NaN, and the forecasts
OUTCOME = 7  # The outcome
VECTOR = 8  # The vector

# An answer is a step's result: these, then the distribution or its leaders, a matrix learner's choice before them.
ANSWER_FORM, ANSWER_ROUND, ANSWER_LOSS, ANSWER_REGRET, ANSWER_BOUND, ANSWER_CHOICE, ANSWER_CHANCE = range(7)
ANSWER_HEADER = 7

SQUARE, ABSOLUTE, PINBALL = range(3)

# A form is all that steps of one sort have in common.
Form = Any
FORM_DTYPE = np.dtype(
    [
        ("operation", np.int64),
        ("arguments", np.int64),
        ("answers", np.int64),  # 0 for a step that nobody asked for
        ("kind", np.int64),
        ("experts", np.int64),  # Or the dimension
        ("parts", np.int64),  # 2 for a complex matrix learner, else 1
        ("row_length", np.int64),
        ("leaders", np.int64),  # 0 for the whole distribution
        ("mlpol", np.int64),
        ("centred", np.int64),
        ("loss_function", np.int64),
        ("quantile", np.float64),
        ("epsilon", np.float64),  # 0 when self-tuned
        ("low", np.float64),
        ("high", np.float64),
        ("decay", np.float64),
    ]
)


def row_length(kind: int, experts: int, parts: int) -> int:
    """Scalar rows hold R; forecasts add V and the real regrets; matrix rows hold R, rho and the mean vector."""
    if kind == MATRIX:
        return HEADER + parts * (2 * experts + 1) * experts
    return HEADER + experts * (3 if kind == FORECASTS else 1)
