"""Sharing partitions among workers: evenly, moving few, and with partition p of each topic at one worker."""

from collections.abc import Mapping, Sequence
from typing import Any

import orjson
from kafka.coordinator.assignors.abstract import AbstractPartitionAssignor
from kafka.protocol.consumer.metadata import ConsumerProtocolAssignment, ConsumerProtocolSubscription


def share(count: int, held: Mapping[str, Sequence[int]]) -> dict[str, list[int]]:
    """Members keep what they hold, up to their share. Earlier members win where two claim one partition."""
    free, shares = set(range(count)), {}
    for member, partitions in held.items():
        shares[member] = [partition for partition in partitions if partition in free]
        free.difference_update(partitions)
    fullest_first = sorted(shares, key=lambda member: -len(shares[member]))
    quotas = {member: (count + len(shares) - 1 - rank) // len(shares) for rank, member in enumerate(fullest_first)}
    for member, quota in quotas.items():
        free.update(shares[member][quota:])
        del shares[member][quota:]
    spare = sorted(free, reverse=True)
    for member, quota in quotas.items():
        shares[member] += [spare.pop() for _ in range(quota - len(shares[member]))]
    return shares


class PairedAssignor(AbstractPartitionAssignor):  # type: ignore[misc]
    name = "regretd-paired"

    def __init__(self, input_topic: str, state_topic: str, rerouted_topic: str) -> None:
        self._topics = (input_topic, state_topic, rerouted_topic)
        self._generation, self._held = -1, list[int]()
        self.shared = 0  # How many partitions the group shared out, as of this member's assignment

    def metadata(self, topics: Any) -> Any:
        return ConsumerProtocolSubscription(0, sorted(topics), orjson.dumps([self._generation, self._held]))

    def on_assignment(self, assignment: Any, generation: int) -> None:
        self._generation, self.shared = generation, int(assignment.user_data)
        self._held = sorted({partition.partition for partition in assignment.partitions()})

    def assign(self, cluster: Any, members: Any) -> dict[str, Any]:
        inputs, states, homes = (len(cluster.partitions_for_topic(topic) or ()) for topic in self._topics)
        claims = sorted(((*orjson.loads(m.metadata.user_data), m.member_id) for m in members), reverse=True)
        # An added partition waits for its state partition. Each change of count brings another rebalance.
        count = min(inputs, states) if homes else 0
        assignments = {}
        for member, own in share(count, {member: held for _, held, member in claims}).items():
            partitions = zip(self._topics, (own, own, [number for number in own if number < homes]), strict=True)
            assignments[member] = ConsumerProtocolAssignment(0, list(partitions), b"%d" % count)
        return assignments
