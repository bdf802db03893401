"""A table's times: those that it will be sorted by, or else those that the order of its rows must agree with."""

import numpy as np

from regretd.files.options import DateOrder, FileOptions
from regretd.files.rounds import Rounds
from regretd.files.table.cells import Cells
from regretd.files.table.chronology import Chronology, Dates
from regretd.files.table.columns import Columns
from regretd.files.table.looks import DATE, TIME, Look
from regretd.files.table.times import ORDERS, possible_orders
from regretd.jit import Floats

DAY = 86_400


class Timetable:
    def __init__(
        self, cells: Cells, columns: Columns, looks: list[Look], options: FileOptions, chronology: Chronology
    ) -> None:
        self._cells, self._columns, self._looks = cells, columns, looks
        self._options, self._chronology = options, chronology
        self._order = options.date_order

    def with_times(self, rounds: Rounds) -> Rounds:
        columns = self._columns
        if columns.made is None and columns.model is None:
            if fault := self._chronology.fault(rounds.keys, self._other_dates()):
                raise self._cells.fault(*fault)
            return rounds
        if columns.made is not None:
            rounds = rounds._replace(made=self._times(columns.made, needed=True))
        if columns.known is not None:  # A forecast that has no outcome yet need not say when it will.
            known = self._times(columns.known, needed=columns.outcome is None or ~np.isnan(rounds.outcomes))
            if self._looks[columns.known].is_date != self._looks[columns.made or 0].is_date and np.isfinite(known[0]):
                raise self._cells.fault(0, columns.known, "is not written as --made-column is. Give dates in both.")
            problem = "is before the row was made. Check the two columns, or leave such rows out with --where."
            self._cells.refuse(known < rounds.made, columns.known, problem)
            rounds = rounds._replace(known=known)
        elif self._options.goes_by_time:
            self._refuse_overlap(rounds.made)
            rounds = rounds._replace(known=np.nextafter(rounds.made, np.inf))
        if columns.model is not None and columns.id is not None:
            rounds = rounds._replace(ranks=self._times(columns.id, needed=self._looks[columns.id].is_date))
        return rounds

    def _times(self, at: int, needed: bool | np.ndarray) -> Floats:
        """One that is missing comes last."""
        timed = [self._columns.made, self._columns.known, at]
        order, *others = self._orders([self._looks[each] for each in timed if each is not None])
        if others and self._looks[at].has_two_ways:
            raise self._cells.fault(0, at, "may have the day or the month first. Give --date-order.")
        times = self._cells.times(at, order if self._looks[at].is_date else None)
        self._cells.refuse(np.isnan(times) & needed, at, "is not a date or a number, like the rest of its column.")
        return np.where(np.isnan(times), np.inf, times)

    def _orders(self, looks: list[Look]) -> tuple[DateOrder, ...]:
        """Those in which these columns' dates may be written. The first that a cell proves holds from then on."""
        if self._order:
            return (self._order,)
        orders = possible_orders(cell for look in looks if look.has_two_ways for cell in self._cells[look.position])
        if len(orders) == 1:
            self._order = orders[0]
        return orders or ORDERS[:1]

    def _other_dates(self) -> list[Dates]:
        columns, readings = self._columns, []
        for at in columns.unused if columns.id in (None, columns.made) else [columns.id or 0, *columns.unused]:
            look, name = self._looks[at], columns.flag_value(at)
            if look.is_date:
                readings += [Dates(at, name, each, self._cells.times(at, each)) for each in self._orders([look])]
            elif look.values and look.is_named(TIME if at == columns.id else DATE):
                readings.append(Dates(at, name, "", self._cells.times(at, None)))
        return readings

    def _refuse_overlap(self, made: Floats) -> None:
        """Outcomes are taken to be known before the next rows are made, unless a date says otherwise."""
        moments = np.append(np.unique(made), np.inf)
        deadlines = moments[moments.searchsorted(made, "right")]
        if self._looks[self._columns.made or 0].is_date and not (made % DAY).any():  # A bare date lasts all its day.
            deadlines += DAY - 1
        for dates in self._other_dates():
            problem = f"is later than the next rows were made. Add --known-column {dates.name}, or --delay N."
            self._cells.refuse(dates.times > deadlines, dates.position, problem)
