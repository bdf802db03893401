import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regretd.contract.settings import Limits
from regretd.engine import parsing
from regretd.engine.column import Column
from regretd.engine.decoding import Decoder
from tests.fuzz import shapes
from tests.support.kinds import KINDS, fleet
from tests.support.playing import Player


def by_shapes(values, limits=None):
    return shapes.require_alike([b"k"] * len(values), values, limits or Limits())


@pytest.mark.parametrize("seed", range(8))
def test_mangled_events_are_read_as_pydantic_reads_them(seed):
    assert shapes.check(shapes.Seeded(seed), count=1000) > 200


@pytest.mark.parametrize("field", ["losses", "ask", "vector"])
def test_each_odd_number_is_read_as_pydantic_reads_it(field):
    lists = [b'{"%b": [0, %b], "loss": null}' % (field.encode(), number) for number in shapes.NUMBERS]
    lone = [
        template % number
        for template in (b'{"ask":true,"seq":%b}', b'{"ask":{"experts":%b}}', b'{"loss":1,"served":{"probability":%b}}')
        for number in shapes.NUMBERS
    ]
    assert by_shapes(lists + lone) > 20


INTEGERS = [
    b'{"losses":[0,1],"seq":%b}',
    b'{"ask":[0,%b]}',
    b'{"ask":{"experts":%b}}',
    b'{"ask":{"dimension":%b}}',
    b'{"ask":true,"id":"r","context":{"tier":%b}}',
    b'{"loss":1,"served":{"choice":%b,"probability":0.5}}',
    b'{"loss":1,"served":{"choice":0,"probability":0.5,"offered":[0,%b]}}',
    *(b'{"ask":{"experts":20},"settings":{"%b":%%b}}' % name for name in (b"top", b"seed", b"max_pending")),
    b'{"ask":{"experts":20},"settings":{"max_contexts":%b}}',
    *(b'{"configure":{"%b":%%b}}' % name for name in (b"top", b"max_pending", b"max_contexts")),
]


@pytest.mark.parametrize("template", INTEGERS)
def test_a_whole_float_is_its_integer(template):
    def played(number):
        player = Player()
        if b"experts" not in template and b"dimension" not in template and b"losses" not in template:
            player.last({"ask": {"experts": 20}})
        return player.outcomes([template % number])[0], player.state()

    assert "reason" not in played(b"17")[0]
    assert played(b"17") == played(b"17.0") == played(b"1.7e1")
    for bad in (b"17.5", b"true", b"9007199254740994.0"):
        assert played(bad)[0]["reason"] == "malformed"
    by_shapes([template % number for number in shapes.NUMBERS])
    assert by_shapes([template % b"17.00"]) == (b"configure" not in template)


def test_the_largest_exact_float_is_an_integer():
    outcomes = Player().outcomes([{"losses": [0], "seq": seq} for seq in (2.0**53, 2**53, 1.5)])
    assert f"has reached {2**53}" in outcomes[1]["message"]
    assert outcomes[2]["message"] == "seq is 1.5; it should be a valid integer"


@given(
    st.lists(
        st.from_regex(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,18})?([eE][-+]?[0-2]?[0-9])?", fullmatch=True), min_size=1
    )
)
def test_any_decimal_is_converted_to_the_bit(numbers):
    assert by_shapes([b'{"losses":[%b]}' % ",".join(numbers).encode()]) == 1


@given(st.dictionaries(st.text(), st.none() | st.floats()), st.text(), st.booleans())
def test_any_names_and_floats_are_read_as_pydantic_reads_them(losses, request, ascii_only):
    by_shapes([json.dumps({"losses": losses, "id": request, "note": request}, ensure_ascii=ascii_only).encode()])


@pytest.mark.parametrize("kind", KINDS)
def test_ordinary_events_need_no_pydantic_of_their_own(kind):
    events = [
        event | {"time": 1.7e12 + t, f"field {t}": f"line\n{t}"} for t, event in enumerate(fleet(kind, upkeep=False)[0])
    ]
    values = [json.dumps(event, ensure_ascii=False).encode() for event in events if event.get("seq", 0) >= 0]
    assert shapes.require_alike([None] * len(values), values, Limits()) == len(values)


UNKNOWN = [
    *shapes.NUMBERS,
    *shapes.PIECES,
    *(b"[" * depth + b"]" * depth for depth in (99, 100, 199, 200, 300)),
    *rb'"\ud800" "\ud83d\ude00" "\x" "\\" "\"}" [} {] [[] []] {"a":1,2} {"a"} [1,] [,] 1,2 "a":1 tru'.split(),
    *(b"", b" ", b"1 2", b'"\xff"', b'"\xed\xa0\x80"', b'"\t"', b"\xef\xbb\xbf1"),
]


@pytest.mark.parametrize("template", [b'{"x":%b,"ask":true}', b'{"ask":true,"x":%b}', b'{"x":0,"y":[%b],"ask":true}'])
def test_each_odd_unknown_field_is_judged_as_pydantic_judges_it(template):
    assert sum(by_shapes([template % value]) for value in UNKNOWN) > 25


def test_unknown_fields_and_spacing_make_no_new_shapes():
    values = [
        b'{"losses":[%b0,1],"trace":%b}' % (b" " * n, json.dumps([None, {"é": "\n"}] * n).encode()) for n in range(99)
    ]
    decoder = Decoder(Limits(), patience=0)
    list(decoder.decode(Column.of([b"k"] * len(values)), Column.of(values)))
    assert len(decoder._shapes) == 1


def keys_of(key, value):
    [events] = Decoder(Limits()).decode(Column.of([key]), Column.of([value]))
    return events.keys.tolist()


@pytest.mark.parametrize(
    ("key", "value", "found"),
    [
        (b"own", b'{"key": "other"}', b"own"),
        (None, b'{"key": "\\u00e9"}', "é".encode()),
        (b"", b'{"key": "k"}', b"k"),
        (None, b'{"key": "k", "ignored": NaN}', b"k"),
        (None, b'{"key": "k", "ignored": 1e999}', b"k"),
        (None, b'{"key": "k", "losses": "bad"}', b"k"),
        *((None, value, b"") for value in (None, b"", b"[1]", b"7", b"{}", b'{"key": 1}', b'{"key": "k"', b"\xff")),
    ],
)
def test_a_record_without_a_key_takes_its_events(key, value, found):
    assert keys_of(key, value) == [found]


def test_a_keyless_record_is_measured_before_it_is_parsed(monkeypatch):
    monkeypatch.setattr(parsing, "from_json", pytest.fail)
    assert keys_of(None, b'{"key": "k", "x": [%b]}' % b",".join([b"[]"] * 10**6)) == [b""]
