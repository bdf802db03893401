"""What a release stored must open, whole, in every later one. The files in stored/ are never changed, only added to.

Each holds a state topic's records and an export, for a learner of each kind, and how those learners went on.
"""

import json
from base64 import b64decode
from pathlib import Path

import pytest

from regretd.contract import state
from regretd.engine.store import Store
from tests.support.playing import Player, roughly

STORED = sorted((Path(__file__).parent / "stored").glob("*.json"))
every_format = pytest.mark.parametrize(
    "stored", [json.loads(path.read_text()) for path in STORED], ids=[path.stem for path in STORED]
)


def records(stored):
    sealed = {b64decode(key): b64decode(value) for key, value in stored["state"].items()}
    return {key: state.unseal(key, value) for key, value in sealed.items()}


def test_the_current_format_has_a_fixture():
    assert f"format-{state.FORMAT}" in [path.stem for path in STORED]


@every_format
def test_a_state_topic_opens_and_its_learners_go_on(stored):
    learners, store = records(stored), Store()
    checkpoint = state.Checkpoint.decode(learners.pop(state.CHECKPOINT_KEY))
    store.load(learners.items())
    assert (checkpoint.input_offset, checkpoint.records) == (1234, len(store.learners) + store.pending)
    assert went_on(Player(store=store), stored) == roughly(stored["outcomes"])


@every_format
def test_an_export_opens_and_its_learners_go_on(stored):
    player = Player()
    player.last(*stored["export"], key=None)
    assert went_on(player, stored) == roughly(stored["outcomes"])


def went_on(player, stored):
    return [outcome.get("reason", outcome) for outcome in player.outcomes(stored["events"], None)]
