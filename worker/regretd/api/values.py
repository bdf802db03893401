"""What users of numpy and pandas hold, as the plain values of an event. What cannot be read is left for pydantic.

pandas is never imported. Its objects are known by their attributes.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from regretd.contract.events import Parsed
from regretd.contract.rejections import shown
from regretd.contract.settings import whole
from regretd.errors import BadEvent

_NUMPY_SCALARS = (np.floating, np.integer, np.bool_, np.complexfloating)


def plain(value: Any) -> Any:
    """As Python has it, and None for each way to say that it is missing."""
    if value is np.ma.masked or type(value).__name__ == "NAType":
        return None
    if isinstance(value, _NUMPY_SCALARS):
        value = value.item()
    return None if isinstance(value, float) and value != value else value


def number(value: Any) -> Any:
    value = plain(value)
    return int(value) if type(value) is bool else value


def name(value: Any) -> Any:
    """7 is the same as "7"."""
    if type(value) is str:
        return value
    integer = whole(plain(value))
    return str(integer) if type(integer) is int else value


def listed(given: Any) -> Any:
    if hasattr(given, "tolist"):  # A masked entry becomes None.
        return given.tolist()
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else given


def named(field: str, given: Any) -> Any:
    """A dict's or a Series' values, or a DataFrame's columns, each under its `name`."""
    if not hasattr(given, "keys"):
        return given
    keys = [*given.keys()]
    names = [*map(name, keys)]
    if len({*names}) < len(names):
        [(repeated, _)] = Counter(names).most_common(1)
        raise BadEvent("malformed", f"{field} has the label {shown(repeated)} more than once; give each its own")
    return dict(zip(names, given.tolist() if hasattr(given, "tolist") else map(given.__getitem__, keys), strict=True))


def has_names(given: Any) -> bool:
    """pandas' default labels are none."""
    return isinstance(given, Mapping) or (hasattr(given, "keys") and not are_default(given.keys()))


def are_default(labels: Iterable[Any]) -> bool:
    return all(isinstance(label, int | np.integer) and label == i for i, label in enumerate(labels))


def row(field: str, given: Any) -> Any:
    """A list or a dict, with a number or None for each expert."""
    if type(given) is np.ndarray and given.ndim == 1 and given.dtype.kind in "fiu":  # The quick way
        return [None if each != each else each for each in given.tolist()]
    if has_names(given):
        return {expert: number(value) for expert, value in named(field, given).items()}
    cells = listed(np.asarray(given) if hasattr(given, "columns") else given)  # A DataFrame would list its labels.
    return [*map(number, cells)] if type(cells) is list else cells


def context(given: Any) -> Any:
    if type(given) is dict and {*map(type, given), *map(type, given.values())} <= {str}:  # The quick way
        return given.copy()
    if not hasattr(given, "keys"):
        return given
    return {field: whole(number(value)) for field, value in named("context", given).items()}


def tidy(fields: Any) -> Any:
    """An event as it was meant, or its `served`, sizes or settings."""
    if type(fields) is not dict:
        return fields
    tidied: Parsed = {}
    for field, value in fields.items():
        match field:
            case "losses" | "forecasts" | "distribution":
                value = row(field, value)
            case "ask" | "served" | "configure":
                value = tidy(value)
            case "loss" | "outcome":  # One that is missing stays as it is, so that its refusal shows it.
                value = value if number(value) is None else number(value)
            case "id":
                value = name(value)
            case "context":
                value = context(value)
            case "shares":
                value = named(field, value)
            case _ if isinstance(value, np.integer):
                value = int(value)
        tidied[field] = value
    return tidied
