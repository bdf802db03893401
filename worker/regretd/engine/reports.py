"""What routers learnt from during a slice, by expert: reported losses, failures, and evicted asks that were blamed."""

from collections import defaultdict
from itertools import count
from typing import NamedTuple

import numpy as np

from regretd.engine import entries
from regretd.engine.entries import Full
from regretd.engine.naming import expert_names
from regretd.engine.work import Work
from regretd.jit import Floats, inlined

SUMS = ("reports", "failures", "losses", "gains")  # Gains are the negative losses, kept apart so that no sum can fall.


class Reports(NamedTuple):
    experts: list[bytes | None]  # Each once. None stands for those that have retired.
    sums: Floats  # A row of SUMS for each


@inlined
def note(work: Work) -> None:
    """The round that has just been learnt, if the engine keeps a tally."""
    if not len(work.reports):
        return
    if work.reported == len(work.reports):
        raise Full("reports")
    report, round = work.reports[work.reported], work.round
    report.event, report.record = work.event, entries.value_start(work.table.slots[work.slot])
    report.choice, report.loss, report.failed = round.choice, round.loss, round.failed
    work.reported += 1


def undo(work: Work) -> None:
    """Those of the event in hand."""
    while work.reported and work.reports["event"][work.reported - 1] == work.event:
        work.reported -= 1


def take(work: Work) -> Reports | None:
    """At the end of a slice, while the heap still has every record as it was."""
    if not work.reported:
        return None
    noted, work.reported = work.reports[: work.reported], 0
    names = expert_names(work.table.heap, noted["record"], noted["choice"])
    places: defaultdict[bytes | None, int] = defaultdict(count().__next__)
    experts = np.fromiter(map(places.__getitem__, names), np.int64, len(names))
    amounts = None, noted["failed"], np.maximum(noted["loss"], 0), np.maximum(-noted["loss"], 0)
    return Reports(list(places), np.array([np.bincount(experts, each) for each in amounts], float).T)
