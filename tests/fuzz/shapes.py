"""Reading by shapes accepts, rejects and converts exactly as pydantic alone does."""

import random
import re

from regretd.contract.settings import Limits
from regretd.engine import events as e
from regretd.engine.column import Column
from regretd.engine.decoding import Decoder
from tests.fuzz.events import event

NUMBERS = b"""0 -0 -0.0 0e0 1 01 1. .5 +1 1e 1e5 1E+5 1e-5 1e22 1e23 1e-22 1e-23 1e50 1e51 1e99 1e100 1e308 1e999
1e-323 1e-999 0.1 -0.25 0.30000000000000004 123456789012345 1234567890123456 9007199254740993 9223372036854775807
9223372036854775808 18446744073709551615 18446744073709551616 -9223372036854775809 1.2.3 1-1 --1
0.000000000000000000000000000000000000000000001 100000000000000000000000000000000000000000000000000.5
1.0 2.00 0.0 1.5 10.0 1.0e1 10e-1 1.0e0 -1.0 99999999999999.0 9007199254740992.0 9007199254740994.0
1.18446744073709551616 null nul nulll NaN -Infinity true "1" [1] {}""".split()
PIECES = [
    *NUMBERS,
    *(bytes([byte]) for byte in b'{}[],:"\\ \n\t\0\x1f\x7f\xff\xc3'),
    *rb'\n \" \u0061 \ud800 \x "re" "im" "a" "" "key":"k", "key":"other", "key":"", "id":"x", "ask":null,'.split(),
    *rb'"seq":1, "experts":2, "a":0.5, "re":[1], "x":[1,{"losses":"y\n"}], "choice":0, "delete":null,'.split(),
    *b'"served":{}, "losses":[], "x":"y", "x":, "x":[}, "x":{"a":[1,"]"]}, "x":true, "a":"b", "context":{},'.split(),
    "é€𝄞".encode(),
]


class Seeded:
    """Stands in for the fuzzer's source of choices."""

    def __init__(self, seed):
        self._random = random.Random(seed)
        self.PickValueInList, self.ConsumeIntInRange = self._random.choice, self._random.randint
        self.ConsumeBytes = self._random.randbytes

    def ConsumeBool(self):
        return self._random.random() < 0.4


def mangled(source, text):
    """With some numbers changed, or a piece put in or cut out."""
    pick, how = source.PickValueInList, source.ConsumeIntInRange(0, 4)
    if how < 2:
        return re.sub(rb"-?\d[\d.e+-]*", lambda old: old[0] if source.ConsumeIntInRange(0, 3) else pick(NUMBERS), text)
    starts = [found.end() for found in re.finditer(rb'[{,"]', text)] if how == 2 else range(len(text))
    at = pick([0, *starts])
    return text[:at] + pick(PIECES) + text[at + (source.ConsumeIntInRange(0, 3) if how == 3 else 0) :]


def read(decoder, keys, values, default_key):
    """Each event as plain values, with its numbers to the bit. A later duplicate of a name overrules an earlier."""
    for events in decoder.decode(Column.of(keys), Column.of(values), default_key):
        for index in range(len(events)):
            one = events[index]
            if fault := events.faults.get(index):
                yield one.string(e.KEY), fault.reason, str(fault)
            elif len(one.actions) > 1 and one.actions != ("forecasts", "outcome"):  # They share their columns.
                yield one.string(e.KEY), one.actions
            else:
                yield (
                    one.actions,
                    [_column(one, column) for column in range(e.COLUMNS) if column != e.SERVED],
                    one.form(e.SERVED),
                )


def _column(one, column):
    names, numbers = one.names(column), [number.hex() for number in one.numbers(column).tolist()]
    if column == e.VALUES and names and numbers:
        return one.form(column), [*dict(zip(names.split(b"\xff")[:-1], numbers, strict=True)).items()]
    return one.form(column), names, numbers


def require_alike(keys, values, limits, default_key=None):
    """Returns how many events were read by their shapes."""
    by_shapes, alone, parsed = Decoder(limits, patience=0), Decoder(limits, patience=len(values)), []
    list(read(by_shapes, keys * 3, values * 3, default_key))  # So that each shape has its verdict
    parse, by_shapes.parser.parse = by_shapes.parser.parse, lambda value: parsed.append(value) or parse(value)
    readings = read(by_shapes, keys, values, default_key), read(alone, keys, values, default_key)
    for value, quick, careful in zip(values, *readings, strict=True):
        assert quick == careful, (value, quick, careful)
    return len(values) - len(parsed)


def check(source, count=4):
    originals = [event(source) for _ in range(count)]
    values = originals + [mangled(source, text) for text in originals for _ in range(3)]
    keys = [source.PickValueInList([b"k", b"k", b"k", None, b""]) for _ in values]
    limits = Limits(max_magnitude=source.PickValueInList([1e50, 1e50, 1.5]))
    return require_alike(keys, values, limits, source.PickValueInList([None, b"default"]))
