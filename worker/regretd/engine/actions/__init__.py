"""What each action does to a learner that has admitted it. One that stops half way is undone by the journal.

Each is a kernel of its own, compiled when an event first calls for it.
"""

import numpy as np

from regretd.engine import events as e
from regretd.engine.actions import asking, blending, experts, matrix, routing
from regretd.jit.structs import address_of

KERNELS = {
    e.LOSSES: experts.losses,
    e.MATRIX: matrix.any_action,
    **dict.fromkeys((e.LOSS, e.FAILURE), routing.report),
    e.BLAME: routing.blame,
    e.ASK: asking.ask,
    **dict.fromkeys((e.FORECASTS, e.OUTCOME), blending.forecasts),
    **dict.fromkeys((e.RETIRE, e.CONFIGURE, e.RESTORE), asking.report),
}
ADDRESSES = np.zeros(max(KERNELS) + 1, np.int64)


def load(action: int) -> None:
    ADDRESSES[action] = address_of(KERNELS[action])
