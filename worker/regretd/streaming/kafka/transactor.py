"""The transactions of one producer, one after another."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from kafka import TopicPartition
from kafka.protocol.producer import (
    AddOffsetsToTxnRequest,
    AddPartitionsToTxnRequest,
    EndTxnRequest,
    TxnOffsetCommitRequest,
)

from regretd.streaming.kafka.brokers import GROUP, TRANSACTION, Brokers, check
from regretd.streaming.kafka.exchange import Hear, persist, start
from regretd.streaming.kafka.link import Receipt
from regretd.streaming.kafka.producer import Producer, Queues

CLAIM_VERSION = 3  # The first of TxnOffsetCommit that names the group's member
_NO_LEADER_EPOCH = -1


class Transactor:
    def __init__(
        self, brokers: Brokers, for_group: Brokers, config: Mapping[str, Any], timeout_ms: int, name: str, group: str
    ) -> None:
        self._brokers, self._for_group, self.name, self._group = brokers, for_group, name, group
        self._producer = producer = Producer(brokers, config, timeout_ms, name)
        self._who = {"transactional_id": name, "producer_id": producer.id, "producer_epoch": producer.epoch}
        self._add_group = AddOffsetsToTxnRequest(version=2, group_id=group, **self._who)
        self._end = EndTxnRequest(version=2, committed=True, **self._who)
        self._begun_at_s = 0.0
        self._beginning: Hear | None = None  # From `begin` until something is added
        self._claiming: Hear | None = None
        self._added: set[TopicPartition] = set()
        self._group_added = False

    @property
    def begun(self) -> bool:
        return bool(self._beginning or self._group_added)

    @property
    def empty_for_s(self) -> float:
        return time.monotonic() - self._begun_at_s if self._beginning else 0

    def begin(self, partitions: Collection[TopicPartition]) -> None:
        """Tell the coordinator of these and of the group, without waiting for its answers."""
        self._begun_at_s = time.monotonic()
        self._beginning = start(self._brokers, partial(self._add, partitions))

    def send(self, queues: Queues) -> dict[TopicPartition, int]:
        self._include(queues)
        return self._producer.send(queues)

    def claim(self, offsets: Mapping[TopicPartition, int], member: Any) -> None:
        """`commit` hears the answer. The group refuses the offsets, unless the member is of its current generation."""
        self._include(())
        topics = [
            (topic, [(number, offsets[TopicPartition(topic, number)], _NO_LEADER_EPOCH, "") for number in numbers])
            for topic, numbers in _by_topic(offsets)
        ]
        request = TxnOffsetCommitRequest(
            version=CLAIM_VERSION,
            group_id=self._group,
            generation_id=member.generation_id,
            member_id=member.member_id,
            group_instance_id=member.group_instance_id,
            topics=topics,
            **self._who,
        )

        def send() -> Hear:
            receipt = brokers.send(brokers.coordinator(GROUP, self._group), request)
            return lambda: check([(p.error_code, t.name) for t in brokers.answer(receipt).topics for p in t.partitions])

        brokers = self._for_group
        self._claiming = start(brokers, send)

    def commit(self) -> bool:
        """Returns whether it took more than one attempt, so that a copy may still be on its way."""
        assert self._claiming, "Without a claim, nothing would fence a zombie"
        self._claiming()
        attempts = 0

        def attempt() -> None:
            nonlocal attempts
            attempts += 1
            check([(self._brokers.answer(self._tell_coordinator(self._end)).error_code, self.name)])

        persist(self._brokers, attempt)
        self._added, self._group_added, self._claiming = set(), False, None
        return attempts > 1

    def _include(self, partitions: Collection[TopicPartition]) -> None:
        if hear := self._beginning:
            self._beginning = None
            hear()
        if not (self._group_added and self._added.issuperset(partitions)):
            start(self._brokers, partial(self._add, partitions))()

    def _add(self, partitions: Collection[TopicPartition]) -> Hear:
        """Both requests go on one link, where the broker takes them in turn. Side by side, one would be refused."""
        new = set(partitions) - self._added
        fields = {f"v3_and_below_{name}": value for name, value in (self._who | {"topics": _by_topic(new)}).items()}
        for_partitions = self._tell_coordinator(AddPartitionsToTxnRequest(version=2, **fields)) if new else None
        for_group = None if self._group_added else self._tell_coordinator(self._add_group)

        def hear() -> None:
            if for_partitions:
                topics = self._brokers.answer(for_partitions).results_by_topic_v3_and_below
                check([(each.partition_error_code, t.name) for t in topics for each in t.results_by_partition])
                self._added |= new
            if for_group:
                check([(self._brokers.answer(for_group).error_code, self._group)])
                self._group_added = True

        return hear

    def _tell_coordinator(self, request: Any) -> Receipt:
        return self._brokers.send(self._brokers.coordinator(TRANSACTION, self.name), request)


def _by_topic(partitions: Collection[TopicPartition]) -> list[tuple[str, list[int]]]:
    topics = defaultdict(list)
    for topic, number in partitions:
        topics[topic].append(number)
    return list(topics.items())
