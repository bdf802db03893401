"""Events as columns: what JSON, tables and Python calls all become, and all that the engine reads."""

import functools
import math
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regretd.contract.events import ACTIONS, Parsed
from regretd.contract.state import SEPARATOR
from regretd.engine import text
from regretd.engine.column import Column
from regretd.engine.parsing import Parser
from regretd.errors import BadEvent
from regretd.jit import Floats, Integers, Item, Octets, helper, inlined, kernel
from regretd.jit.memory import floats, item, part, put
from regretd.jit.structs import Struct

# Actions, in the order of ACTIONS.
LOSSES, MATRIX, VECTOR, LOSS, FAILURE, FORECASTS, OUTCOME, ASK, RETIRE, CONFIGURE, RESTORE, DELETE = range(12)
BLAME = DELETE + 1  # What an eviction does
UPKEEP = ACTIONS[RETIRE:]

# Columns. VALUES is what an action gives for its experts, LONE a loss or an outcome, and SERVED only a mark.
COLUMNS = 14
KEY, ID, SOURCE, SEQ, SETTINGS, CONTEXT, VALUES, LONE, SERVED = range(9)
DISTRIBUTION, CHOICE, PROBABILITY, OFFERED, FORECAST = range(SERVED + 1, COLUMNS)
SERVED_FIELDS = ("distribution", "choice", "probability", "offered", "forecast")

# The forms that a column can take. COMPLEX has all the real parts first, and the last four are an ask's.
# PRESENT is a backtest's: a number for each expert, and NaN for those that are not on offer.
ABSENT, PLAIN, NAMED, SQUARE, COMPLEX, ODD, ALL, PRESENT, EXPERTS, DIMENSION = range(10)

# An event has a bit for each action, four bits of form for each column, and a span of numbers and text in each.
HEAD = np.dtype([("forms", np.int64), ("actions", np.int32), ("skip", np.int32)])
SPAN = np.dtype([(name, np.int32) for name in ("first", "count", "start", "length")])

_FIELD = np.dtype([("tag", np.int32), ("count", np.int32), ("length", np.int32)])  # Then its numbers and its text
_FIELD_BYTES = _FIELD.itemsize
_SLACK = 8  # Text is read by the word.


class Arrays(Struct):
    heads: Annotated[NDArray[Any], HEAD]
    spans: Annotated[NDArray[Any], SPAN]
    numbers: Floats  # NaN for an absent expert
    text: Octets  # Each string is followed by text.END.
    numbers_used: int
    text_used: int


class Ragged(NamedTuple):
    """Lines that each have experts of their own."""

    numbers: Floats
    counts: Integers
    names: Column


Table = Mapping[int, Floats | Column | Ragged]  # By column: numbers with a line for each event, or text with its END


class Events:
    """`faults` has those that are bad for any learner, and `parsed` those that only Python can carry out or explain."""

    def __init__(self, count: int, numbers: int, text_bytes: int, sent: Callable[[int], bytes | None]) -> None:
        self.arrays = arrays = Arrays()
        arrays.heads, arrays.spans = np.zeros(count, HEAD), np.zeros((count, COLUMNS), SPAN)
        arrays.numbers, arrays.text = np.empty(numbers), np.empty(text_bytes + _SLACK, np.uint8)
        self.sent = sent  # An event's JSON, for its rejection
        self.faults: dict[int, BadEvent] = {}
        self.parsed: dict[int, Parsed] = {}

    @classmethod
    def of(cls, events: Sequence[Parsed], sent: Callable[[int], bytes | None]) -> Events:
        made = cls(len(events), 0, 0, sent)
        made.fill(range(len(events)), list(map(encode, events)))
        return made

    @classmethod
    def of_table(cls, model: Parsed, columns: Table, sent: Callable[[int], bytes | None]) -> Events:
        """Events like `model`, but for some columns."""
        first, count = cls.of([model], sent).arrays, len(next(iter(columns.values())))
        events = cls(0, 0, 0, sent)
        heads, spans = first.heads.repeat(count), first.spans.repeat(count, axis=0)
        numbers, texts = [first.numbers], [first.text]
        for column, cells in columns.items():
            span = spans[:, column]
            if isinstance(cells, Column | Ragged):
                names = cells.names if isinstance(cells, Ragged) else cells
                span["start"], span["length"] = sum(map(len, texts)) + names.starts, np.maximum(names.lengths, 0)
                heads["forms"][names.lengths < 0] &= ~(15 << 4 * column)
                texts.append(names.data)
            if not isinstance(cells, Column):
                flat, counts = _flat(cells, count)
                span["first"], span["count"] = sum(map(len, numbers)) + counts.cumsum() - counts, counts
                numbers.append(flat)
        events.arrays.heads, events.arrays.spans, events.arrays.numbers = heads, spans, np.concatenate(numbers)
        events.arrays.text = np.concatenate([*texts, np.zeros(_SLACK, np.uint8)])
        return events

    def take(self, indices: Integers) -> Events:
        """They share these events' numbers and text."""
        events, arrays = Events(0, 0, 0, lambda index: self.sent(indices.item(index))), self.arrays
        events.arrays.heads, events.arrays.spans = arrays.heads.take(indices), arrays.spans.take(indices, 0)
        events.arrays.numbers, events.arrays.text = arrays.numbers, arrays.text
        for mine, theirs in ((self.faults, events.faults), (self.parsed, events.parsed)):
            for index in np.flatnonzero(np.isin(indices, [*mine])).tolist() if mine else ():
                theirs[index] = mine[indices.item(index)]  # type: ignore[assignment]
        return events

    def __len__(self) -> int:
        return len(self.arrays.heads)

    def fill(self, indices: Iterable[int], encoded: Sequence[bytes]) -> None:
        """Replace these events by what `encode` gave."""
        arrays, fields = self.arrays, b"".join(encoded)
        self.reserve(len(fields))
        _unpack_all(arrays, np.fromiter(indices, np.int64), np.fromiter(map(len, encoded), np.int64), fields)

    def vet_table(self, columns: Table, parser: Parser, has_gaps: bool) -> None:
        """Have pydantic judge the lines of a table that have a number too large, or a NaN that is no gap."""
        doubtful = np.zeros(len(self), bool)
        for cells in columns.values():
            if not isinstance(cells, Column):
                (flat, counts), most = _flat(cells, len(self)), parser.limits.max_magnitude
                wrong = np.flatnonzero(np.abs(flat) > most if has_gaps else ~(np.abs(flat) <= most))
                doubtful[counts.cumsum().searchsorted(wrong, "right")] = True
        for index in np.flatnonzero(doubtful).tolist():
            try:
                parser.parse(self.sent(index), measured=True)
            except BadEvent as fault:
                self.reject(index, fault)

    def reserve(self, encoded_bytes: int) -> None:
        arrays = self.arrays
        arrays.numbers = np.concatenate((arrays.numbers[: arrays.numbers_used], np.empty(encoded_bytes // 8)))
        arrays.text = np.concatenate((arrays.text[: arrays.text_used], np.empty(encoded_bytes + _SLACK, np.uint8)))

    def reject(self, index: int, fault: BadEvent) -> None:
        fault.__traceback__ = fault.__context__ = fault.__cause__ = None  # Their frames would hold these events.
        self.faults[index] = fault
        self.arrays.heads["skip"][index] = True

    def leave_out(self, indices: Integers) -> None:
        self.arrays.heads["skip"][indices] = True
        for index in self.faults.keys() & indices.tolist() if self.faults else ():
            del self.faults[index]

    @property
    def keys(self) -> Column:
        spans = self.arrays.spans[:, KEY]
        return Column.over(self.arrays.text, spans["start"].astype(np.int64), spans["length"] - np.int64(1))

    def __getitem__(self, index: int) -> Event:
        return Event(self.arrays, index)


def _flat(cells: Floats | Ragged, lines: int) -> tuple[Floats, Integers]:
    """The numbers, and how many each line has."""
    return cells[:2] if isinstance(cells, Ragged) else (cells.ravel(), np.full(lines, cells.size // lines))


class Event:
    """One of them, for Python."""

    __slots__ = ("_actions", "_arrays", "_forms", "_index")

    def __init__(self, arrays: Arrays, index: int) -> None:
        self._arrays, self._index = arrays, index
        self._forms, self._actions, _ = arrays.heads.item(index)

    @property
    def actions(self) -> tuple[str, ...]:
        return _named_actions(self._actions)

    def form(self, column: int) -> int:
        return int(self._forms >> 4 * column & 15)

    def numbers(self, column: int) -> Floats:
        first, count, _, _ = self._arrays.spans.item(self._index, column)
        return self._arrays.numbers[first : first + count * bool(self.form(column))]

    def names(self, column: int) -> bytes:
        if not self._forms >> 4 * column & 15:
            return b""
        _, _, start, length = self._arrays.spans.item(self._index, column)
        return self._arrays.text[start : start + length].tobytes()

    def string(self, column: int) -> bytes:
        return self.names(column)[:-1]


@functools.cache
def _named_actions(bits: int) -> tuple[str, ...]:
    return tuple(action for bit, action in enumerate(ACTIONS) if bits >> bit & 1)


# From a valid event. Each field becomes a tag with its column, form and action, and then its numbers and its text.


def encode(event: Parsed) -> bytes:
    encoded = b""
    for name, value in event.items():
        if value is not None:
            encoded += _ENCODERS[name](value)
    return encoded


_opening = struct.Struct("=3i").pack
_with_number = struct.Struct("=3id").pack


@functools.lru_cache(256)
def _with_numbers(count: int) -> Callable[..., bytes]:
    return struct.Struct(f"=3i{count}d").pack


def _string(tag: int, value: str | bytes) -> bytes:
    encoded = value.encode() if isinstance(value, str) else value
    return _opening(tag | PLAIN, 0, len(encoded) + 1) + encoded + SEPARATOR


def _number(tag: int, value: float) -> bytes:
    return _with_number(tag | PLAIN, 1, 0, value)


def _per_expert(tag: int, given: Any) -> bytes:
    count = len(given)
    try:
        if type(given) is list:
            return _with_numbers(count)(tag | PLAIN, count, 0, *given)
        names = text.joined(given)
        return _with_numbers(count)(tag | NAMED, count, len(names), *given.values()) + names
    except struct.error:
        numbers = [math.nan if each is None else each for each in (given if type(given) is list else given.values())]
        return _per_expert(tag, numbers if type(given) is list else dict(zip(given, numbers, strict=True)))


def _subset(tag: int, experts: list[Any]) -> bytes:
    if experts and isinstance(experts[0], str):
        names = text.joined(experts)
        return _opening(tag | NAMED, 0, len(names)) + names
    return _per_expert(tag, [min(position, 1e300) for position in experts])


def _choice(tag: int, expert: str | int) -> bytes:
    return _subset(tag, [expert]) if isinstance(expert, str) else _with_number(tag | PLAIN, 1, 0, min(expert, 1e300))


def _entries(tag: int, axes: int, given: Any) -> bytes:
    try:
        parts = np.array([given["re"], given["im"]] if type(given) is dict else [given], float)
    except ValueError, KeyError:
        parts = np.zeros(1)
    if parts.ndim < 2 or parts.shape[1:] != parts.shape[1:2] * axes:
        return _opening(tag | ODD, 0, 0)
    return _opening(tag | (COMPLEX if len(parts) == 2 else PLAIN if axes == 1 else SQUARE), parts.size, 0) + parts.data


def _distribution(tag: int, given: Any) -> bytes:
    first = next(iter(given if type(given) is list else given.values()), None)
    return _entries(tag, 2, given) if type(first) is list else _per_expert(tag, given)


def _question(tag: int, given: Any) -> bytes:
    if type(given) is list:
        return _subset(tag, given)
    if type(given) is dict and len(given) == 1:
        [(measure, size)] = given.items()
        return _with_number(tag | (EXPERTS if measure == "experts" else DIMENSION), 1, 0, min(size, 1e300))
    return _opening(tag | (ALL if given is True else ODD), 0, 0)


def _context(tag: int, given: dict[str, Any]) -> bytes:
    names = text.joined([each for field, value in given.items() if value is not None for each in (field, str(value))])
    return _opening(tag | NAMED, 0, len(names)) + names


def context_column(columns: Mapping[str, Sequence[str | int | None]]) -> Column:
    """Each line's context, from a column of values for each field."""
    encoded = []
    for field, values in columns.items():
        pairs = {value: b"" if value is None else text.joined((field, str(value))) for value in set(values)}
        encoded.append(map(pairs.__getitem__, values))
    return Column.of([*map(b"".join, zip(*encoded, strict=True))])


def _left_to_python(tag: int, given: Any) -> bytes:
    return _opening(tag | ODD, 0, 0)


def _tag(column: int, action: int | None = None) -> int:
    return column << 4 | (0 if action is None else 256 << action)


_SERVED_MARK = _opening(_tag(SERVED) | PLAIN, 0, 0)
_ENCODERS: dict[str, Callable[[Any], bytes]] = {
    "losses": partial(_per_expert, _tag(VALUES, LOSSES)),
    "matrix": partial(_entries, _tag(VALUES, MATRIX), 2),
    "vector": partial(_entries, _tag(VALUES, VECTOR), 1),
    "loss": partial(_number, _tag(LONE, LOSS)),
    "failure": lambda failed: _opening(_tag(SERVED, FAILURE), 0, 0) if failed else b"",
    "forecasts": partial(_per_expert, _tag(VALUES, FORECASTS)),
    "outcome": partial(_number, _tag(LONE, OUTCOME)),
    "ask": partial(_question, _tag(VALUES, ASK)),
    **{name: partial(_left_to_python, _tag(VALUES, ACTIONS.index(name))) for name in UPKEEP},
    "key": partial(_string, _tag(KEY)),
    "id": partial(_string, _tag(ID)),
    "source": partial(_string, _tag(SOURCE)),
    "context": partial(_context, _tag(CONTEXT)),
    "seq": lambda seq: _string(_tag(SEQ), str(seq)),
    "settings": lambda settings: _string(_tag(SETTINGS), settings.model_dump_json(exclude_unset=True)),
    "served": lambda served: _SERVED_MARK + encode(served),
    "distribution": partial(_distribution, _tag(DISTRIBUTION)),
    "choice": partial(_choice, _tag(CHOICE)),
    "probability": partial(_number, _tag(PROBABILITY)),
    "offered": partial(_subset, _tag(OFFERED)),
    "forecast": partial(_number, _tag(FORECAST)),
}


@helper
def unpack(arrays: Arrays, event: int, fields: Octets) -> None:
    """There must be room for its numbers and text. It keeps its key, unless the fields have one."""
    head, at = arrays.heads[event], 0
    head.forms, head.actions, head.skip = PLAIN << 4 * KEY, 0, False
    while at < len(fields):
        field = item(part(fields, at, _FIELD_BYTES), _FIELD)
        column, start = field.tag >> 4 & 15, at + _FIELD_BYTES + 8 * field.count
        head.forms, head.actions = head.forms | (field.tag & 15) << 4 * column, head.actions | field.tag >> 8
        span = span_of(arrays, event, column)
        span.first, span.count, span.start, span.length = (
            arrays.numbers_used,
            field.count,
            arrays.text_used,
            field.length,
        )
        arrays.numbers_used = put(arrays.numbers, span.first, floats(fields, at + _FIELD_BYTES, field.count))
        arrays.text_used = put(arrays.text, span.start, part(fields, start, field.length))
        at = start + field.length


@kernel
def _unpack_all(arrays: Arrays, events: Integers, lengths: Integers, fields: Any) -> None:
    at = 0
    for i in range(len(events)):
        unpack(arrays, events[i], part(fields, at, lengths[i]))
        at += lengths[i]


@inlined
def span_of(arrays: Arrays, event: int, column: int) -> Item:
    return arrays.spans[np.uint64(event * COLUMNS + column)]
