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
from regretd.streaming.kafka.producer import Producer, Queues

_AddedTopic = AddPartitionsToTxnRequest.AddPartitionsToTxnTopic
_OffsetsTopic = TxnOffsetCommitRequest.TxnOffsetCommitRequestTopic
_Offset = _OffsetsTopic.TxnOffsetCommitRequestPartition


class Transactor:
    def __init__(self, brokers: Brokers, config: Mapping[str, Any], timeout_ms: int, name: str, group: str) -> None:
        self._brokers, self.name, self._group = brokers, name, group
        self._producer = producer = Producer(brokers, config, timeout_ms, name)
        self._who = {"transactional_id": name, "producer_id": producer.id, "producer_epoch": producer.epoch}
        self._begun_at_s = 0.0
        self._beginning: Hear | None = None  # From `begin` until `send`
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
        if hear := self._beginning:
            self._beginning = None
            hear()
        if not (self._group_added and self._added.issuperset(queues)):
            start(self._brokers, partial(self._add, queues))()
        return self._producer.send(queues)

    def send_offsets(self, offsets: Mapping[TopicPartition, int], member: Any) -> None:
        """The group refuses them, unless the member is of its current generation."""
        topics = [
            _OffsetsTopic(name=topic, partitions=[_offset(each.partition, offsets[each]) for each in partitions])
            for topic, partitions in _by_topic(offsets).items()
        ]
        request = TxnOffsetCommitRequest(
            version=3,
            group_id=self._group,
            generation_id=member.generation_id,
            member_id=member.member_id,
            group_instance_id=member.group_instance_id,
            topics=topics,
            **self._who,
        )

        def attempt() -> None:
            answer = self._brokers.ask(self._brokers.coordinator(GROUP, self._group), request)
            check([(each.error_code, topic.name) for topic in answer.topics for each in topic.partitions])

        persist(self._brokers, attempt)

    def commit(self) -> bool:
        """Returns whether it took more than one attempt, so that a copy may still be on its way."""
        request, attempts = EndTxnRequest(version=2, committed=True, **self._who), 0

        def attempt() -> None:
            nonlocal attempts
            attempts += 1
            check([(self._brokers.ask(self._coordinator(), request).error_code, self.name)])

        persist(self._brokers, attempt)
        self._added, self._group_added = set(), False
        return attempts > 1

    def _coordinator(self) -> int:
        return self._brokers.coordinator(TRANSACTION, self.name)

    def _add(self, partitions: Collection[TopicPartition]) -> Hear:
        """Both requests go on one link, where the broker takes them in turn. Side by side, one would be refused."""
        brokers, new = self._brokers, set(partitions) - self._added
        link = brokers.link(self._coordinator(), brokers.patience_s)
        adding_partitions = self._add_partitions(new) if new else None
        adding_group = None if self._group_added else AddOffsetsToTxnRequest[2](group_id=self._group, **self._who)
        for request in (adding_partitions, adding_group):
            if request is not None:
                link.send(request, brokers.patience_s)

        def hear() -> None:
            if adding_partitions is not None:
                topics = link.receive(adding_partitions, brokers.patience_s).results_by_topic_v3_and_below
                check([(each.partition_error_code, t.name) for t in topics for each in t.results_by_partition])
                self._added |= new
            if adding_group is not None:
                check([(link.receive(adding_group, brokers.patience_s).error_code, self._group)])
                self._group_added = True

        return hear

    def _add_partitions(self, partitions: Collection[TopicPartition]) -> Any:
        topics = [
            _AddedTopic(name=topic, partitions=[each.partition for each in own])
            for topic, own in _by_topic(partitions).items()
        ]
        fields = {f"v3_and_below_{name}": value for name, value in (self._who | {"topics": topics}).items()}
        return AddPartitionsToTxnRequest(version=2, **fields)


def _offset(number: int, offset: int) -> Any:
    return _Offset(partition_index=number, committed_offset=offset, committed_leader_epoch=-1, committed_metadata="")


def _by_topic(partitions: Collection[TopicPartition]) -> dict[str, list[TopicPartition]]:
    topics = defaultdict(list)
    for partition in partitions:
        topics[partition.topic].append(partition)
    return topics
