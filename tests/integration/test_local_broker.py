import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from regretd.errors import RegretdError
from regretd.local.broker import Broker
from regretd.local.ports import LOOPBACK, free_port


@pytest.fixture
def launch(tmp_path):
    """Start `regretd broker`, with its temporary files in tmp_path."""
    commands = []

    def launch(port):
        command = [sys.executable, "-m", "regretd", "broker", "--port", str(port)]
        env = os.environ | {"TMPDIR": str(tmp_path)}
        commands.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=env))
        return commands[-1]

    yield launch
    for command in commands:
        command.kill()
        command.communicate()


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_committed_record_survives_a_crash_and_a_move_to_another_port(tmp_path):
    data_dir = tmp_path / "données, with\\odd marks"
    with Broker(data_dir) as first:
        admin = AdminClient({"bootstrap.servers": first.address})
        admin.create_topics([NewTopic("notes", 1)])["notes"].result()
        producer = Producer({"bootstrap.servers": first.address, "transactional.id": "writer"})
        producer.init_transactions()
        producer.begin_transaction()
        producer.produce("notes", b"kept")
        producer.commit_transaction()
        del admin, producer
        first.kill()

    with Broker(data_dir) as second:
        consumer = Consumer({"bootstrap.servers": second.address, "group.id": "reader"})
        consumer.assign([TopicPartition("notes", 0, 0)])
        assert consumer.poll(60).value() == b"kept"
        consumer.close()


def test_a_folder_in_use_is_refused(broker):
    with pytest.raises(RegretdError, match="Another broker is using"):
        Broker(broker.data_dir).start()


def test_a_broker_that_cannot_boot_quotes_the_cause(tmp_path):
    with pytest.raises(RegretdError, match=r"Kafka did not start .*Invalid value many for .*num\.io\.threads"):
        Broker(tmp_path, properties={"num.io.threads": "many"}).start()


@pytest.mark.parametrize("request_to_stop", [signal.SIGTERM, signal.SIGINT])
def test_the_command_serves_until_asked_to_stop_and_leaves_nothing(launch, tmp_path, request_to_stop):
    port = free_port()
    command = launch(port)
    assert f"ready on {LOOPBACK}:{port}" in command.stdout.readline()
    assert AdminClient({"bootstrap.servers": f"{LOOPBACK}:{port}"}).list_topics(timeout=30).brokers[1].port == port
    children = psutil.Process(command.pid).children()

    command.send_signal(request_to_stop)
    assert command.wait() == 0
    assert command.stdout.read() == ""
    assert not any(map(alive, children))
    assert not list(tmp_path.iterdir())


def test_the_jvm_does_not_outlive_a_killed_parent(launch):
    command = launch(free_port())
    command.stdout.readline()
    children = psutil.Process(command.pid).children()
    assert "java" in [child.name() for child in children]

    command.kill()
    deadline = time.monotonic() + 30
    while any(map(alive, children)):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_taken_port_gives_one_message(launch):
    with socket.create_server((LOOPBACK, 0)) as holder:
        port = holder.getsockname()[1]
        command = launch(port)
        _, errors = command.communicate()
    assert command.returncode == 1
    [message] = errors.splitlines()
    assert f"Cannot listen on {LOOPBACK}:{port}" in message
