"""Signs that the flags would misread a table. Each adds what it finds, and its remedy, to the doubts."""

from regretd.files.table import looks
from regretd.files.table.columns import NAMES_IN_A_MESSAGE, shown
from regretd.files.table.doubts import Doubts, first, named
from regretd.files.table.looks import Look

_OR_WIDE = "If it is not, name the experts with --only-column."


def examine(doubts: Doubts) -> None:
    options = doubts.options
    _horizons(doubts)
    _quantiles(doubts)
    if options.model_column:
        _outcome(doubts, doubts.at(doubts.columns.value))
        _order_of_rounds(doubts)
    elif not options.choice_column and (options.only_columns or not (_log(doubts) or _long(doubts))):
        _outcome(doubts, None)
        _intervals(doubts)
        _impostors(doubts)


def _horizons(doubts: Doubts) -> None:
    options, made = doubts.options, doubts.at(doubts.columns.made)
    cutoff = None if made else first(doubts.looks, lambda look: look.is_cutoff)
    sign = cutoff or first(doubts.looks, lambda look: look.is_horizon)
    if not sign or options.known_column or options.delay is not None or options.action == "vector":
        return
    doubts.note(sign, "says that rows were made ahead of time, so an outcome may come later than the next row")
    if cutoff:
        doubts.advise("made", made := cutoff)
    times = [look for look in doubts.looks if made and look is not made and look.is_time_like(made)]
    if times:
        doubts.advise("known", max(times, key=lambda look: look.usual_time))
        return
    # If each step has a row for each horizon, the last of them is known this many rows after the step's first.
    delay = "N" if cutoff or not sign.values else max(int(max(sign.values)), 1) * len({*sign.values}) - 1
    doubts.flags.append(f"--delay {delay}")
    doubts.remarks.append(
        "The delay is how many more rows come before an outcome is known. If columns tell when each row was made "
        "and its outcome known, give --made-column and --known-column instead."
    )


def _quantiles(doubts: Doubts) -> None:
    quantile = named([look for look in doubts.free if look.values], looks.QUANTILE)
    if not quantile or len({*quantile.values}) == 1 or quantile.position in doubts.columns.ignored:
        return
    doubts.note(quantile, "mixes quantiles, and each needs a loss of its own")
    level = 0.5 if 0.5 in quantile.values else quantile.values[0]
    doubts.flags.append(f"--where {doubts.columns.flag_value(quantile.position)}={level}")
    doubts.flags += [f"--quantile {level}"] * (level != 0.5)
    doubts.remarks.append("For another quantile, give that to --where and to --quantile.")
    doubts.explained.add(quantile)


def _log(doubts: Doubts) -> bool:
    probability = first(doubts.free, lambda look: look.is_probability)
    labels = [look for look in doubts.looks if look.is_label and look is not probability]
    choice = named(labels, looks.CHOICE) or first(doubts.free, lambda look: look.is_text and look.is_label)
    if not (probability and choice and doubts.options.action == "losses"):
        return False
    doubts.findings.append("this looks like a log of choices, with one expert's result a row")
    doubts.advise("choice", choice)
    doubts.advise("probability", probability)
    _advise_meaning(doubts, _advise_value(doubts))
    doubts.remarks.append(_OR_WIDE)
    return True


def _long(doubts: Doubts) -> bool:
    labels = [look for look in doubts.free if look.is_label]
    model = named(labels, looks.MODEL)
    if not model and len(_values(doubts)) == 1:
        model = first(labels[::-1], lambda look: look.is_text and 1 < len({*look.cells}) < len(look.cells))
    if not model:
        return False
    doubts.findings.append(f"this looks like a long table, with a row for each {shown(model.name)}")
    doubts.advise("model", model)
    if not _outcome(doubts, value := _advise_value(doubts)):
        _advise_meaning(doubts, value)
    for look in doubts.free:
        if look.is_named(looks.SERIES):
            doubts.advise("key", look)
    if doubts.options.id_column is None and not any(flag.startswith("--made") for flag in doubts.flags):
        labels = [look for look in doubts.free if look.is_label]
        step = first(doubts.free, lambda look: look.is_date) or named(labels, f"{looks.TIME}|{looks.IDENTIFIER}")
        if step := step or (None if doubts.columns.keys else first(labels, lambda look: look.is_text)):
            doubts.advise("id", step)
    doubts.remarks.append(_OR_WIDE)
    return True


def _values(doubts: Doubts) -> list[Look]:
    """The columns that could hold the experts' values."""
    numbers = [look for look in doubts.experts if look.values and not _impostor(look)]
    return [look for look in numbers if not look.is_named(looks.OUTCOME)] or numbers


def _advise_value(doubts: Doubts) -> Look | None:
    values = _values(doubts)
    value = named(values, looks.VALUE) or named(values, looks.COST) or (values[0] if len(values) == 1 else None)
    doubts.advise("value", value)
    return value


def _advise_meaning(doubts: Doubts, value: Look | None) -> None:
    if doubts.options.action == "forecasts" or doubts.options.meaning != "losses":
        return
    if value and value.is_named(looks.REWARD):
        doubts.flags.append("--as rewards")
    else:
        doubts.remarks.append("Where more is better, give --as rewards too.")


def _outcome(doubts: Doubts, value: Look | None) -> bool:
    """Whether forecasts would be taken for losses. `value` is a long table's."""
    if doubts.options.action != "losses" or doubts.options.meaning != "losses":
        return False
    numbers = doubts.experts if doubts.columns.model is None else doubts.free
    outcome = named([look for look in numbers if look.values], looks.OUTCOME)
    is_score = value and value.is_named(f"{looks.COST}|{looks.REWARD}|score")
    if outcome and not is_score and not (outcome.is_named("y") and named(doubts.looks, "x")):
        doubts.note(outcome, "looks like an outcome that the others forecast")
    elif value and not is_score and (value.is_named(looks.FORECAST) or named(doubts.looks, looks.QUANTILE)):
        doubts.note(value, "looks like forecasts, which need a column of outcomes beside them")
    else:
        return False
    doubts.advise("outcome", outcome)
    doubts.remarks.append("If the values are losses, name the column in doubt with --expert-column.")
    return True


def _intervals(doubts: Doubts) -> None:
    lows, highs = ([look for look in doubts.experts if look.is_named(name)] for name in looks.BOUNDS)
    if not (lows and highs) or doubts.options.action == "vector":
        return
    doubts.note(lows[0], f"and {len(lows) + len(highs) - 1} more look like the bounds of intervals")
    doubts.explained |= {*lows, *highs}
    for look in doubts.experts:
        if not _impostor(look):
            doubts.advise("only", look)
    doubts.remarks.append("--only-column and --ignore-column also take globs, such as '*-lo-*'.")


def _impostors(doubts: Doubts) -> None:
    doubtful = [look for look in doubts.experts if _impostor(look)]
    for look in doubtful[:NAMES_IN_A_MESSAGE]:
        doubts.note(look, _impostor(look))
        is_series = look.is_named(looks.SERIES) and len({*look.cells}) < len(look.cells)
        doubts.advise("key" if is_series else "ignore", look)
    if doubtful:
        doubts.remarks.append(
            "A column can also have a role, such as --key-column, --id-column or --context-column. "
            "If a column of numbers is an expert after all, say so with --expert-column."
        )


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


def _order_of_rounds(doubts: Doubts) -> None:
    """A long table's rounds are sorted by their ids, unless it says when they were made."""
    identifier = doubts.at(doubts.columns.id)
    if doubts.options.made_column or doubts.findings or (identifier and identifier.is_date):
        return
    if dates := first(doubts.free, lambda look: look.is_date and look.position not in doubts.columns.ignored):
        doubts.note(dates, "has dates, but nothing puts the rounds in their order")
        doubts.advise("made" if identifier else "id", dates)
        doubts.remarks.append("If they are not the rounds' dates, give --ignore-column.")
    elif identifier and identifier.is_named(looks.TIME) and not identifier.is_numbered:
        doubts.note(identifier, f"has times such as {shown(identifier.cells[0])}, whose order cannot be told")
        doubts.advise("made", None)
        doubts.remarks.append("It must have dates, such as 2024-01, or numbers.")
