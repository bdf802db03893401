"""What the engine's kernels share while they work through a slice of events, and how they read the event in hand."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from regretd.engine import events as e
from regretd.engine.entries import Entries, Full
from regretd.engine.events import Arrays
from regretd.jit import Floats, Integers, Octets, helper, inlined
from regretd.jit.memory import floats, part
from regretd.jit.structs import Struct
from regretd.learning.layout import Round

ANY = -1  # Kind, size or column

# A reply is all of a decision but its numbers, which are its answer.
REPLY = np.dtype([(name, np.int64) for name in ("event", "action", "record", "answers", "leaders", "evicted")])
REPORT = np.dtype([(name, np.int64) for name in ("event", "record", "choice", "failed")] + [("loss", np.float64)])
LINE = np.dtype(  # Of the transcript, which explains it
    [(name, np.int64) for name in ("event", "record", "kind", "loss_function", "served", "choice", "first", "count")]
    + [(name, np.float64) for name in ("serial", "loss", "played", "outcome", "probability")]
)


class Needs(Exception):
    """The event in hand cannot go on until Python has done what this names."""


class Work(Struct):
    table: Entries
    plans: Entries
    events: Arrays
    kernels: Integers  # The address of each action's, or 0 until it is loaded
    max_name_bytes: int
    max_record_bytes: int
    max_state_bytes: int

    event: int  # The one in hand
    budget: int  # For a slice
    spent: int
    replies: Annotated[NDArray[Any], REPLY]
    replied: int
    answers: Floats
    answered: int
    reports: Annotated[NDArray[Any], REPORT]  # Empty unless the engine keeps a tally
    reported: int
    lines: Annotated[NDArray[Any], LINE]  # Empty unless the engine keeps a transcript
    lines_used: int
    cells: Floats
    uniform: float  # Unless 0, what an ask draws with, in place of its learner's next random number
    one_thread: int  # Whether BLAS is held to one

    # Of the event in hand
    begun: int
    attempt: int  # The journal's length when the kernel last took it up
    prepared: int  # Whether Python has done its upkeep, or let in those of its names that may join
    action: int
    kernel: int  # The action whose kernel it waits for
    kind: int  # What it wants of its learner: a kind,
    size: int  # a size,
    names: int  # and the names in this column
    slot: int
    record: Octets
    shares: Octets  # What follows its plan
    round: Round
    evicted: int
    key_bytes: int  # Of its plan, at the start of the scratch space
    scratch: Octets
    scratch_used: int


@inlined
def form(work: Work, column: int) -> int:
    return int(work.events.heads[np.uint64(work.event)].forms >> 4 * column & 15)


@inlined
def numbers(work: Work, column: int) -> Floats:
    span = e.span_of(work.events, work.event, column)
    return part(work.events.numbers, span.first, span.count)


@inlined
def names(work: Work, column: int) -> Octets:
    span = e.span_of(work.events, work.event, column)
    return part(work.events.text, span.start, span.length)


@inlined
def string(work: Work, column: int) -> Octets:
    span = e.span_of(work.events, work.event, column)
    return part(work.events.text, span.start, span.length - 1 if form(work, column) else 0)


@inlined
def kernel_of(work: Work, action: int) -> int:
    if not work.kernels[action]:
        work.kernel = action
        raise Needs("kernel")
    return int(work.kernels[action])


@helper
def spare(work: Work, size: int) -> Octets:
    """Room that lasts until the event ends."""
    start = work.scratch_used
    work.scratch_used = start + size + 7 & -8
    if work.scratch_used > len(work.scratch):
        raise Full("scratch")
    return part(work.scratch, start, size)


@inlined
def spare_floats(work: Work, count: int) -> Floats:
    return floats(spare(work, 8 * count), 0, count)
