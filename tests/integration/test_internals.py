"""If kafka-python moves a private name that internals.py uses, these say which."""

import ast
import inspect
import re
from contextlib import closing
from importlib.metadata import requires, version

import pytest
from kafka import KafkaAdminClient, KafkaConsumer
from kafka.net.connection import KafkaConnection
from kafka.net.transport import KafkaTCPTransport

from regretd.streaming.kafka import internals
from regretd.streaming.kafka.clients import connect
from regretd.streaming.settings import Connection

# Most of those that internals.py assigns to would otherwise fail in silence.
USED = {
    "consumer._manager": "call_soon wait_for least_loaded_node broker_version_data cluster _net.sleep "
    "_build_transport connection_delay update_backoff reset_backoff",
    "consumer._coordinator": "need_rejoin request_rejoin reset_generation poll_heartbeat "
    "ensure_active_group_async _heartbeat_enabled _heartbeat_loop_future",
    "admin": "_manager.send _manager.run _find_coordinator_ids",
    "connection": "_reauth.session_lifetime_ms",
    "transport": "_sock _sock_recv",
}
PATHS = [f"{owner}.{name}" for owner, names in USED.items() for name in names.split()]


@pytest.fixture
def roots(pipeline):
    connection = Connection(brokers=pipeline.brokers)
    with (
        closing(connect(KafkaConsumer, connection, group_id=pipeline.name)) as consumer,
        closing(connect(KafkaAdminClient, connection)) as admin,
    ):
        unopened = {"connection": KafkaConnection(None), "transport": KafkaTCPTransport(None, None)}
        yield {"consumer": consumer, "admin": admin, **unopened}


def has(found, names):
    return not names or (hasattr(found, names[0]) and has(getattr(found, names[0]), names[1:]))


def test_every_private_name_is_still_there(roots):
    moved = [path for path in PATHS if not has(roots[path.split(".")[0]], path.split(".")[1:])]
    assert not moved, f"kafka-python {version('kafka-python')} has moved these, which internals.py uses"


def test_the_list_above_is_complete():
    used = {
        node.attr
        for node in ast.walk(ast.parse(inspect.getsource(internals)))
        if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr) and ast.unparse(node.value) != "self"
    }
    assert used <= {name for path in PATHS for name in path.split(".")}


def test_the_installed_version_is_the_pinned_one():
    assert f"kafka-python=={version('kafka-python')}" in requires("regretd")
