"""Writing a batch's decisions: orjson prints all their numbers in one call, and a kernel drops them into templates."""

import numpy as np
import orjson
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from regretd.engine.column import Column
from regretd.engine.forms import END, INTEGER, LABEL, NAME, NUMBER, ORIGIN, Form
from regretd.jit import Floats, Integers, inlined, leaf

# Text, seen as the eight bytes that start at each of its bytes. Copying by eights halves the time.
Words = NDArray[np.uint64]

_ORIGIN = b',"partition":%c,"offset":%c' % (ORIGIN, ORIGIN)
_COMMA = ord(",")
_SLACK = 32  # Bytes that a copy may read or write beyond its end
_EACH_BYTE, _HIGH_BITS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)


def write(
    forms: list[Form], answers: Floats, labels: list[bytes], origins: Integers | None, most_bytes: int
) -> tuple[Column, Integers]:
    """The decisions, and the form of each. A label is a decision's key, and perhaps its id, as JSON."""
    closing = (b"" if origins is None else _ORIGIN) + b"}\0"
    texts = b"".join([form.template + closing + form.names for form in forms])
    text_starts = np.concatenate(([0], np.flatnonzero(np.frombuffer(texts, np.uint8) == END) + 1))
    templates = np.cumsum([0] + [1 + form.name_count for form in forms])
    label_text, places = _padded(b"\0".join(labels)), _printed(np.zeros(0) if origins is None else origins)

    out = np.empty(most_bytes + len(label_text) + len(places) + len(labels) * len(closing), np.uint8)
    spans = np.empty((3, len(labels)), np.int64)
    _fill(_padded(texts), text_starts, templates, answers, _printed(answers), label_text, places, _words(out), spans)
    out.flags.writeable = False
    return Column(out, spans[0], spans[1]), spans[2]


def _printed(numbers: Floats | Integers) -> Words:
    """The numbers as JSON, each followed by a comma. NaN is null."""
    return _padded(memoryview(orjson.dumps(numbers.ravel(), option=orjson.OPT_SERIALIZE_NUMPY))[1:-1], b",")


def _padded(text: bytes | memoryview, filler: bytes = b"\0") -> Words:
    return _words(b"".join((text, filler * _SLACK)))


def _words(text: bytes | NDArray[np.uint8]) -> Words:
    return np.ndarray((len(text) - 7,), np.uint64, text, strides=(1,))


@leaf
def _fill(
    texts: Words,
    text_starts: Integers,
    templates: Integers,
    answers: Floats,
    numbers: Words,
    labels: Words,
    places: Words,
    out: Words,
    spans: Integers,
) -> None:
    """Fill `out`, and set each decision's start, length and form in `spans`."""
    at = answer = number = label = place = 0
    for decision in range(spans.shape[1]):
        start, form = at, int(answers[answer])
        text = text_starts[templates[form]]
        while True:
            length = _copy_text(out, at, texts, text)
            at, text = at + length, text + length + 1
            hole = np.uint8(texts[np.uint64(text - 1)])
            if hole == END:
                break
            if hole == LABEL:
                length = _copy_text(out, at, labels, label)
                at, label = at + length, label + length + 1
            elif hole == ORIGIN:
                length = _copy_number(out, at, places, place)
                at, place = at + length, place + length + 1
            else:
                length = _copy_number(out, at, numbers, number)
                if hole == NUMBER:
                    at += length
                elif hole == INTEGER:
                    at += length - len(".0")
                elif hole == NAME:
                    at += _copy_text(out, at, texts, text_starts[templates[form] + 1 + int(answers[answer])])
                answer, number = answer + 1, number + length + 1
        spans[0, decision], spans[1, decision], spans[2, decision] = start, at - start, form


@inlined
def _copy_text(out: Words, at: int, source: Words, start: int) -> int:
    return _copy_until(out, at, source, start, END, ORIGIN + 1)


@inlined
def _copy_number(out: Words, at: int, source: Words, start: int) -> int:
    return _copy_until(out, at, source, start, _COMMA, 1)


@leaf
def _copy_until(out: Words, at: int, source: Words, start: int, stop: int, below: int) -> int:
    """Copy up to the first byte b for which b ^ stop < below, and return how many bytes came before it."""
    length, found = -8, np.uint64(0)
    while not found:
        length += 8
        word = source[np.uint64(start + length)]
        out[np.uint64(at + length)] = word
        marked = word ^ _EACH_BYTE * np.uint64(stop)
        # The first such byte is the first whose high bit this subtraction turns on.
        found = (marked - _EACH_BYTE * np.uint64(below)) & ~marked & _HIGH_BITS
    return length + int(np.int64(trailing_zeros(found))) // 8
