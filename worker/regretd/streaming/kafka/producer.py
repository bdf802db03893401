"""An idempotent producer of whole batches. A partition has one batch in flight, so a retry cannot reorder them."""

import struct
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from kafka import TopicPartition
from kafka.protocol.producer import InitProducerIdRequest, ProduceRequest

from regretd.streaming.kafka import batches
from regretd.streaming.kafka.brokers import TRANSACTION, Brokers, check
from regretd.streaming.kafka.exchange import Hear, persist, start
from regretd.streaming.kafka.link import Piece

Queues = Mapping[TopicPartition, Iterator[tuple[memoryview, int]]]  # Framed batches, and their counts
Round = dict[TopicPartition, tuple[memoryview, int]]  # The same, sealed

_ALL_REPLICAS = -1


class Producer:
    """Taking a transactional id fences whoever had it, and settles the transaction that they left."""

    def __init__(self, brokers: Brokers, config: Mapping[str, Any], timeout_ms: int, name: str | None = None) -> None:
        self._brokers, self._config, self.name = brokers, config, name
        self._sequences: Counter[TopicPartition] = Counter()
        self._request = ProduceRequest(
            version=8, transactional_id=name, acks=_ALL_REPLICAS, timeout_ms=config["request_timeout_ms"], topic_data=[]
        )
        self.id, self.epoch = persist(brokers, partial(self._register, timeout_ms))

    def send(self, queues: Queues) -> dict[TopicPartition, int]:
        """Wait until all are acknowledged, and return where each partition ends. Two rounds at most are in memory."""
        ends: dict[TopicPartition, int] = {}
        waiting = deque(queues.items())
        sealed = self._next_round(waiting)
        while sealed:
            hear = start(self._brokers, partial(self._post, sealed, ends))
            sealed = self._next_round(waiting)
            hear()
        return ends

    def _register(self, timeout_ms: int) -> tuple[int, int]:
        node = self._brokers.coordinator(TRANSACTION, self.name) if self.name else self._brokers.anyone()
        request = InitProducerIdRequest(version=1, transactional_id=self.name, transaction_timeout_ms=timeout_ms)
        answer = self._brokers.ask(node, request)
        check([(answer.error_code, self.name)])
        return answer.producer_id, answer.producer_epoch

    def _next_round(self, waiting: deque[tuple[TopicPartition, Iterator[tuple[memoryview, int]]]]) -> Round:
        """A batch from each partition in turn, until they fill a request."""
        sealed, size = {}, 0
        for _ in range(len(waiting)):
            partition, queue = waiting.popleft()
            if framed := next(queue, None):
                (batch, count), sequence = framed, self._sequences[partition]
                origin = batches.Origin(self.id, self.epoch, sequence, transactional=bool(self.name))
                sealed[partition] = batches.seal(batch, count, origin, self._config["compression_type"]), count
                self._sequences[partition] = (sequence + count) % 2**31
                waiting.append((partition, queue))
                if (size := size + len(batch)) >= self._config["max_request_size"]:
                    break
        return sealed

    def _post(self, unacknowledged: Round, ends: dict[TopicPartition, int]) -> Hear:
        brokers, shares = self._brokers, defaultdict[int, Round](dict)
        for partition, batch in unacknowledged.items():
            shares[brokers.leader(partition)][partition] = batch
        for node in shares:  # First, or a broker that is down would have the others sent the same again and again.
            brokers.link(node, brokers.patience_s)
        receipts = [brokers.send(node, self._request, _topic_data(share)) for node, share in shares.items()]

        def hear() -> None:
            failures = []
            for receipt in receipts:
                for topic in brokers.answer(receipt).responses:
                    for answer in topic.partition_responses:
                        partition = TopicPartition(topic.name, answer.index)
                        if answer.error_code:
                            failures.append((answer.error_code, answer.error_message or topic.name))
                        else:
                            ends[partition] = answer.base_offset + unacknowledged.pop(partition)[1]
            check(failures)
            assert not unacknowledged, "A broker's answer left out a partition"

        return hear


def _topic_data(share: Round) -> list[Piece]:
    """That field of a produce request, with the batches left where they are."""
    topics = defaultdict[bytes, list[Piece]](list)
    for (topic, number), (batch, _) in share.items():
        topics[topic.encode()] += struct.pack(">ii", number, len(batch)), batch
    pieces: list[Piece] = [len(topics).to_bytes(4)]
    for name, own in topics.items():
        pieces += len(name).to_bytes(2) + name + (len(own) // 2).to_bytes(4), *own
    return pieces
