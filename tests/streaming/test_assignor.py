from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from regretd.streaming.kafka.assignor import PairedAssignor, share

COUNTS = st.integers(0, 12)
CLAIMS = st.dictionaries(st.text("abcde", max_size=1), st.lists(st.integers(0, 14), unique=True), min_size=1)


@given(COUNTS, CLAIMS)
def test_each_partition_has_one_owner_and_shares_are_even_whatever_is_claimed(count, claims):
    shares = share(count, claims)
    assert sorted(number for own in shares.values() for number in own) == list(range(count))
    assert max(map(len, shares.values())) - min(map(len, shares.values())) <= 1


@given(COUNTS, CLAIMS)
def test_only_a_newcomers_or_a_leavers_partitions_move(count, claims):
    before = share(count, claims)
    assert share(count, before) == before
    after = share(count, before | {"newcomer": []})
    assert all(set(after[member]) <= set(before[member]) for member in before)
    back = share(count, {member: after[member] for member in before})
    assert all(set(back[member]) >= set(after[member]) for member in before)


def rebalance(assignors, generation, **counts):
    """Each member's partitions, by topic."""
    cluster = SimpleNamespace(partitions_for_topic=lambda topic: set(range(counts[topic])) or None)
    members = [SimpleNamespace(member_id=name, metadata=each.metadata(counts)) for name, each in assignors.items()]
    assignments = next(iter(assignors.values())).assign(cluster, members)
    for name, assignor in assignors.items():
        assignor.on_assignment(assignments[name], generation)
    return {
        name: {topic: [each.partition for each in assignment.partitions() if each.topic == topic] for topic in counts}
        for name, assignment in assignments.items()
    }


def group(*names):
    return {name: PairedAssignor("input", "state", "rerouted") for name in names}


def test_a_partitions_three_topics_go_to_one_worker():
    for own in rebalance(group("a", "b"), 1, input=5, state=5, rerouted=3).values():
        assert own["input"] == own["state"]
        assert own["rerouted"] == [number for number in own["input"] if number < 3]


def test_a_partition_waits_for_its_state_and_members_learn_how_many_were_shared():
    members = group("a")
    assert rebalance(members, 1, input=4, state=4, rerouted=0)["a"]["input"] == []
    assert members["a"].shared == 0
    assert rebalance(members, 2, input=4, state=2, rerouted=2)["a"]["input"] == [0, 1]
    assert members["a"].shared == 2


def test_a_claim_from_an_older_generation_loses():
    zombie, heir = group("z"), group("a")
    rebalance(zombie, 1, input=1, state=1, rerouted=1)
    rebalance(heir, 2, input=1, state=1, rerouted=1)
    assert rebalance(zombie | heir, 3, input=1, state=1, rerouted=1)["a"]["input"] == [0]
