"""If kafka-python moves a private name that internals.py uses, these say which."""

import ast
import inspect
from contextlib import closing
from importlib.metadata import requires, version

import pytest
from kafka import KafkaConsumer, TopicPartition
from kafka.net.transport import KafkaTCPTransport
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.memory_records import MemoryRecords, MemoryRecordsBuilder

from regretd.streaming.kafka import internals
from regretd.streaming.kafka.clients import connect
from regretd.streaming.kafka.writer import Writer
from regretd.streaming.settings import Connection, Topics

# Most of those that internals.py assigns to would otherwise fail in silence.
USED = {
    "consumer": "_fetcher.PartitionRecords _manager.call_soon _manager._net.run _manager.cluster.topic_id",
    "consumer._coordinator": "need_rejoin request_rejoin reset_generation poll_heartbeat ensure_active_group "
    "ensure_active_group_async _heartbeat_enabled _heartbeat_loop_future",
    "producer": "_closed _unregister_cleanup _sender._can_split _sender.wakeup _sender.force_close",
    "producer._accumulator": "_tp_lock _incomplete.add _batches",
    "producer._transaction_manager": "_lock _pending_requests is_transactional maybe_add_partition_to_transaction "
    "has_error last_error send_offsets_to_transaction begin_commit",
    "builder": "_next_offset _builder._buffer _builder._num_records _builder._last_offset _builder._first_timestamp "
    "_builder._max_timestamp",
    "batch": "produce_future.wait produce_future.value record_count topic_partition",
    "records": "_buffer",
    "transport": "_sock_recv",
}
PATHS = [f"{owner}.{name}" for owner, names in USED.items() for name in names.split()]


@pytest.fixture
def roots(pipeline):
    connection, builder = Connection(brokers=pipeline.brokers), MemoryRecordsBuilder(2, 0, 0)
    with (
        closing(connect(KafkaConsumer, connection, group_id=pipeline.name)) as consumer,
        closing(Writer(connection, Topics(), [], 60_000, pipeline.name)) as writer,
    ):
        batch, records = ProducerBatch(TopicPartition("any", 0), builder), MemoryRecords(b"")
        yield {
            "consumer": consumer,
            "producer": writer._producer,
            "builder": builder,
            "batch": batch,
            "records": records,
            "transport": KafkaTCPTransport,
        }


def has(found, names):
    return not names or (hasattr(found, names[0]) and has(getattr(found, names[0]), names[1:]))


def test_every_private_name_is_still_there(roots):
    moved = [path for path in PATHS if not has(roots[path.split(".")[0]], path.split(".")[1:])]
    assert not moved, f"kafka-python {version('kafka-python')} has moved these, which internals.py uses"


def test_the_list_above_is_complete():
    used = {
        node.attr
        for node in ast.walk(ast.parse(inspect.getsource(internals)))
        if isinstance(node, ast.Attribute) and node.attr.startswith("_") and ast.unparse(node.value) != "self"
    }
    assert used <= {name for path in PATHS for name in path.split(".")}


def test_the_installed_version_is_the_pinned_one():
    assert f"kafka-python=={version('kafka-python')}" in requires("regretd")


def test_a_transactions_usual_retry_is_not_slept_on(roots):
    assert roots["producer"]._transaction_manager.retry_backoff_ms <= 1
