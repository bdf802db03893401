"""Writing a batch's decisions: orjson prints all their numbers in one call, and a kernel drops them into templates."""

import numpy as np
import orjson

from regretd.engine.column import Column, copy
from regretd.engine.forms import END, INTEGER, LABEL, NAME, NUMBER, ORIGIN, Form
from regretd.jit import Floats, Integers, Octets, inlined, leaf

_COMMA = ord(",")
_ORIGIN = b',"partition":%c,"offset":%c' % (ORIGIN, ORIGIN)


def write(
    forms: list[Form], answers: Floats, labels: list[bytes], origins: Integers | None, most_bytes: int
) -> tuple[Column, Integers]:
    """The decisions, and the form of each. A label is a decision's key, and perhaps its id, as JSON."""
    closing = (b"" if origins is None else _ORIGIN) + b"}\0"
    texts = _octets(b"".join([form.template + closing + form.names for form in forms]))
    text_starts = np.concatenate(([0], np.flatnonzero(texts == END) + 1))
    templates = np.cumsum([0] + [1 + form.name_count for form in forms])
    label_text, places = _octets(b"\0".join(labels) + b"\0"), _printed(np.zeros(0) if origins is None else origins)

    out = np.empty(most_bytes + len(label_text) + len(places) + len(labels) * len(closing), np.uint8)
    starts, lengths, used = np.empty((3, len(labels)), np.int64)
    _fill(texts, text_starts, templates, answers, _printed(answers), label_text, places, out, starts, lengths, used)
    out.flags.writeable = False
    return Column(out, starts, lengths), used


def _octets(text: bytes) -> Octets:
    return np.frombuffer(text, np.uint8)


def _printed(numbers: Floats | Integers) -> Octets:
    """The numbers as JSON, each followed by a comma or, at the end, a bracket. NaN is null."""
    return _octets(orjson.dumps(numbers.ravel(), option=orjson.OPT_SERIALIZE_NUMPY))[1:]


@leaf
def _fill(
    texts: Octets,
    text_starts: Integers,
    templates: Integers,
    answers: Floats,
    numbers: Octets,
    labels: Octets,
    places: Octets,
    out: Octets,
    starts: Integers,
    lengths: Integers,
    used: Integers,
) -> None:
    at = answer = number = label = place = 0
    for decision in range(len(starts)):
        starts[decision], used[decision] = at, int(answers[answer])
        template = templates[used[decision]]
        for character in texts[text_starts[template] : text_starts[template + 1] - 1]:
            if character > ORIGIN:
                out[np.uint64(at)] = character
                at += 1
            elif character == LABEL:
                length = _copy_until(out, at, labels, label, END)
                at, label = at + length, label + length + 1
            elif character == ORIGIN:
                length = _copy_until(out, at, places, place, _COMMA)
                at, place = at + length, place + length + 1
            else:
                length = _copy_until(out, at, numbers, number, _COMMA)
                if character == NUMBER:
                    at += length
                elif character == INTEGER:
                    at += length - len(".0")
                elif character == NAME:
                    name = template + 1 + int(answers[answer])
                    at = copy(out, at, texts, text_starts[name], text_starts[name + 1] - text_starts[name] - 1)
                answer, number = answer + 1, number + length + 1
        lengths[decision] = at - starts[decision]


@inlined
def _copy_until(out: Octets, at: int, source: Octets, start: int, stop: int) -> int:
    """Copy up to the next `stop` or the source's last byte, and return how many bytes that was."""
    length = 0
    while start + length < len(source) - 1 and source[np.uint64(start + length)] != stop:
        out[np.uint64(at + length)] = source[np.uint64(start + length)]
        length += 1
    return length
