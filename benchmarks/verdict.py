"""Checking that two entrants did the same job, and printing how they compare."""

from statistics import median
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table

from benchmarks.entrants import Entrant
from benchmarks.heat import Decisions, Result
from benchmarks.rows import Row
from regretd.errors import RegretdError

TOLERANCE = 1e-9

Results = dict[Entrant, list[Result]]


def check_agreement(ours: Decisions, theirs: Decisions) -> None:
    """Raise unless the decisions that answer the same events have the same fields, rounds and distributions."""
    origins = ours.keys() & theirs.keys()
    if not origins:
        raise RegretdError("The entrants' last decisions answer different events.")
    for origin in origins:
        our, their = ours[origin], theirs[origin]
        alike = our.keys() == their.keys() and all(our[name] == their[name] for name in ("key", "rule", "round"))
        if not alike or not np.allclose(_shares(our), _shares(their), rtol=0, atol=TOLERANCE):
            raise RegretdError(f"The entrants disagree:\n{our}\n{their}")


def _shares(decision: dict[str, Any]) -> list[float]:
    distribution: list[float] | dict[str, float] = decision["distribution"]
    return [distribution[name] for name in sorted(distribution)] if isinstance(distribution, dict) else distribution


def print_verdict(name: str, row: Row, results: Results) -> None:
    def figures(entrant: Entrant, figure: str) -> list[float]:
        return [result.figures[figure] for result in results[entrant]]

    table = Table(name, *map(str, results), box=None)
    for figure in results[row.subject][0].figures:
        table.add_row(figure, *(_spread(figures(entrant, figure)) for entrant in results))
    console = Console(highlight=False, markup=False, width=160)
    console.print(table)

    if rivals := [entrant for entrant in results if entrant != row.subject]:
        best = min(rivals, key=lambda rival: median(figures(rival, row.compared[0])))
        for figure in row.compared:
            ratios = np.divide(figures(best, figure), figures(row.subject, figure)).tolist()
            console.print(f" {best} / {row.subject}, {figure}: {_spread(ratios)}")
    console.print()


def _spread(values: list[float]) -> str:
    """The median, with the range if there are several."""
    middle, low, high = (f"{x:,.0f}" if x >= 100 else f"{x:.2f}" for x in (median(values), min(values), max(values)))
    return f"{middle} ({low} to {high})" if len(values) > 1 else middle
