"""Every use of a private name of kafka-python, whose version is pinned for their sake."""

import ssl
import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaConnectionError, KafkaTimeoutError
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.memory_records import MemoryRecordsBuilder

from regretd.streaming.log import Fetched

Decode = Callable[[TopicPartition, int, bytes, list[tuple[int, int]]], Iterator[Fetched]]


class _WholeFetch:
    """Stands in for Fetcher.PartitionRecords, so that each "record" of a poll is a run of whole batches."""

    leader_epoch, bytes_read = -1, 1

    def __init__(self, decode: Decode, offset: int, partition: TopicPartition, records: Any, **options: Any) -> None:
        aborted = [(each.first_offset, each.producer_id) for each in options["aborted_transactions"] or ()]
        self.topic_partition, self.next_fetch_offset = partition, offset
        self._runs = decode(partition, offset, records._buffer, aborted) if records._buffer else None
        self._on_drain = options["on_drain"]

    def __bool__(self) -> bool:
        return self._runs is not None

    def take(self, count: int) -> list[Fetched]:
        runs = list(islice(self._runs or (), count))
        if runs:
            self.next_fetch_offset = runs[-1].next_offset
        if len(runs) < count:
            self.drain()
        return runs

    def drain(self) -> None:
        self._runs = None
        self._on_drain(self)


def fetch_whole_batches(consumer: KafkaConsumer, decode: Decode) -> None:
    consumer._fetcher.PartitionRecords = lambda *arguments, **options: _WholeFetch(decode, *arguments, **options)


def time_out_without_garbage(consumer: KafkaConsumer) -> None:
    """Each wait that ends empty leaves its error in a cycle, which holds the callers' frames and so their batches."""
    run = consumer._manager._net.run

    def run_and_let_go(*arguments: Any) -> Any:
        try:
            return run(*arguments)
        except KafkaTimeoutError as error:
            raise KafkaTimeoutError(*error.with_traceback(None).args) from None

    consumer._manager._net.run = run_and_let_go


def topic_id(consumer: KafkaConsumer, topic: str) -> str:
    """As the consumer last heard it."""
    return str(consumer._manager.cluster.topic_id(topic))


def needs_to_join(consumer: KafkaConsumer) -> bool:
    """Heartbeats stop for good in a fenced static member, or after an error. A join says why, or restarts them."""
    coordinator = consumer._coordinator
    if not (coordinator._heartbeat_enabled and coordinator._heartbeat_loop_future):
        coordinator.request_rejoin()
    return bool(coordinator.need_rejoin())


def join_in_background(consumer: KafkaConsumer) -> Any:
    """A future. Left to `poll`, a join that finishes between two polls is thrown away, again and again."""
    consumer._coordinator.poll_heartbeat()
    return consumer._manager.call_soon(consumer._coordinator.ensure_active_group_async, None)


def never_join_in_poll(consumer: KafkaConsumer) -> None:
    consumer._coordinator.ensure_active_group = lambda timeout_ms: time.sleep(timeout_ms / 1000)


def forget_member_id(consumer: KafkaConsumer) -> None:
    consumer._coordinator.reset_generation()


def request_rebalance(consumer: KafkaConsumer) -> None:
    consumer._coordinator.request_rejoin()


def enqueue(producer: KafkaProducer, partition: TopicPartition, framed: bytearray, count: int) -> ProducerBatch:
    """Hand a framed batch to the sender, which writes its header, compresses it and retries it."""
    manager, accumulator = producer._transaction_manager, producer._accumulator
    records = MemoryRecordsBuilder(2, producer.config["compression_attrs"], 0)
    builder = records._builder
    builder._buffer, builder._num_records, builder._last_offset, records._next_offset = framed, count, count - 1, count
    builder._first_timestamp = builder._max_timestamp = int(time.time() * 1000)
    batch = ProducerBatch(partition, records)
    if manager.is_transactional():
        manager.maybe_add_partition_to_transaction(partition)
    with accumulator._tp_lock(partition):
        accumulator._incomplete.add(batch)
        accumulator._batches[partition].append(batch)
    return batch


def never_split(producer: KafkaProducer) -> None:
    """A batch that the library splits is never completed."""
    producer._sender._can_split = lambda batch, error: False


def wake(producer: KafkaProducer) -> None:
    producer._sender.wakeup()


def acknowledged(producer: KafkaProducer, batch: ProducerBatch, deadline: float) -> int:
    """The offset after the batch. Its future "succeeds" on failure too, and a commit would not notice."""
    while not batch.produce_future.wait(0.1):
        if producer._transaction_manager.has_error():
            raise producer._transaction_manager.last_error
        if time.monotonic() > deadline:
            raise KafkaTimeoutError(f"no acknowledgement from {batch.topic_partition.topic}")
    base_offset, _, error_of = batch.produce_future.value
    if error_of:
        raise error_of(0)
    return int(base_offset + batch.record_count)


def commit(producer: KafkaProducer, offsets: dict[TopicPartition, Any], token: Any, deadline: float) -> bool:
    """Returns whether the commit was sent more than once. The library's own calls have no time limit."""
    manager = producer._transaction_manager
    _wait(producer, manager.send_offsets_to_transaction(offsets, token), deadline)
    with manager._lock:
        result = manager.begin_commit()
        [request] = [request for *_, request in manager._pending_requests if request.result is result]
    _wait(producer, result, deadline)
    return bool(request.is_retry)


def _wait(producer: KafkaProducer, result: Any, deadline: float) -> None:
    wake(producer)
    if not result.wait(timeout_ms=1000 * max(deadline - time.monotonic(), 0)):
        raise KafkaTimeoutError("no answer from the transaction coordinator")


def discard(producer: KafkaProducer) -> None:
    """`close` would raise over unsent data, and leave the sender running."""
    producer._unregister_cleanup()
    producer._closed = True
    producer._sender.force_close()


def receive_better(transport: Any) -> None:
    """The library reads 4 KiB at a time. And it drops bytes that come with a hang-up, such as why a login failed."""

    def receive(self: Any) -> tuple[bytes, Exception | None]:
        pieces, error = [], None
        try:
            while piece := self._sock.recv(2**18):
                pieces.append(piece)
            error = KafkaConnectionError("socket disconnected")
        except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
            pass
        except OSError as cause:
            error = KafkaConnectionError(cause)
        return b"".join(pieces), None if pieces else error

    transport._sock_recv = receive
