import base64
import json
import struct

import pytest

from regretd.contract import state
from regretd.engine import backup
from regretd.learning import layout as at
from tests.support.playing import Player


def exported(*events, **defaults):
    player = Player(**defaults)
    player.last(*events)
    return [json.loads(line) for line in backup.export(player.store)]


def resealed(text, change):
    value = bytearray(state.unseal(b"", base64.b64decode(text)))
    return base64.b64encode(state.seal(b"", bytes(change(value) or value))).decode()


def setting(field, number):
    return lambda value: struct.pack_into("d", value, state.HEADER.size + 8 * field, number)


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
        (lambda value: struct.pack_into("H", value, 0, 2), "upgrade regretd"),
        (lambda value: value.replace(b'["a","b"]', b'["a","b","c"]'), "do not fit"),
        (lambda value: value.replace(b'["a","b"]', b'["a","a"]'), "a name twice"),
        (lambda value: value.replace(b"{}", b'{"epsilon":7}'), "do not fit"),
        (lambda value: value + b"[1]", "cannot be read"),
        (lambda value: value[:40], "cannot be read"),
        (setting(at.HEADER, float("nan")), "not finite"),
        (setting(at.TAU, -1), "negative"),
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


@pytest.mark.parametrize("change", [setting(at.CHOICE, 2), setting(at.LENGTH, 99), lambda value: value[:-4]])
def test_an_inconsistent_remembered_decision_is_rejected(change):
    [line] = exported(*HISTORY)
    line["restore"]["pending"]["r"] = resealed(line["restore"]["pending"]["r"], change)
    assert "restore.pending['r']" in Player().outcomes([line])[0]["message"]


def test_any_changed_character_is_noticed():
    [line] = exported(*HISTORY)
    text = line["restore"]["learner"]
    damaged = [{"restore": {"learner": text[:i] + "AB"[text[i] == "A"] + text[i + 1 :]}} for i in range(len(text) - 4)]
    assert {outcome["reason"] for outcome in Player().outcomes(damaged)} == {"malformed"}


def test_a_restore_obeys_the_limits():
    assert Player({"max_experts": 1}).outcomes(exported(*HISTORY))[0]["reason"] == "too_large"
