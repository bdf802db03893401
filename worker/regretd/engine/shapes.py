"""Splitting JSON events into their columns and their shapes.

An event's shape is its text with each number as `1 `, each name and id as `""`, and each unknown field as `"":1 `.
Whatever pydantic says of a shape holds for all its events, but for the sizes of their numbers, which `vet` looks at.
Anything unusual, such as an escape in a name, leaves an event in doubt, for pydantic alone. No kernel here rejects one.
"""

import math

import numpy as np

from regretd.contract.events import MOST_FIELDS
from regretd.engine import entries, text
from regretd.engine import events as e
from regretd.engine.entries import Entries
from regretd.engine.events import Arrays, span_of
from regretd.engine.text import END, NOWHERE
from regretd.jit import Integers, Item, Octets, helper, inlined, kernel
from regretd.jit.memory import item, octet, part, put
from regretd.jit.structs import Struct

SURE, BUT_FOR_ASIDES, IN_DOUBT = range(3)
VERDICT_BYTES = e.HEAD.itemsize  # A shape's value is its events' head and settings, or else a count of sightings.
REFUSED = 255  # As a count

# How a field is read: left in the shape, or as its column's numbers and strings.
_LITERAL, _NUMBERS, _PER_EXPERT, _WHOLE, _DIGITS, _PAIRS = range(6)
_OWN_KEY = e.SERVED  # That column has no text of its own, so the key that an event carries can wait there.
_TOP = {
    "losses": (_PER_EXPERT, e.VALUES),
    "id": (_NUMBERS, e.ID),
    "key": (_NUMBERS, _OWN_KEY),
    "ask": (_WHOLE, e.VALUES),
    "loss": (_NUMBERS, e.LONE),
    "served": (_LITERAL, e.SERVED),
    "context": (_PAIRS, e.CONTEXT),
    "failure": (_LITERAL, e.SERVED),
    "forecasts": (_PER_EXPERT, e.VALUES),
    "outcome": (_NUMBERS, e.LONE),
    "seq": (_DIGITS, e.SEQ),
    "source": (_NUMBERS, e.SOURCE),
    "settings": (_LITERAL, e.SETTINGS),
    "matrix": (_NUMBERS, e.VALUES),
    "vector": (_NUMBERS, e.VALUES),
    **dict.fromkeys(e.UPKEEP, (_LITERAL, e.VALUES)),
}
_SERVED = {
    "choice": (_WHOLE, e.CHOICE),
    "probability": (_NUMBERS, e.PROBABILITY),
    "offered": (_WHOLE, e.OFFERED),
    "distribution": (_PER_EXPERT, e.DISTRIBUTION),
    "forecast": (_NUMBERS, e.FORECAST),
}
_TOP_FIELDS, _SERVED_FIELD = len(_TOP), [*_TOP].index("served")
_NAMES = np.frombuffer(text.joined(_TOP | _SERVED), np.uint8)
_MODES, _COLUMNS = np.array([*_TOP.values(), *_SERVED.values()]).T.copy()
_BLANK, _ENDS_A_TOKEN = (np.isin(np.arange(256), list(each)) for each in (b" \t\r\n", b' \t\r\n",:[]{}'))
_NULL = np.frombuffer(b"null", np.uint8)
_POWERS = np.array([float(10**power) for power in range(23)])  # All that are exact
_QUOTE, _BACKSLASH, _COLON, _COMMA, _MINUS, _PLUS, _POINT, _ZERO, _SPACE, _E, _N, _OPEN, _CLOSE = b'"\\:,-+.0 en{}'
_LOWER = 32  # The bit that turns E into e, and square brackets into curly ones
_LONGEST_NUMBER = 40
_DEEPEST = 100  # Well within what pydantic takes


class Splitter(Struct):
    arrays: Arrays
    shapes: Entries
    patience: int  # Sightings of a shape before it is worth a verdict
    longest: int  # Bytes of an event
    max_magnitude: float
    index: Integers

    keys: Octets
    values: Octets
    spans: Integers  # The start and length of each event's key, and then of its value
    default_key: Octets
    event: int
    shape: Octets
    shape_bytes: int

    hard: Octets  # The numbers that need more than one rounding, each after a comma,
    hard_bytes: int
    places: Integers  # and where each belongs
    hard_count: int

    asides: Octets  # Likewise, what need only be valid JSON: unknown fields' values, and strings beyond ASCII
    aside_bytes: int


@kernel
def split(splitter: Splitter) -> bool:
    """Split events until one's shape needs a verdict, which leaves that one in doubt. Returns whether all are done."""
    arrays, spans, shapes = splitter.arrays, splitter.spans, splitter.shapes
    while splitter.event < len(arrays.heads):
        event, size = splitter.event, spans[4 * splitter.event + 3]
        splitter.event, arrays.heads[event].skip = event + 1, IN_DOUBT
        key = part(splitter.keys, spans[4 * event], max(spans[4 * event + 1], 0))
        _add_text(arrays, span_of(arrays, event, e.KEY), key if len(key) else splitter.default_key)
        if not 0 < size <= splitter.longest:
            continue
        aside_bytes = splitter.aside_bytes
        if not _split(splitter, event, part(splitter.values, spans[4 * event + 2], size)):
            splitter.aside_bytes = aside_bytes
            continue
        slot = entries.claim(shapes, part(splitter.shape, 0, splitter.shape_bytes), NOWHERE)
        if shapes.slots[slot].value_bytes < 0:
            entries.resize(shapes, slot, 1)
            entries.value_of(shapes, slot)[0] = 0
        verdict = entries.value_of(shapes, slot)
        if len(verdict) == 1:
            if verdict[0] == splitter.patience:
                return False
            verdict[0] += verdict[0] != REFUSED
        elif _finish(splitter, event, verdict, len(key) > 0):
            arrays.heads[event].skip = BUT_FOR_ASIDES if splitter.aside_bytes > aside_bytes else SURE
    return True


@helper
def _finish(splitter: Splitter, event: int, verdict: Octets, keyed: bool) -> bool:
    """Returns whether the event has a key, and just one."""
    arrays = splitter.arrays
    head, span = arrays.heads[event], span_of(arrays, event, e.KEY)
    head.forms, head.actions = item(verdict, e.HEAD).forms, item(verdict, e.HEAD).actions
    if len(verdict) > VERDICT_BYTES:
        _add_text(
            arrays, span_of(arrays, event, e.SETTINGS), part(verdict, VERDICT_BYTES, len(verdict) - VERDICT_BYTES)
        )
    own = span_of(arrays, event, _OWN_KEY)
    if own.length > 1 and keyed:
        return text.same(part(arrays.text, own.start, own.length), part(arrays.text, span.start, span.length))
    if own.length > 1:
        span.start, span.length = own.start, own.length
    return bool(span.length > 1)


@helper
def _add_text(arrays: Arrays, span: Item, string: Octets) -> None:
    if not span.length:
        span.start = arrays.text_used
    end = put(arrays.text, arrays.text_used, string)
    arrays.text[end], arrays.text_used = END, end + 1
    span.length += len(string) + 1


@helper
def _split(splitter: Splitter, event: int, value: Octets) -> bool:
    """Returns whether nothing was unusual."""
    arrays, shape = splitter.arrays, splitter.shape
    span = span_of(arrays, event, e.SERVED)
    i = at = depth = field_depth = seen = 0
    mode, in_served = _LITERAL, False
    while i < len(value):
        byte, end = octet(value, i), i + 1
        if byte == _QUOTE:
            high = 0
            while end < len(value) and octet(value, end) != _QUOTE:
                byte = octet(value, end)
                if byte == _BACKSLASH or byte < _SPACE:
                    return False
                high, end = high | byte, end + 1
            if end == len(value):
                return False
            string, end = part(value, i + 1, end - i - 1), end + 1
            if high > 127:
                _set_aside(splitter, part(value, i, end - i))
            after = end
            while _BLANK[_next(value, after)]:
                after += 1
            names_a_field = _next(value, after) == _COLON
            literal = mode == _LITERAL or (names_a_field and mode != _PER_EXPERT)
            if names_a_field and (depth == 1 or (depth == 2 and in_served)):
                field = text.position_of(part(_NAMES, 0, len(_NAMES)), string)
                if field == NOWHERE or (field < _TOP_FIELDS) != (depth == 1):
                    i, at = _skip(splitter, value, after + 1), put(shape, at, '"":1 ')
                    if i == NOWHERE:
                        return False
                    continue
                if seen >> field & 1:
                    return False
                seen, mode, span = seen | 1 << field, _MODES[field], span_of(arrays, event, _COLUMNS[field])
                literal, field_depth, in_served = True, depth, depth == 2 or field == _SERVED_FIELD
            if not literal or (mode == _PAIRS and depth > 1):
                _add_text(arrays, span, string)
            at = put(shape, at, part(value, i, end - i)) if literal else put(shape, at, '""')
        elif (_is_digit(byte) or byte == _MINUS) and mode != _LITERAL:
            end = _number(splitter, value, i, mode, span)
            if end == NOWHERE:
                return False
            at = put(shape, at, "1 ")
        elif byte == _N and mode == _PAIRS and depth > 1:
            return False
        elif byte == _N and mode == _PER_EXPERT and depth == field_depth + 1:
            if not text.same(part(value, i, min(4, len(value) - i)), part(_NULL, 0, 4)):
                return False
            _add_number(arrays, span, math.nan)
            at, end = put(shape, at, "1 "), i + 4
        elif not (_BLANK[byte] and at and _ENDS_A_TOKEN[octet(shape, at - 1)]):
            depth += (byte | _LOWER == _OPEN) - (byte | _LOWER == _CLOSE)
            shape[np.uint64(at)], at = byte, at + 1
        i = end
    splitter.shape_bytes = at
    return True


@helper
def _skip(splitter: Splitter, value: Octets, start: int) -> int:
    """Set an unknown field's value aside, and return where it ends, or NOWHERE if it is in doubt."""
    end, depth, quoted = start, 0, False
    while end < len(value) and depth < _DEEPEST:
        byte = octet(value, end)
        if quoted:
            quoted, end = byte != _QUOTE, end + (byte == _BACKSLASH)
        elif not depth and (byte == _COMMA or byte | _LOWER == _CLOSE):
            _set_aside(splitter, part(value, start, end - start))
            return end
        else:
            quoted, depth = byte == _QUOTE, depth + (byte | _LOWER == _OPEN) - (byte | _LOWER == _CLOSE)
        end += 1
    return NOWHERE


@inlined
def _set_aside(splitter: Splitter, piece: Octets) -> None:
    splitter.aside_bytes = put(splitter.asides, put(splitter.asides, splitter.aside_bytes, ","), piece)


@inlined
def _is_digit(byte: int) -> bool:
    return bool(np.uint64(byte - _ZERO) < np.uint64(10))


@inlined
def _next(value: Octets, at: int) -> int:
    return octet(value, at) if at < len(value) else 0


@inlined
def _digits(value: Octets, at: int, number: int) -> tuple[int, int]:
    while _is_digit(_next(value, at)):
        number, at = 10 * number + octet(value, at) - _ZERO, at + 1
    return at, number


@inlined
def _add_number(arrays: Arrays, span: Item, number: float) -> None:
    if not span.count:
        span.first = arrays.numbers_used
    arrays.numbers[np.uint64(arrays.numbers_used)] = number
    arrays.numbers_used += 1
    span.count += 1


@inlined
def _number(splitter: Splitter, value: Octets, start: int, mode: int, span: Item) -> int:
    """Read a number, and return where it ends, or NOWHERE if it is in doubt."""
    first = start + (octet(value, start) == _MINUS)
    point, mantissa = _digits(value, first, 0)
    if point == first or (point > first + 1 and octet(value, first) == _ZERO):
        return NOWHERE
    end, decimals, exponent = point, 0, 0
    if _next(value, end) == _POINT:
        end, mantissa = _digits(value, end + 1, mantissa)
        decimals = end - point - 1
        if not decimals:
            return NOWHERE
    if _next(value, end) | _LOWER == _E:
        sign = _next(value, end + 1)
        digits_start = end + 1 + (sign in (_MINUS, _PLUS))
        end, exponent = _digits(value, digits_start, 0)
        if not 0 < end - digits_start <= 2 + (sign == _MINUS):  # So that none is infinite
            return NOWHERE
        exponent = -exponent if sign == _MINUS else exponent
    digits, whole = point - first + decimals, end == point
    if end - start > _LONGEST_NUMBER or (mode >= _WHOLE and first > start):
        return NOWHERE
    if mode >= _WHOLE and not whole and (digits > 15 or exponent or mantissa % 10**decimals):  # 7.0 passes for 7.
        return NOWHERE

    if mode >= _DIGITS and digits <= 19:
        _add_text(splitter.arrays, span, part(value, start, point - start))
    elif digits <= 15 and abs(exponent - decimals) < len(_POWERS):
        # Both factors are exact, so the one rounding is the right one. JSON's integers have no negative zero.
        power = _POWERS[abs(exponent - decimals)]
        number = mantissa / power if exponent < decimals else mantissa * power
        _add_number(splitter.arrays, span, -number if first > start and (mantissa or not whole) else number)
    elif whole and digits > 18:
        return NOWHERE
    else:
        splitter.places[splitter.hard_count] = splitter.arrays.numbers_used
        splitter.hard_count += 1
        at = put(splitter.hard, splitter.hard_bytes, ",")
        splitter.hard_bytes = put(splitter.hard, at, part(value, start, end - start))
        _add_number(splitter.arrays, span, 0.0)
    return end


@kernel
def vet(splitter: Splitter, oversized: bool) -> None:
    """Doubt the events whose numbers pydantic might refuse, and those that name an expert or a field twice."""
    arrays = splitter.arrays
    for event in range(len(arrays.heads)):
        head, sound = arrays.heads[event], True
        if head.skip == IN_DOUBT:
            continue
        for column in range(e.VALUES, e.COLUMNS if oversized or head.forms >> 4 * e.SERVED else e.LONE):
            span, form = span_of(arrays, event, column), head.forms >> 4 * column & 15
            for i in range(span.count if oversized else 0):
                sound &= not abs(arrays.numbers[span.first + i]) > splitter.max_magnitude
            if form >= e.EXPERTS:
                sound &= arrays.numbers[span.first] >= 1
            elif form and column == e.PROBABILITY:
                sound &= 0 < arrays.numbers[span.first] <= 1
            elif form == e.NAMED and column == e.DISTRIBUTION:
                index = part(splitter.index, 0, text.index_length(span.count))
                names = part(arrays.text, span.start, span.length)
                sound &= text.make_index(names, index, splitter.shapes.seed) == span.count
        if head.forms >> 4 * e.CONTEXT & 15:
            span = span_of(arrays, event, e.CONTEXT)
            sound &= _fields_differ(part(arrays.text, span.start, span.length))
        if not sound:
            head.skip = IN_DOUBT


@helper
def _fields_differ(context: Octets) -> bool:
    start = 0
    for _ in range(MOST_FIELDS):
        end, other = text.end_of(context, start), 0
        while other < start < len(context):
            other_end = text.end_of(context, other)
            if text.same(part(context, other, other_end - other), part(context, start, end - start)):
                return False
            other = text.end_of(context, other_end + 1) + 1
        start = text.end_of(context, end + 1) + 1
    return start >= len(context)
