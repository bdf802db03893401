"""What users of numpy and pandas hold, as arrays of numbers. Whatever has labels is matched by them."""

from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from regretd.api import values
from regretd.api.decisions import Array
from regretd.contract.rejections import shown
from regretd.errors import BadEvent

Names = tuple[Any, ...]


class Labelled(NamedTuple):
    cells: Array
    names: Names | None = None  # Of the last axis
    lines: Any = None  # pandas' index of the first, in a table


def numbers(field: str, given: Any, axes: int, kinds: str = "biuf") -> Array:
    """Floats or complex numbers, with NaN for each that is missing."""
    try:
        array = np.asarray(_unmasked(given, axes))
    except ValueError:
        raise _ragged(field) from None
    if array.dtype == object:
        array = _unboxed(field, array)
    if array.dtype.kind not in kinds:
        raise BadEvent("malformed", f"{field} holds {array.dtype}; give numbers, with NaN for an absent expert")
    if array.ndim != axes or not array.size:
        raise BadEvent("wrong_shape", f"{field} has the shape {array.shape}; give {axes} axes, none of them empty")
    return array.astype(complex if array.dtype.kind == "c" else float, order="C", copy=False)


def _unmasked(given: Any, axes: int) -> Any:
    """`np.asarray` would drop the masks."""
    if isinstance(given, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(given), np.nan, given.data) if given.dtype.kind in "biufcO" else given
    if axes > 1 and isinstance(given, list | tuple):
        return [_unmasked(line, axes - 1) for line in given]
    return given


def _unboxed(field: str, objects: Array) -> Array:
    cells = [np.nan if cell is None else cell for cell in map(values.number, objects.flat)]
    for cell in cells:
        if type(cell) is not float and not isinstance(cell, Number):
            raise BadEvent("malformed", f"{field} holds {shown(cell)}; give numbers, with NaN for an absent expert")
    try:
        return np.array(cells, complex if complex in map(type, cells) else float).reshape(objects.shape)
    except OverflowError:
        raise BadEvent("out_of_range", f"{field} holds an integer that is too large for a float; rescale it") from None


def _ragged(field: str) -> BadEvent:
    return BadEvent("wrong_shape", f"{field} is ragged; give each line one length")


def labelled(field: str, given: Any, axes: int, kinds: str = "biuf") -> Labelled:
    """A row, or a table in columns or in rows."""
    if axes == 1 and values.has_names(given):
        row = values.named(field, given)
        return Labelled(numbers(field, [*row.values()], 1, kinds), (*row,))
    if axes == 2 and hasattr(given, "keys") and getattr(given, "ndim", 2) == 2 and len(given.keys()):
        return _from_columns(field, given, kinds)
    if axes == 2 and _lists_named(given):
        rows = [labelled(field, row, 1, kinds) for row in given]
        if not all(row.names for row in rows):
            raise BadEvent("wrong_shape", f"only some lines of {field} have names; name all of them, or none")
        cells = [dict(zip(row.names or (), row.cells.tolist(), strict=True)) for row in rows]
        names = (*dict.fromkeys(name for row in cells for name in row),)
        return Labelled(np.array([[row.get(name, np.nan) for name in names] for row in cells]), names)
    return Labelled(numbers(field, given, axes, kinds))


def _lists_named(given: Any) -> bool:
    return isinstance(given, list | tuple) and any(values.has_names(item) for item in given if type(item) is not list)


def _from_columns(field: str, given: Any, kinds: str) -> Labelled:
    columns, cells = values.named(field, given), []
    lines = first_index(*columns.values())
    for name, column in columns.items():
        place = f"{field}[{shown(name)}]"
        cells.append(numbers(place, paired(place, column, lines), 1, kinds))
        if len(column) > len(cells[-1]):  # Its other rounds would be lost.
            fact = f"{place} has the label {shown(column.index[~column.index.isin(lines)].tolist()[0])}"
            raise BadEvent("wrong_shape", f"{fact}, which an earlier column lacks; give all columns one index")
    if len({*map(len, cells)}) > 1:
        raise _ragged(field)
    return Labelled(np.stack(cells, 1), (*columns,) if values.has_names(given) else None, lines)


def first_index(*columns: Any) -> Any:
    return next((column.index for column in columns if hasattr(column, "iloc")), None)


def paired(field: str, column: Any, lines: Any) -> Any:
    """The column's value for each of these labels. If either side has no index, they go by position."""
    if lines is None or not hasattr(column, "iloc") or column.index.equals(lines):
        return column
    for whose, index in ((field, column.index), ("the table", lines)):
        if not index.is_unique:
            fact = f"{whose} repeats the label {shown(index[index.duplicated()].tolist()[0])}"
            raise _unpaired(field, fact)
    alike = column.index.nlevels == lines.nlevels
    positions = column.index.get_indexer(lines) if alike else np.full(len(lines), -1)
    if (positions < 0).any():
        raise _unpaired(field, f"it lacks the label {shown(lines[positions < 0].tolist()[0])}")
    return column.iloc[positions]


def _unpaired(field: str, fact: str) -> BadEvent:
    remedy = "give both one index, or pair them by position with to_numpy()"
    return BadEvent("wrong_shape", f"{field} has another index than the table, and {fact}; {remedy}")


def vectors(field: str, given: Any, axes: int, known: Names | None) -> tuple[Array, Names | None]:
    """One or a stack, in the order of the `known` names; and the names that are known once it has been learnt."""
    if type(given) is np.ndarray:
        return numbers(field, given, axes, "biufc"), known
    cells, names, _ = labelled(field, given, axes, "biufc")
    if names and known:
        cells = cells.take(_order(field, names, known), -1)
    return cells, known or names


def matrices(field: str, given: Any, axes: int, known: Names | None) -> tuple[Array, Names | None]:
    """Likewise. Rows that have no labels of their own are in the order of the columns."""
    if axes == 3 and isinstance(given, list | tuple) and any(hasattr(m, "keys") or _lists_named(m) for m in given):
        stack = []
        for matrix in given:
            cells, known = matrices(field, matrix, 2, known)
            stack.append(cells)
        return numbers(field, stack, 3, "biufc"), known
    cells, names, lines = labelled(field, given, axes, "biufc")
    if names and len(cells) == len(names):
        known = known or names
        rows = names if lines is None or values.are_default(lines) else (*map(values.name, lines),)
        cells = cells[np.ix_(_order(field, rows, known), _order(field, names, known))]
    return cells, known


def _order(field: str, names: Names, known: Names) -> list[int]:
    places = {name: place for place, name in enumerate(names)}
    if places.keys() != {*known}:
        strange = sorted(places.keys() - {*known}, key=places.__getitem__)
        fact = f"has {shown(strange)}" if strange else f"lacks {shown([name for name in known if name not in places])}"
        raise BadEvent("wrong_shape", f"{field} {fact}, but the coordinates are named {shown(known)}; give just those")
    return [places[name] for name in known]


def in_parts(entries: Array) -> Any:
    """A vector or a matrix, as events give it."""
    return {"re": entries.real, "im": entries.imag} if entries.dtype == complex else entries


def in_lists(entries: Array) -> Any:
    return {"re": entries.real.tolist(), "im": entries.imag.tolist()} if entries.dtype == complex else entries.tolist()
