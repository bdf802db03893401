import base64
import json
import struct

import numpy as np
import pytest

from regretd.contract import state
from regretd.engine import backup, records
from regretd.learning import layout as at
from regretd.learning import temperature
from tests.support.playing import Player
from tests.support.stored import seal, unseal


def exported(*events, **defaults):
    player = Player(**defaults)
    player.last(*events)
    return [json.loads(line) for line in backup.export(player.table)]


def resealed(text, change):
    value = bytearray(unseal(b"", base64.b64decode(text)))
    return base64.b64encode(seal(b"", bytes(change(value) or value))).decode()


def setting(field, number, head=records.HEAD_BYTES):
    return lambda value: struct.pack_into("d", value, head + 8 * field, number)


def in_request(field, number):
    return setting(field, number, records.REQUEST_HEAD_BYTES)


def with_profile(profile):
    def change(value):
        struct.pack_into("i", value, records.HEAD.fields["profile_bytes"][1], len(profile))
        return value.replace(b"tracking\xff{}", profile)

    return change


HISTORY = [{"losses": {"a": 1, "b": 0}}, {"ask": True, "id": "r"}]


def test_a_restore_undoes_all_that_came_after_the_export():
    player = Player()
    player.last(*HISTORY)
    before = player.state()
    player.last({"losses": {"c": 1}, "seq": 4}, {"ask": True, "id": "other"}, *exported(*HISTORY))
    assert player.state() == before


def test_a_learner_can_be_restored_under_another_key():
    [line] = exported(*HISTORY)
    assert Player().last(line | {"key": "copy"}, key=None)["distribution"] == Player().last(*HISTORY)["distribution"]


def test_many_remembered_decisions_spill_into_lines_that_count_once():
    asks = [{"ask": {"experts": 100}, "id": str(i)} for i in range(1500)]
    lines, original, copy = exported(*asks), Player(), Player()
    original.last(*asks)
    copy.last(*lines)
    assert len(lines) > 2
    assert max(len(json.dumps(line)) for line in lines) < 600_000
    assert copy.outcomes([lines[1]])[0]["reason"] == "duplicate"
    assert copy.state() == original.state()


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda value: struct.pack_into("H", value, 0, state.FORMAT + 1), "upgrade regretd"),
        (lambda value: value.replace(b"a\xffb\xff", b"abc\xff"), "do not fit"),
        (lambda value: value.replace(b"a\xffb\xff", b"a\xffa\xff"), "a name twice"),
        (with_profile(b'adahedge\xff{"epsilon":7}'), "do not fit"),
        (with_profile(b"hedge\xff{}"), "do not fit"),
        (with_profile(b'adahedge\xff{"mood":1}'), "the setting 'mood' = 1, which is newer"),
        (with_profile(b"later\xff{}"), "the setting 'rule' = 'later', which is newer"),
        (lambda value: value + b"s\xffone\xff", "cannot be read"),
        (lambda value: value + b"[1]", "cannot be read"),
        (lambda value: value[:40], "cannot be read"),
        (setting(temperature.NEXT, float("nan")), "not finite"),
        (setting(temperature.TAU, -1), "negative"),
        (setting(at.ROUNDS, 0.5), "counts"),
        (setting(at.DRAWS, 0), "another learner"),
    ],
)
def test_an_inconsistent_learner_is_rejected(change, says):
    [line] = exported(*HISTORY)
    line["restore"]["learner"] = resealed(line["restore"]["learner"], change)
    player = Player()
    player.last({"losses": [1]})
    before = player.state()
    assert says in player.outcomes([line])[0]["message"]
    assert player.state() == before


@pytest.mark.parametrize(
    "change",
    [
        in_request(records.CHOICE, 2),
        in_request(records.SERVED, -1),
        in_request(records.SERVED, float("inf")),
        lambda value: value + bytes(8),
        lambda value: value[:-4],
    ],
)
def test_an_inconsistent_remembered_decision_is_rejected(change):
    [line] = exported(*HISTORY)
    line["restore"]["pending"]["r"] = resealed(line["restore"]["pending"]["r"], change)
    assert "restore.pending['r']" in Player().outcomes([line])[0]["message"]


@pytest.mark.parametrize(
    "change", [lambda value: value[:-8], lambda value: value[:-48], lambda value: value[:-8] + struct.pack("d", np.nan)]
)
def test_a_remembered_blend_needs_its_votes(change):
    [line] = exported({"forecasts": [1, 2], "id": "r"})
    line["restore"]["pending"]["r"] = resealed(line["restore"]["pending"]["r"], change)
    assert "restore.pending['r']" in Player().outcomes([line])[0]["message"]


def test_any_changed_character_is_noticed():
    [line] = exported(*HISTORY)
    text = line["restore"]["learner"]
    damaged = [{"restore": {"learner": text[:i] + "AB"[text[i] == "A"] + text[i + 1 :]}} for i in range(len(text) - 4)]
    assert {outcome["reason"] for outcome in Player().outcomes(damaged)} == {"malformed"}


def test_a_restore_obeys_the_limits():
    assert Player({"max_experts": 1}).outcomes(exported(*HISTORY))[0]["reason"] == "too_large"


def test_no_restored_numbers_can_publish_a_null_probability():
    [line] = exported({"forecasts": [1, 2], "outcome": 0, "settings": {"rule": "mlpol"}})
    peak, regrets, squares = at.COMMON, at.COMMON + 1, at.COMMON + 3
    for field, number in ((peak, 1e-300), (regrets, 1e300), (squares, 0)):
        line["restore"]["learner"] = resealed(line["restore"]["learner"], setting(field, number))
    player = Player()
    assert (player.outcomes([line])[0]["reason"], player.state()) == ("out_of_range", {})
