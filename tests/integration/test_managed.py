"""Clusters that set limits: topic policies, quotas, and requests or settings that they do not offer."""

import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka.admin import ConfigResource
from kafka import KafkaAdminClient
from kafka.protocol.admin.client_quotas import AlterClientQuotasRequest
from kafka.protocol.broker_version_data import BrokerVersionData

from regretd.errors import Refusal
from regretd.local.broker import DEFAULT_VERSION, Broker
from regretd.local.conda import conda_prefix
from regretd.local.jars import kafka_jars
from regretd.local.java import DOWNLOADED_VERSION, OLDEST_VERSION
from tests.support.inline import QuickPipeline, failure, step_until, stepped_worker, work

ROUND = {"losses": [0, 1]}
MIB = 2**20
DELETE_RECORDS, TXN_OFFSET_COMMIT = 21, 28


class ManagedBroker(Broker):
    def __init__(self, folder):
        super().__init__(
            folder, properties={"create.topic.policy.class.name": "ManagedPolicy", "quota.window.num": "2"}
        )
        javac = shutil.which("javac") or conda_prefix("openjdk", DOWNLOADED_VERSION) / "lib/jvm/bin/javac"
        source, jars = Path(__file__).with_name("ManagedPolicy.java"), f"{kafka_jars(DEFAULT_VERSION)}/*"
        subprocess.run([javac, "--release", str(OLDEST_VERSION), "-cp", jars, "-d", folder, source], check=True)

    def _launch(self, *command):
        return super()._launch(*(f"{word}{os.pathsep}." if word.endswith("/*") else word for word in command))


@pytest.fixture(scope="module")
def managed(tmp_path_factory):
    with ManagedBroker(tmp_path_factory.mktemp("managed")) as running:
        yield running
        running.kill()


@pytest.fixture
def pipeline(managed, tmp_path):
    with QuickPipeline(managed.address, tmp_path) as fresh:
        yield fresh


@pytest.fixture
def offering(monkeypatch):
    """Changes what the broker is heard to offer."""

    def change(api, versions):
        init = BrokerVersionData.__init__

        def heard(self, *arguments, **named):
            init(self, *arguments, **named)
            self.api_versions = {key: own for key, own in (self.api_versions | {api: versions}).items() if own}

        monkeypatch.setattr(BrokerVersionData, "__init__", heard)

    return change


@pytest.mark.parametrize(("service", "segment_bytes"), [("cloud", 64 * MIB), ("serverless", 1024 * MIB)])
def test_topics_are_created_as_the_policy_allows(pipeline, service, segment_bytes):
    pipeline.name = service
    work(pipeline, 0, partitions=1)
    [state] = pipeline.admin.describe_configs([ConfigResource("topic", pipeline.topic("state"))]).values()
    settings = [state.result()[name].value for name in ("cleanup.policy", "max.message.bytes", "segment.bytes")]
    assert settings == ["compact", str(8 * MIB), str(segment_bytes)]
    pipeline.send([("a", ROUND), ("b", {"ask": {"experts": 100_000}}), ("c", {"ask": {"dimension": 512}, "id": "r"})])
    assert work(pipeline, 3).events.total() == 3


def test_a_policy_that_allows_nothing_is_quoted(pipeline):
    pipeline.name = "forbidden"
    assert "cleanup.policy may not be delete; create the topics yourself" in str(failure(pipeline))


def test_settings_that_the_cluster_does_not_show(pipeline, monkeypatch):
    describe = KafkaAdminClient.describe_configs

    def a_few(*arguments, **named):
        found = describe(*arguments, **named)["topic"]
        return {"topic": {topic: {"retention.ms": own["retention.ms"]} for topic, own in found.items()}}

    monkeypatch.setattr(KafkaAdminClient, "describe_configs", a_few)
    with stepped_worker(pipeline, partitions=1) as worker:
        step_until(worker, lambda: worker.ready)
        assert MIB / 2 < worker._log.limits.max_record_bytes < MIB


def test_a_cluster_that_cannot_delete_records(pipeline, offering, monkeypatch, caplog):
    offering(DELETE_RECORDS, None)
    monkeypatch.setattr("regretd.streaming.worker._TEND_EVERY_S", 0)
    with stepped_worker(pipeline, partitions=2) as worker:
        for sent in (20, 40):
            pipeline.send([(None, ROUND | {"key": str(key)}) for key in range(20)])
            step_until(worker, lambda sent=sent: worker.totals.events.total() == sent)
        assert worker.totals.rerouted
    assert (caplog.text.count("cannot delete records"), "recovering" in caplog.text) == (1, False)


def test_a_cluster_that_cannot_fence_is_refused(pipeline, offering):
    offering(TXN_OFFSET_COMMIT, (0, 2))
    error = failure(pipeline, partitions=1)
    assert isinstance(error, Refusal)
    assert "could be decided twice" in str(error)


def set_quota(brokers, client_id, bytes_per_second):
    entry = [("client-id", client_id)], [("producer_byte_rate", float(bytes_per_second), False)]
    with closing(KafkaAdminClient(bootstrap_servers=brokers)) as admin:

        async def ask():
            return await admin._manager.send(AlterClientQuotasRequest(version=0, entries=[entry], validate_only=False))

        assert [each.error_code for each in admin._manager.run(ask).entries] == [0]


def test_under_a_quota_transactions_shrink_until_they_get_through(pipeline, caplog):
    set_quota(pipeline.brokers, pipeline.name, MIB)
    pipeline.create_topic("losses", 1)
    pipeline.send([("a", {"losses": [0.5] * 999 + [count % 7]}) for count in range(300)])
    flags = {"client_property": (f"client_id={pipeline.name}",), "transaction_timeout_ms": 2000}
    totals = work(pipeline, 300, commit_interval_ms=1000, **flags)
    assert [each["round"] for each in pipeline.decisions(300)] == [*range(2, 302)]
    assert totals.throttled_s > 0
    assert "quota has throttled" in caplog.text
