"""Tables that the flags would misread. One refusal names all that is in doubt, and the flags that read it rightly."""

from collections.abc import Callable, Iterable

from regretd.files.options import FileOptions
from regretd.files.table import looks
from regretd.files.table.columns import NAMES_IN_A_MESSAGE, Columns, shown
from regretd.files.table.looks import Look


class Doubts:
    def __init__(self, columns: Columns, options: FileOptions, all_looks: list[Look]) -> None:
        self._columns, self._options = columns, options
        self._all = [look for look in all_looks if look.position not in columns.vouched_for]
        self._experts = self._at([*columns.experts, *columns.unnamed])
        self._free = self._at([*columns.experts, *columns.unused])
        self._findings: list[str] = []
        self._flags: list[str] = []
        self._remarks: list[str] = []
        self._explained: set[Look] = set()

        self._horizons()
        self._quantiles()
        if options.model_column:
            self._unordered()
        elif not options.choice_column and not (self._log() or self._long()):
            self._outcome()
            self._intervals()
            self._impostors()

    @property
    def message(self) -> str | None:
        if not self._findings:
            return None
        return " ".join([f"{'; '.join(self._findings)}.", f"Add {' '.join(self._flags)}.", *self._remarks])

    def _horizons(self) -> None:
        options = self._options
        cutoff = None if options.made_column else _first(self._all, lambda look: look.is_cutoff)
        sign = cutoff or _first(self._all, lambda look: look.is_horizon)
        if not sign or options.known_column or options.delay is not None or options.action == "vector":
            return
        self._note(sign, "says that rows were made ahead of time, so an outcome may come later than the next row")
        others = [look for look in self._all if look is not sign and look.position != self._columns.made]
        times = [look for look in others if look.is_date or (look.values and look.is_named(looks.DATE))]
        known = _named(times, looks.TARGET_TIME) or _first(times, lambda look: True)
        if cutoff:
            self._advise("made", cutoff)
        if known and (cutoff or options.made_column):
            self._advise("known", known)
            return
        # If each step has a row for each horizon, the last of them is known this many rows after the step's first.
        delay = None if cutoff or not sign.values else max(int(max(sign.values)), 1) * len({*sign.values}) - 1
        self._flags.append(f"--delay {'N' if delay is None else delay}")
        self._remarks.append(
            "The delay is how many more rows come before an outcome is known. If columns tell when each row was made "
            "and its outcome known, give --made-column and --known-column instead."
        )

    def _quantiles(self) -> None:
        quantile = _named([look for look in self._free if look.values], looks.QUANTILE)
        if not quantile or len({*quantile.values}) == 1 or quantile.position in self._columns.ignored:
            return
        self._note(quantile, "mixes quantiles, and each needs a loss of its own")
        level = 0.5 if 0.5 in quantile.values else quantile.values[0]
        self._flags.append(f"--where {self._columns.flag_value(quantile.position)}={level}")
        self._flags += [f"--quantile {level}"] * (level != 0.5)
        self._remarks.append("For another quantile, give that to --where and to --quantile.")
        self._explained.add(quantile)

    def _log(self) -> bool:
        probability = _first(self._free, lambda look: look.is_probability)
        labels = [look for look in self._all if look.is_label and look is not probability]
        choice = _named(labels, looks.CHOICE) or _first(labels, lambda look: look.is_text and look in self._free)
        if not (probability and choice and self._is_open and self._options.action == "losses"):
            return False
        self._findings.append("this looks like a log of choices, with one expert's result a row")
        self._advise("choice", choice)
        self._advise("probability", probability)
        self._advise_value()
        self._remarks.append("If it is not, name the experts with --only-column.")
        return True

    def _long(self) -> bool:
        texts = [look for look in self._free if look.is_text and not look.is_date]
        model = _named([look for look in self._free if look.is_label], looks.MODEL)
        numbers = [look for look in self._experts if look.values and not look.is_named(looks.OUTCOME)]
        if not model and len(numbers) == 1:
            model = _first(texts[::-1], lambda look: 1 < len({*look.cells}) < len(look.cells))
        if not (model and self._is_open):
            return False
        self._findings.append(f"this looks like a long table, with a row for each {shown(model.name)}")
        self._advise("model", model)
        self._outcome()
        self._advise_value()
        rest = [look for look in self._free if look not in self._explained]
        if self._options.id_column is None and not any(flag.startswith("--made") for flag in self._flags):
            steps = [look for look in rest if look.is_label and not look.is_named(looks.SERIES)]
            step = _first(rest, lambda look: look.is_date) or _named(steps, f"{looks.TIME}|{looks.IDENTIFIER}")
            if step := step or (None if self._columns.keys else _first(steps, lambda look: look.is_text)):
                self._advise("id", step)
        for look in rest:
            if look not in self._explained and (look.is_named(looks.SERIES) or (look in texts and _repeats(look))):
                self._advise("key", look)
        self._remarks.append("If it is not, name the experts with --only-column.")
        return True

    @property
    def _is_open(self) -> bool:
        """Whether the user has left it to us which columns are experts."""
        return not self._options.only_columns

    def _advise_value(self) -> None:
        numbers = [look for look in self._free if look.values and look not in self._explained]
        value = _named(numbers, looks.VALUE) or _first(numbers[::-1], lambda look: look in self._experts)
        if not value:
            self._flags.append("--value-column COLUMN")
            return
        self._advise("value", value)
        if value.is_named(looks.REWARD) and self._options.meaning == "losses" and not self._options.outcome_column:
            self._flags.append("--as rewards")

    def _outcome(self) -> None:
        outcome = _named([look for look in self._experts if look.values], looks.OUTCOME)
        is_axis = _named(self._all, "x") and outcome and outcome.is_named("y")
        if outcome and not is_axis and self._options.action == "losses" and self._options.meaning == "losses":
            self._note(outcome, "looks like an outcome that the others forecast")
            self._advise("outcome", outcome)

    def _intervals(self) -> None:
        lows, highs = (
            [look for look in self._experts if look.is_named(name)] for name in (looks.LOW_BOUND, looks.HIGH_BOUND)
        )
        if not (lows and highs) or self._options.action == "vector":
            return
        self._note(lows[0], f"and {len(lows) + len(highs) - 1} more look like the bounds of intervals")
        self._explained |= {*lows, *highs}
        for look in self._experts:
            if look not in self._explained and not _impostor(look):
                self._advise("only", look)
        self._remarks.append("--only-column and --ignore-column also take globs, such as '*-lo-*'.")

    def _impostors(self) -> None:
        doubtful = [look for look in self._experts if look not in self._explained and _impostor(look)]
        for look in doubtful[:NAMES_IN_A_MESSAGE]:
            self._note(look, _impostor(look))
            self._advise("key" if look.is_named(looks.SERIES) and _repeats(look) else "ignore", look)
        if doubtful:
            self._remarks.append(
                "A column can also have a role, such as --key-column, --id-column or --context-column. "
                "If a column of numbers is an expert after all, say so with --expert-column."
            )

    def _unordered(self) -> None:
        """A long table's rounds are sorted by their ids, unless it says when they were made."""
        identifier = _first(self._all, lambda look: look.position == self._columns.id)
        dates = _first(self._free, lambda look: look.is_date and look.position not in self._columns.ignored)
        if not dates or self._options.made_column or self._findings or (identifier and identifier.is_date):
            return
        self._note(dates, "has dates, but nothing puts the rounds in their order")
        self._advise("made" if identifier else "id", dates)
        self._remarks.append("If they are not the rounds' dates, give --ignore-column.")

    def _note(self, look: Look, finding: str) -> None:
        subject = f"column {self._columns.label(look.position)}"
        is_same = any(each.startswith(subject) for each in self._findings[-1:])
        self._findings.append(f"{'it' if is_same else subject} {finding}")

    def _advise(self, role: str, look: Look) -> None:
        self._flags.append(f"--{role}-column {self._columns.flag_value(look.position)}")
        self._explained.add(look)

    def _at(self, positions: list[int]) -> list[Look]:
        wanted = {*positions}
        return [look for look in self._all if look.position in wanted]


def _impostor(look: Look) -> str:
    if not look.cells:
        return ""
    if not look.name:
        return "has no name in the header"
    if look.is_text:
        return f"holds text, such as {shown(look.cells[0])}"
    if look.is_horizon or look.is_cutoff or look.is_named(looks.QUANTILE):
        return "is no forecast or loss"
    return "looks like a row counter, an id or a date" if look.is_counter else ""


def _repeats(look: Look) -> bool:
    return len({*look.cells}) < len(look.cells)


def _first(candidates: Iterable[Look], test: Callable[[Look], bool]) -> Look | None:
    return next(filter(test, candidates), None)


def _named(candidates: Iterable[Look], pattern: str) -> Look | None:
    return _first(candidates, lambda look: look.is_named(pattern))
