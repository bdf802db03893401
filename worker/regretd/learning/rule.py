"""What a rule is. Each module in rules/ lists its own in `RULES`, and is found here."""

import functools
import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from regretd.jit import Floats
from regretd.learning import layout as at
from regretd.learning import rules
from regretd.learning.layout import Plan, Round


@dataclass(frozen=True, eq=False, kw_only=True)
class Rule:
    """A row holds the common numbers, then `numbers`, then each of `matrices` and `vectors`.

    The first vector breaks ties among the leaders, and the largest entry of the last is the regret that is reported.
    """

    name: str
    kind: int
    default: bool = False  # For its kind
    parts: int = 1
    normalizes: bool = False  # Whether only a vector's direction counts
    numbers: tuple[str, ...]
    matrices: tuple[str, ...] = ()
    vectors: tuple[str, ...]
    notes: int = 0  # Numbers that `screen` leaves for `learn`

    # In Python. Fill in a row of zeros, given its size, the epsilon and the width of the range.
    start: Callable[[Floats, int, float, float], None] | None = None
    # In Python. Given a row's numbers, its vectors and the former size, make room for new experts, whose entries are 0.
    join: Callable[[Floats, Floats, int], None] | None = None

    # Set p to the distribution over the experts where `offered` is not NaN: serve(row, plan, offered, p).
    serve: Callable[[Floats, Plan, Floats, Floats], None] | None = None
    # In its place, for a router that takes a context: route(row, offered, context, p).
    route: Callable[[Floats, Floats, Floats, Floats], None] | None = None
    # Note that an ask now waits for this expert's feedback: asked(row, choice).
    asked: Callable[[Floats, int], None] | None = None
    # Before a blend, take forecasts out of round.offered, and write round.notes: screen(row, plan, round, scratch).
    screen: Callable[[Floats, Plan, Round, Floats], None] | None = None
    # Play a round, and unless it routes, leave in p what would be served next: learn(row, plan, round, p).
    learn: Callable[[Floats, Plan, Round, Floats], None] | None = None
    # Set row[BOUND] for n experts, if the rule has a theorem: bound(row, plan, n).
    bound: Callable[[Floats, Plan, int], None] | None = None
    # A matrix rule does all three from one decomposition, and writes the answer: step(row, plan, round, answer).
    step: Callable[[Floats, Plan, Round, Floats], None] | None = None
    # For monitoring, and so no part of a plan. Set 1 for each expert that is down: outages(row, down).
    outages: Callable[[Floats, Floats], None] | None = None

    @property
    def kernels(self) -> dict[str, Callable[..., None]]:
        names = "serve", "route", "asked", "screen", "learn", "bound", "step"
        return {name: kernel for name in names if (kernel := getattr(self, name))}

    @property
    def header(self) -> int:
        return at.COMMON + len(self.numbers)

    def row_length(self, size: int) -> int:
        return self.header + self.parts * size * (len(self.vectors) + size * len(self.matrices))

    def blank(self, size: int, epsilon: float, width: float) -> Floats:
        """A learner that knows nothing."""
        row = np.zeros(self.row_length(size))
        if self.start:
            self.start(row, size, epsilon, width)
        return row


@functools.cache
def all_rules() -> dict[tuple[int, str, int, bool], Rule]:
    """By kind, name, parts and whether they normalize. Each kind's default comes first."""
    names = [f"{rules.__name__}.{module.name}" for module in pkgutil.iter_modules(rules.__path__)]
    found: list[Rule] = [rule for name in names for rule in importlib.import_module(name).RULES]
    found.sort(key=lambda rule: (not rule.default, rule.name))
    return {(rule.kind, rule.name, rule.parts, rule.normalizes): rule for rule in found}


@functools.cache
def rule_names(kind: int) -> tuple[str, ...]:
    """The default first. An undecided learner may yet take any scalar rule."""
    kinds = (at.EXPERTS, at.BANDIT, at.FORECASTS) if kind == at.UNDECIDED else (kind,)
    return tuple(dict.fromkeys(rule.name for each in kinds for rule in all_rules().values() if rule.kind == each))
