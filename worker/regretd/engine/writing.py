"""Writing a slice's decisions: orjson prints all their numbers in one call, and a kernel sets the JSON around them."""

from typing import Annotated, Any

import numpy as np
import orjson
from numpy.typing import NDArray

from regretd.contract.events import ACTIONS
from regretd.engine import events as e
from regretd.engine import records, text
from regretd.engine.column import Column
from regretd.engine.entries import Full
from regretd.engine.events import Arrays
from regretd.engine.text import END
from regretd.engine.work import REPLY, Work
from regretd.jit import Floats, Integers, Item, Octets, helper, inlined, kernel
from regretd.jit.memory import byte_position, lowest_bit, octet, part, put, word
from regretd.jit.structs import Struct
from regretd.learning import layout as at

_ACTIONS = np.frombuffer(b"".join(text.joined([action]).ljust(16) for action in ACTIONS), np.uint8)
_ESCAPES = np.frombuffer(b"".join(orjson.dumps(chr(code))[1:-1].ljust(8) for code in range(128)), np.uint8)
_COMMA, _QUOTE, _BACKSLASH, _SPACE, _N, _ZERO = b',"\\ n0'
_NUMBER_BYTES = 32  # More than any number takes, with its comma
_MARGIN = 128  # More than is ever written between two checks for room


class Pen(Struct):
    events: Arrays
    heap: Octets
    replies: Annotated[NDArray[Any], REPLY]
    answers: Floats
    printed: Octets  # The answers' numbers, and then the origins', each followed by a comma
    number: int  # Where the next of each is
    origin: int
    name_starts: Integers
    out: Octets
    ends: Integers


def write(work: Work, replies: NDArray[Any], answers: Floats, origins: Integers | None) -> Column:
    """`origins` has each decision's partition and offset."""
    numbers, places = _printed(answers), b"" if origins is None else _printed(origins)
    printed = np.frombuffer(b",".join((numbers, places, bytes(_NUMBER_BYTES))), np.uint8)
    pen = Pen(origin=0 if origins is None else len(numbers) + 1)
    pen.events, pen.heap, pen.replies, pen.answers, pen.printed = (
        work.events,
        work.table.heap,
        replies,
        answers,
        printed,
    )
    pen.ends, first_origin = np.zeros(len(replies) + 1, np.int64), pen.origin
    room = {"out": 2 * len(printed) + 256 * len(replies) + _MARGIN, "name_starts": 1024}
    while True:
        pen.out, pen.name_starts = np.empty(room["out"], np.uint8), np.empty(room["name_starts"], np.int64)
        pen.number, pen.origin = 0, first_origin
        try:
            _write(pen)
        except Full as full:
            room[full.args[0]] *= 4
        else:
            pen.out.resize(pen.ends[-1], refcheck=False)  # A transaction holds on to it.
            return Column.over(pen.out, pen.ends[:-1], pen.ends[1:] - pen.ends[:-1])


def _printed(numbers: Floats | Integers) -> memoryview:
    """NaN is null."""
    return memoryview(orjson.dumps(numbers.ravel(), option=orjson.OPT_SERIALIZE_NUMPY))[1:-1]


@kernel
def _write(pen: Pen) -> None:
    out, events = pen.out, pen.events
    end = answered = 0
    for decision in range(len(pen.replies)):
        reply = pen.replies[decision]
        end = _text(out, put(out, end, '{"key":"'), events.text, e.span_of(events, reply.event, e.KEY).start)
        if events.heads[reply.event].forms >> 4 * e.ID & 15:
            end = _text(out, put(out, end, '","id":"'), events.text, e.span_of(events, reply.event, e.ID).start)
        end = _text(out, put(out, end, '","event":"'), part(_ACTIONS, 0, len(_ACTIONS)), 16 * reply.action)
        end = put(out, end, '"')
        if reply.action != e.DELETE:
            answer = part(pen.answers, answered, reply.answers)
            head = records.head_of(part(pen.heap, reply.record, records.HEAD_BYTES))
            end = _figures(pen, end, reply, head, answer)
            end = _leaders(pen, end, reply, head, answer) if reply.leaders else _distribution(pen, end, head)
            if reply.action == e.FORECASTS:
                end = _set_aside(pen, end, head, answer)
            elif reply.action == e.VECTOR and reply.leaders:
                end = _number(pen, put(out, end, ',"residual":'))
        if pen.origin:
            end, pen.origin = _copy_number(out, put(out, end, ',"partition":'), pen.printed, pen.origin)
            end, pen.origin = _copy_number(out, put(out, end, ',"offset":'), pen.printed, pen.origin)
        end, answered = put(out, end, "}"), answered + reply.answers
        pen.ends[decision + 1] = end


@helper
def _figures(pen: Pen, end: int, reply: Item, head: Item, answer: Floats) -> int:
    out, names, n = pen.out, reply.record + records.names_start(head), head.size
    end = _text(out, put(out, end, ',"rule":"'), pen.heap, names + head.name_bytes)
    end = _number(pen, put(out, end, '","round":')) - len(".0")
    end = _number(pen, put(out, end, ',"total_loss":'))
    end = _number(pen, put(out, end, ',"regret":'))
    end = _number(pen, put(out, end, ',"bound":'))
    if head.name_bytes:
        if n > len(pen.name_starts):
            raise Full("name_starts")
        for i in range(n):
            pen.name_starts[i], names = names, text.end_of(pen.heap, names) + 1

    # A field that does not apply is written all the same, and then written over.
    draws = reply.action in (e.LOSSES, e.MATRIX, e.VECTOR, e.ASK)
    if head.kind == at.MATRIX:
        _number(pen, end)
        drawn = _entries(pen, put(out, _number(pen, put(out, end, ',"probability":')), ',"choice":'), head, 1)
    elif reply.action == e.FORECASTS:
        _number(pen, end)
        drawn, draws = _number(pen, put(out, end, ',"forecast":')), True
    else:
        drawn = _expert(pen, put(out, end, ',"choice":'), head, answer[at.ANSWER_CHOICE])
        drawn = _number(pen, put(out, drawn, ',"probability":'))
    return drawn if draws else end


@helper
def _leaders(pen: Pen, end: int, reply: Item, head: Item, answer: Floats) -> int:
    out = pen.out
    end = put(out, end, ',"top":[')
    for rank in range(reply.leaders):
        end = _expert(pen, put(out, end, '{"expert":'), head, answer[at.ANSWER_HEADER + 2 * rank])
        end = _number(pen, put(out, end, ',"probability":'))
        if head.kind == at.MATRIX:
            known = octet(pen.printed, pen.number) != _N
            after = _number(pen, put(out, end, ',"variance":'))
            end = after if known else end
        end = put(out, end, "},")
    return put(out, end - 1, "]")


@helper
def _distribution(pen: Pen, end: int, head: Item) -> int:
    out, n = pen.out, head.size
    end = put(out, end, ',"distribution":')
    if head.kind == at.MATRIX:
        return _entries(pen, end, head, 2)
    if not head.name_bytes:
        return _list(pen, end, n)
    end = put(out, end, "{")
    for i in range(n):
        if octet(pen.printed, pen.number) == _N:  # It was not on offer.
            pen.number += len("null,")
        else:
            end = _text(out, put(out, end, '"'), pen.heap, pen.name_starts[i])
            end = put(out, _number(pen, put(out, end, '":')), ",")
    return put(out, end - 1, "}")


@helper
def _set_aside(pen: Pen, end: int, head: Item, answer: Floats) -> int:
    out, count, before = pen.out, (head.size - 1) // at.BITS_PER_NUMBER + 1, end
    for i in range(count):
        _number(pen, end)
        bits = int(answer[len(answer) - count + i])
        while bits:
            position, bits = i * at.BITS_PER_NUMBER + lowest_bit(bits), bits & bits - 1
            end = put(out, end, ',"set_aside":[') if end == before else put(out, end, ",")
            end = _name(pen, end, position) if head.name_bytes else _digits(out, end, position)
    return end if end == before else put(out, end, "]")


@helper
def _digits(out: Octets, end: int, number: int) -> int:
    _check_room(out, end)
    unit = 1
    while 10 * unit <= number:
        unit *= 10
    while unit:
        out[end], end, unit = _ZERO + number // unit % 10, end + 1, unit // 10
    return end


@helper
def _name(pen: Pen, end: int, position: int) -> int:
    return put(pen.out, _text(pen.out, put(pen.out, end, '"'), pen.heap, pen.name_starts[position]), '"')


@helper
def _expert(pen: Pen, end: int, head: Item, position: float) -> int:
    if head.kind == at.MATRIX:
        return _entries(pen, end, head, 1)
    after = _number(pen, end) - len(".0")
    return _name(pen, end, int(position)) if head.name_bytes and position >= 0 else after


@helper
def _entries(pen: Pen, end: int, head: Item, axes: int) -> int:
    out = pen.out
    for imaginary in range(head.parts):
        if head.parts == 2:
            end = put(out, end, ',"im":') if imaginary else put(out, end, '{"re":')
        if axes == 1:
            end = _list(pen, end, head.size)
            continue
        end = put(out, end, "[")
        for _ in range(head.size):
            end = put(out, _list(pen, end, head.size), ",")
        end = put(out, end - 1, "]")
    return put(out, end, "}") if head.parts == 2 else end


@helper
def _list(pen: Pen, end: int, count: int) -> int:
    """An expert that was not on offer has 0."""
    out, printed, number = pen.out, pen.printed, pen.number
    end = put(out, end, "[")
    for _ in range(count):
        if octet(printed, number) == _N:
            _check_room(out, end)
            end, number = put(out, end, "0.0,"), number + len("null,")
        else:
            end, number = _copy_number(out, end, printed, number)
            end += 1  # Its comma
    pen.number = number
    return put(out, end - 1, "]")


@helper
def _number(pen: Pen, end: int) -> int:
    end, pen.number = _copy_number(pen.out, end, pen.printed, pen.number)
    return end


@inlined
def _check_room(out: Octets, end: int) -> None:
    if end + _MARGIN > len(out):
        raise Full("out")


@inlined
def _copy_number(out: Octets, end: int, printed: Octets, start: int) -> tuple[int, int]:
    """Returns where it ends in `out`, and where the next starts."""
    _check_room(out, end)
    put(out, end, part(printed, start, _NUMBER_BYTES))
    length = byte_position(printed, start, _COMMA)
    return end + length, start + length + 1


@helper
def _text(out: Octets, end: int, source: Octets, start: int) -> int:
    """Copy up to an END, with JSON's escapes."""
    while True:
        _check_room(out, end)
        eight = word(source, start)
        put(out, end, part(source, start, 8))
        marks = text.equal(eight, END) | text.below(eight, _SPACE) | text.equal(eight, _QUOTE)
        marks |= text.equal(eight, _BACKSLASH)
        length = lowest_bit(marks) >> 3
        end, start = end + length, start + length
        if length < 8:
            byte = octet(source, start)
            if byte == END:
                return end
            put(out, end, part(_ESCAPES, 8 * byte, 8))
            end, start = end + (lowest_bit(text.equal(word(_ESCAPES, 8 * byte), _SPACE)) >> 3), start + 1
