"""Our own faults are not the sender's."""

import pytest

from regretd.engine import decoding, reshaping
from tests.support.playing import Player

ROUND, JOIN = {"losses": {"a": 0}}, {"losses": {"b": 1}, "note": "\u00e9"}


@pytest.fixture(params=["decoding", "learning"])
def fail_with(request, monkeypatch):
    """Makes JOIN raise an error: as it is read, or after its learner has been changed."""

    def arrange(error):
        def encode(event, encode=decoding.encode):
            if "b" in event.get("losses", ()):
                raise error
            return encode(event)

        def join(case, join=reshaping.join):
            join(case)
            raise error

        monkeypatch.setattr(
            *((decoding, "encode", encode) if request.param == "decoding" else (reshaping, "join", join))
        )

    return arrange


def test_an_unforeseen_error_rejects_only_its_own_event_and_is_logged(fail_with, caplog):
    fail_with(KeyError("odd"))
    outcomes = Player().outcomes([ROUND] * 5 + [JOIN] + [ROUND] * 5)
    rejection = outcomes.pop(5)
    assert (rejection["reason"], "KeyError" in rejection["message"]) == ("internal", True)
    assert outcomes == Player().outcomes([ROUND] * 10)
    assert "Traceback" in caplog.text
    assert "KeyError: 'odd'" in caplog.text


@pytest.mark.parametrize("shortage", [MemoryError(), OSError(24, "Too many open files")], ids=repr)
def test_a_shortage_consumes_no_event(fail_with, shortage):
    fail_with(shortage)
    player = Player()
    player.last(ROUND)
    before = player.state()
    with pytest.raises(type(shortage)):
        player.outcomes([JOIN])
    assert player.state() == before
