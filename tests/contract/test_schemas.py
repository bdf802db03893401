import json

import pytest
from jsonschema import Draft202012Validator

from schemas.generate import FOLDER, files
from tests.support.kinds import KINDS, stream
from tests.support.playing import Player, roughly


def validator(name):
    return Draft202012Validator(json.loads((FOLDER / f"{name}.schema.json").read_text()))


def examples(name):
    return [json.loads(line) for line in (FOLDER / "examples" / f"{name}.jsonl").read_text().splitlines()]


def test_the_schemas_are_those_of_the_models():
    assert {path: path.read_text() for path in files()} == files(), "run `make generated`"


@pytest.mark.parametrize("name", ["event", "decision", "rejection"])
def test_the_examples_fit_their_schemas(name):
    assert examples(f"{name}s")
    for example in examples(f"{name}s"):
        validator(name).validate(example)


def test_the_example_events_give_the_example_outcomes():
    outcomes = Player().outcomes((FOLDER / "examples/events.jsonl").read_bytes().splitlines(), None)
    assert outcomes == roughly(examples("decisions") + examples("rejections"))


@pytest.mark.parametrize("kind", KINDS)
def test_what_the_engine_takes_and_writes_fits_the_schemas(kind):
    events, defaults = stream(kind, length=60)
    schemas = {name: validator(name) for name in ("event", "decision", "rejection")}
    for event, outcome in zip(events, Player(**defaults).outcomes(events), strict=True):
        schemas["event"].validate(event)
        schemas["rejection" if "reason" in outcome else "decision"].validate(outcome)


@pytest.mark.parametrize(
    "event", [{}, {"losses": [True]}, {"losses": [0], "ask": True}, {"loss": 0, "settings": {"x": 1}}]
)
def test_the_event_schema_refuses_what_is_malformed(event):
    assert not validator("event").is_valid(event)
