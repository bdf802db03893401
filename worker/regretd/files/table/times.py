"""Cells as times: seconds since 1970 for a date, in UTC unless it names a zone; or else plain numbers."""

import functools
import math
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime

import numpy as np
from dateutil import parser

from regretd.files.options import DateOrder
from regretd.jit import Floats

ORDERS: tuple[DateOrder, ...] = ("day-first", "month-first")

_YEAR, _MONTH_NAME = r"(?:1[6-9]|2[0-2])\d\d", r"[a-z]{3,9}\.?"
_DATE = re.compile(
    rf"{_YEAR}[-/.]\d\d?(?:[-/.]\d\d?)?|\d\d?[-/.]\d\d?[-/.](?:\d\d)?\d\d"
    rf"|(?:[a-z]+,? )?(?:\d\d?[- ])?{_MONTH_NAME}[- ](?:\d\d?,? )?(?:{_YEAR}|\d\d)",
    re.IGNORECASE,
)
_PERIODS: list[
    tuple[re.Pattern[str], Callable[..., str]]
] = [  # Spellings that dateutil would misread, or not read, and a day in their order
    (re.compile(pattern, re.IGNORECASE), day)
    for pattern, day in [
        (rf"({_YEAR})[-/ ]?q([1-4])", lambda year, quarter: f"{year}-{3 * int(quarter) - 2}"),
        (rf"q([1-4])[-/ ]?({_YEAR})", lambda quarter, year: f"{year}-{3 * int(quarter) - 2}"),
        (rf"({_YEAR})[- ]?w(\d\d?)", lambda year, week: str(date.fromisocalendar(int(year), int(week), 1))),
        (rf"({_YEAR})[-/ ]({_MONTH_NAME})", lambda year, month: f"{month} {year}"),
        (rf"({_MONTH_NAME})-(\d\d)", lambda month, year: f"1-{month}-{year}"),
    ]
]
_TWO_WAYS = re.compile(r"\s*(\d\d?)[-/](\d\d?)[-/]")  # With points between, the day is always first.
_TIME_OF_DAY = re.compile(r"[T, ]+(?=\d\d?:\d\d)")
_EPOCH = datetime(1970, 1, 1)


def is_date(cell: str) -> bool:
    return any(not math.isnan(_read(cell, order)) for order in ORDERS)


def has_two_ways(cell: str) -> bool:
    return bool(_TWO_WAYS.match(cell))


def possible_orders(cells: Iterable[str]) -> tuple[DateOrder, ...]:
    """None if no date depends on it, and both if all that do are like 01/02/2024."""
    orders: tuple[DateOrder, ...] = ()
    for match in filter(None, map(_TWO_WAYS.match, cells)):
        if max(first := int(match[1]), int(match[2])) > 12:
            return ORDERS[:1] if first > 12 else ORDERS[1:]
        orders = ORDERS
    return orders


def read_dates(cells: Sequence[str], order: DateOrder) -> Floats:
    """NaN where a cell is none."""
    # numpy reads ISO 8601 far quicker. It warns that it keeps no zone, but it does apply it.
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        seconds: Floats = (np.array(cells, "datetime64[us]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return seconds
    read = {cell: _read(cell, order) for cell in set(cells)}
    return np.array([read[cell] for cell in cells])


def _read(cell: str, order: DateOrder) -> float:
    """A column has few days, and few times of day, so each is parsed once."""
    day, *time = _TIME_OF_DAY.split(cell.strip(), 1)
    return _day(day, order) + sum(map(_seconds, time))


@functools.lru_cache(1 << 16)
def _day(text: str, order: DateOrder) -> float:
    for period, day in _PERIODS:
        if match := period.fullmatch(text):
            with suppress(ValueError):
                text = day(*match.groups())
    if not _DATE.fullmatch(text):
        return math.nan
    two_ways = _TWO_WAYS.match(text)
    day_first = order == "day-first" if two_ways else not text[:4].isdigit()
    if two_ways and int(two_ways[2 if day_first else 1]) > 12:  # dateutil would swap them.
        return math.nan
    return _seconds(text, day_first)


@functools.lru_cache(1 << 17)
def _seconds(text: str, day_first: bool = False) -> float:
    try:
        with warnings.catch_warnings(action="error"):  # Such as for a zone that it does not know
            moment: datetime = parser.parse(text, default=_EPOCH, dayfirst=day_first)
    except ValueError, OverflowError, Warning:
        return math.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
