"""What a column looks like, by its name and its first cells."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from regretd.files.table.columns import words
from regretd.files.table.numerals import is_absent, value_of
from regretd.files.table.times import ORDERS, has_two_ways, is_date, possible_orders, read_dates

SAMPLE_CELLS = 200

IDENTIFIER = r"(.* )?(id|idx|index)|row( no| num| number)?|nr|unnamed \d+|index level \d+"
DATE = r"(.* )?(date|datetime|timestamp)|ds|ts"
TIME = rf"{DATE}|(.* )?(time|year|month|week|day|hour|round|step|epoch|seq)|t|n|no|i|quarter|period"
CALENDAR = r"year|quarter|month|week|day|hour|weekday|day of week|dow"
CUTOFF = (
    r"(.* )?cut ?off( date| time)?|(forecast )?origin|as ?of( date)?|(made|issued)( at| on)?"
    r"|(forecast|origin|reference|issue|init) (date|time|datetime)"
)
HORIZON = r"(.* )?horizons?( .*)?|h|fh|lead( ?time| days| hours)?|(.* )?ahead"
OUTCOME = r"y|y (true|obs)|(actuals?|observed|observation|(ground )?truth|true|oracle|target|outcome)( value)?"
MODEL = r"(model|method|expert|algorithm|algo|forecaster|estimator|learner|team|variable)( id| name)?"
CHOICE = rf"(.* )?(choice|chosen|action|arm|item|variant|treatment|route)( id| name)?|(.* )?({MODEL})"
PROBABILITY = r"(.* )?(propensity|pscore|probability|prob)( score)?|p"
REWARD = r"(.* )?(rewards?|click(s|ed)?|conver(sions?|ted)|purchased?|acc(uracy)?|correct|success|revenue|auc|f1)"
FORECAST = r"y ?hat|y pred|forecast|predict(ion|ed)|pred"
VALUE = rf"value|{FORECAST}|loss|score|{REWARD}"
COST = r"(.* )?(loss|error|cost|latency|r?mse|mae|s?mape|mase|crps|wis)"
SERIES = r"unique id|(series|location|state|region|store|site|country|sku)( id)?"
QUANTILE = r"quantile( level)?|output type id"
BOUNDS = (
    r"(.* )?(lo|lower|lwr|lb)( ?\d+| bound)?( \d+)?|.* low \d+",
    r"(.* )?(hi|upper|upr|ub)( ?\d+| bound)?( \d+)?|.* high \d+",
)


class Look:
    def __init__(self, position: int, name: str, cells: Sequence[str]) -> None:
        self.position, self.name = position, name
        self._words = words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
        is_sorted_by = self.is_named(f"{HORIZON}|{QUANTILE}")  # Its first cells may then be all alike.
        self.cells = [cell for cell in cells[: None if is_sorted_by else SAMPLE_CELLS] if not is_absent(cell)]

    def is_named(self, pattern: str) -> bool:
        return bool(re.fullmatch(pattern, self._words))

    @cached_property
    def values(self) -> list[float]:
        return [value for value in map(value_of, self.cells) if value is not None]

    @property
    def is_text(self) -> bool:
        return bool(self.cells) and not self.values

    @cached_property
    def is_whole(self) -> bool:
        return all(value.is_integer() for value in self.values)

    @cached_property
    def is_date(self) -> bool:
        return self.is_text and 2 * sum(map(is_date, self.cells)) > len(self.cells)

    @cached_property
    def has_two_ways(self) -> bool:
        """Whether its dates are like 01/02/2024."""
        return self.is_date and any(map(has_two_ways, self.cells))

    def is_time_like(self, other: Look) -> bool:
        """Whether it has times, and of the other's kind."""
        return self.is_date if other.is_date else bool(self.values) and self.is_named(DATE)

    @property
    def usual_time(self) -> float:
        return float(np.nanmedian(self.values or read_dates(self.cells, (possible_orders(self.cells) or ORDERS)[0])))

    @property
    def is_numbered(self) -> bool:
        """Whether its cells differ only in a number, as "week 9" and "week 10" do."""
        return not self.is_text or len({re.sub(r"\d+", "", cell, count=1) for cell in self.cells}) == 1

    @property
    def is_label(self) -> bool:
        return bool(self.cells) and self.is_whole and not self.is_date

    @property
    def is_cutoff(self) -> bool:
        return self.is_named(CUTOFF) and (self.is_date or (bool(self.values) and self.is_whole))

    @property
    def is_horizon(self) -> bool:
        return self.is_named(HORIZON) and self.is_label and any(map(str.isdigit, self.cells[0]))

    @property
    def is_probability(self) -> bool:
        return self.is_named(PROBABILITY) and bool(self.values) and all(0 <= value <= 1 for value in self.values)

    @property
    def is_counter(self) -> bool:
        """The more the name suggests it, the less the numbers have to."""
        steps = {after - before for before, after in pairwise(self.values)}
        ordered = all(step >= 0 for step in steps) or all(step <= 0 for step in steps)
        distinct = len(set(self.values))
        if self.is_named(f"{IDENTIFIER}|{CALENDAR}") and self.is_whole and self.values:
            return True
        if self.is_named(TIME) and ordered and distinct >= (2 if self.is_whole else 20):
            return True
        return self.is_whole and ordered and distinct >= (4 if steps == {1} else 20)
