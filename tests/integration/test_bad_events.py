"""A bad event is rejected with its reason, changes nothing and blocks nothing."""

from tests.support.inline import command, work
from tests.support.pipeline import Pipeline, encoded

GOOD = [
    ("list", {"losses": [0.2, 0.9], "settings": {"epsilon": 0.5}}),
    ("matrix", {"matrix": [[1, 0.5], [0.5, 0]]}),
]
BAD = [
    ("malformed", "list", b'{"losses": [0, '),
    ("malformed", "list", b'{"losses": [0, NaN]}'),
    ("malformed", "list", b'{"losses": [0, true]}'),
    ("malformed", "list", b"[" * 5000),
    ("malformed", "list", b""),
    ("malformed", "list", None),
    ("malformed", "list", {"losses": [0, 1], "key": "another"}),
    ("malformed", b"\xff", {"losses": [0, 1]}),
    ("missing_key", None, {"losses": [0, 1]}),
    ("wrong_shape", "list", {"losses": [0, 1, 0]}),
    ("out_of_range", "list", {"losses": [0, 2]}),
    ("out_of_range", "new", {"losses": [0, 1e300]}),
    ("not_hermitian", "matrix", {"matrix": [[0, 1], [0, 0]]}),
    ("wrong_kind", "matrix", {"losses": [0, 1]}),
    ("settings_conflict", "list", {"losses": [0, 1], "settings": {"epsilon": 0.1}}),
    ("unknown_learner", "new", {"ask": True}),
    ("too_large", "new", {"ask": {"experts": 100_001}}),
    ("too_large", "k" * 2000, {"losses": [0, 1]}),
]


def learnt(pipeline, count):
    decisions = [each | {"offset": None} for each in pipeline.decisions(count)]
    return decisions, command(pipeline, "export")


def test_bad_events_among_good_ones(pipeline, tmp_path):
    events = GOOD + [event for _, *bad in BAD for event in (bad, *GOOD)]
    good_count = len(events) - len(BAD)
    with Pipeline(pipeline.brokers, tmp_path) as spared:
        for each, sent in [(pipeline, events), (spared, GOOD * (len(BAD) + 1))]:
            each.create_topic("losses", 1)
            each.send(sent)
            work(each, len(sent))
        assert learnt(pipeline, good_count) == learnt(spared, good_count)

    rejections = pipeline.rejections(len(BAD))
    assert [each["reason"] for each in rejections] == [reason for reason, *_ in BAD]
    for rejection in rejections:
        sent = encoded(events[rejection["offset"]][1])
        assert rejection["event"] == (None if sent is None else sent.decode())
