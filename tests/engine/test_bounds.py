"""Valid events take bounded work and memory. Work is counted in bytes touched, never timed."""

import random
import tracemalloc
from itertools import pairwise

import pytest

from regretd.engine.engine import WORK_PER_SLICE
from tests.support.playing import Player, process


def router(experts, waiting, **defaults):
    player, names = Player(**defaults), [f"e{i}" for i in range(experts)]
    player.last({"ask": names}, *({"ask": True, "id": str(i)} for i in range(waiting)))
    return player


def slices(player, events, keys=None):
    return [*process(player.engine, keys or [b"k"] * len(events), events)]


def test_joining_and_retiring_leave_waiting_requests_alone():
    player = router(3, 10_000, top=1)
    pairs = [event for i in range(600) for event in ({"ask": [f"new{i}"]}, {"retire": [f"new{i}"]})]
    assert not any(results.rejections for results in slices(player, pairs))
    assert player.table.changes()[0].tolist() == [b"k"]
    assert player.table.uncommitted_bytes < 10**6
    assert player.last({"loss": 1, "id": "0"})["round"] == 2


def test_retiring_from_a_wide_router_writes_one_record():
    player = router(1500, 2000, top=1)
    slices(player, [{"retire": [f"e{i}"]} for i in range(25)])
    assert len(player.table.changes()[0]) == 1
    assert player.table.uncommitted_bytes < 10**6


def test_learners_with_names_of_their_own_cost_little_more_than_their_state():
    player, rng = Player(), random.Random(0)
    names = {b"k%d" % key: [f"{key}-{i}" for i in range(1000)] for key in range(100)}
    asks = [(key, {"ask": rng.sample(own, 3), "id": str(i)}) for i in range(70) for key, own in names.items()]
    slices(player, [{"ask": own} for own in names.values()], [*names])
    tracemalloc.start()
    try:
        for _ in process(player.engine, *zip(*asks, strict=True)):
            player.table.commit()
        kept, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert player.table.committed.size_bytes < 100 * 20_000 + 7000 * 130
    assert (kept < 30e6, peak < 100e6) == (True, True)


@pytest.mark.parametrize(
    "event",
    [{"ask": True}, {"ask": ["e0"]}, {"ask": [0]}, {"retire": ["stranger"]}, {"retire": []}, {"configure": {}}],
    ids=str,
)
def test_small_events_for_a_large_learner_come_in_bounded_slices(event):
    player = router(20_000, 0, top=1)
    ends = [0] + [results.end for results in slices(player, [event] * 300)]
    most = max(later - earlier for earlier, later in pairwise(ends))
    assert ends[-1] == 300
    assert (most - 1) * player.table.committed.size_bytes <= WORK_PER_SLICE


def test_small_events_with_large_decisions_come_in_bounded_slices():
    sizes = [len(results.decisions) for results in slices(Player(), [{"ask": {"experts": 100_000}}] * 30)]
    assert sum(sizes) == 30
    assert max(sizes) < 15


def test_blaming_too_many_requests_at_once_is_refused():
    player = Player(missing_loss=1)
    player.last(
        {"ask": {"experts": 50_000}, "settings": {"top": 1}}, *({"ask": [0], "id": str(i)} for i in range(3000))
    )
    [refused] = player.outcomes([{"configure": {"max_pending": 1}}])
    assert (refused["reason"], "at most 2684 at a time" in refused["message"]) == ("too_large", True)
    assert player.last({"configure": {"max_pending": 2900}})["round"] == 101


def test_a_decision_full_of_escapes_has_room():
    names = ["\1" * 1000 + str(i) for i in range(50)]
    assert [*Player().last({"ask": names, "id": "\1" * 1024}, key=b"\1" * 1024)["distribution"]] == names
