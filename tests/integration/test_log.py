"""What a worker may expect of a Log. The simulation means something only if both kinds behave alike."""

import pytest

from regretd.errors import Interrupted
from tests.support.logs import INPUT, REROUTED, STATE, assignments, claim_and_commit, kafka_logs, values_until, write
from tests.support.memory_log import MemoryKafka, MemoryLog
from tests.support.pipeline import eventually


@pytest.fixture(params=["memory", "kafka"])
def open_log(request):
    if request.param == "memory":
        kafka = MemoryKafka(partitions=1)
        yield lambda: MemoryLog(kafka)
    else:
        with kafka_logs(request.getfixturevalue("pipeline")) as opener:
            yield opener


@pytest.fixture
def log(open_log):
    return open_log()


@pytest.fixture
def token(log):
    [assigned] = assignments(log)
    assert assigned.partitions == {0}
    return assigned.token


def commit(log, token, place, *values, offset=0):
    """Returns where the place ends, once its marker is written."""
    end = log.send([write(place, *values)])[place]
    claim_and_commit(log, {INPUT: offset}, token)
    eventually(lambda: log.survey([0]).ends[place] == end + 1)
    return end + 1


def silent(log, busy=()):
    return not any(log.poll(0.1, busy) for _ in range(3))


def test_records_and_offsets_appear_together_at_the_commit(log, token):
    log.read_from(STATE, 0)
    assert log.send([write(STATE, b"a"), write(STATE, b"b")]) == {STATE: 2}
    survey = log.survey([0])
    assert (survey.ends[STATE], survey.group_offsets) == (2, {})
    assert silent(log)

    claim_and_commit(log, {INPUT: 7}, token)
    eventually(lambda: log.survey([0]).group_offsets == {INPUT: 7})
    assert values_until(log, STATE, 3) == [b"a", b"b"]
    assert log.end(STATE) == 3


def test_a_claim_shows_before_any_record_and_until_its_transaction_ends(log, token):
    log.claim({INPUT: 7}, token)
    assert eventually(lambda: log.survey([0]).claimed) == {0}
    log.send([write(STATE, b"a")])
    log.commit()
    eventually(lambda: not log.survey([0]).claimed)
    assert log.survey([0]).group_offsets == {INPUT: 7}


def test_a_token_from_before_a_rebalance_commits_nothing(open_log, log, token):
    log.send([write(STATE, b"zombie")])
    current, _ = assignments(log, open_log())
    with pytest.raises(Interrupted):
        claim_and_commit(log, {INPUT: 7}, token)
    log.fence()
    end = commit(log, current.token, STATE, b"owner", offset=1)
    log.read_from(STATE, 0)
    assert values_until(log, STATE, end) == [b"owner"]


def test_a_rebalance_stops_reading_and_discards_what_was_fetched(open_log, log, token):
    end = commit(log, token, STATE, b"a", b"b", b"c")
    log.read_from(STATE, 0)
    log.poll(0, ())  # On Kafka, this leaves a fetch under way.
    assert assignments(log, open_log())[0].partitions == {0}
    assert silent(log)
    log.read_from(STATE, 2)
    assert values_until(log, STATE, end) == [b"c"]


def test_a_busy_or_stopped_place_gives_nothing_and_loses_nothing(log, token):
    end = commit(log, token, STATE, b"a")
    log.read_from(STATE, 0)
    assert silent(log, busy=[STATE])
    assert values_until(log, STATE, end) == [b"a"]
    log.stop_reading(STATE)
    commit(log, token, STATE, b"b")
    assert silent(log)


def test_tending_finds_the_ends_and_trims_the_rerouted_topic_alone(log, token):
    end = commit(log, token, REROUTED, b"a", b"b")
    commit(log, token, STATE, b"a", b"b")
    log.tend({REROUTED: 1, STATE: 1})
    assert log.end(REROUTED) == end
    assert log.survey([0]).starts == {REROUTED: 1, STATE: 0, INPUT: 0}
    log.read_from(REROUTED, 0)
    with pytest.raises(Interrupted):
        values_until(log, REROUTED, end)


def test_a_transaction_may_write_to_more_places_than_it_began_with(log, token):
    log.begin([REROUTED])
    end = commit(log, token, STATE, b"a")
    log.read_from(STATE, 0)
    assert values_until(log, STATE, end) == [b"a"]


def test_a_fence_ends_a_transaction_that_was_begun_and_left(log, token):
    log.begin([STATE])
    log.send([write(STATE, b"left")])
    log.fence()
    end = commit(log, token, STATE, b"a")
    log.read_from(STATE, 0)
    assert values_until(log, STATE, end) == [b"a"]
