"""The commands as processes: their pipes, signals and exit statuses."""

import json
import signal
import subprocess
from pathlib import Path

import pytest
from confluent_kafka.admin import ConfigResource

from regretd.errors import RegretdError
from tests.support.cluster import Cluster
from tests.support.inline import command, step_until, stepped_worker, work
from tests.support.pipeline import Pipeline

LEARNERS = 3000  # Their lines fill more than a pipe's buffer.


@pytest.fixture(scope="module")
def filled(broker, tmp_path_factory):
    with Pipeline(broker.address, tmp_path_factory.mktemp("commands")) as pipeline:
        pipeline.create_topic("losses", 2)
        pipeline.send([(f"k{n}", {"losses": [0, 1]}) for n in range(LEARNERS)] + [("k1", b"broken")])
        work(pipeline, LEARNERS + 1)
        yield pipeline


def piped(pipeline, *arguments):
    return subprocess.Popen(pipeline.arguments(*arguments), stdout=subprocess.PIPE, stderr=subprocess.PIPE)


@pytest.mark.parametrize("arguments", [["tail"], ["export"], ["inspect", "--json"], ["inspect", "--limit=2000"]])
def test_a_closed_pipe_ends_a_command_quietly(filled, arguments):
    with piped(filled, *arguments) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
        assert process.wait() in (0, 1)


def test_a_full_disk_fails_an_export_in_one_line(filled):
    with Path("/dev/full").open("wb") as full:
        result = subprocess.run(filled.arguments("export", "k1"), stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (1, "Error: [Errno 28] No space left on device\n")


def test_tail_follows_until_it_is_stopped(filled):
    with piped(filled, "tail", "--key", "k7") as process:
        assert json.loads(process.stdout.readline())["key"] == "k7"
        process.send_signal(signal.SIGTERM)
        assert (process.communicate(), process.returncode) == ((b"", b""), 0)


def test_tail_chooses_what_to_print(filled):
    assert command(filled, "tail", "--no-follow").count("\n") == LEARNERS
    assert json.loads(command(filled, "tail", "--no-follow", "--rejected"))["event"] == "broken"
    assert command(filled, "tail", "--no-follow", "--key", "nobody") == ""
    assert command(filled, "tail", "--no-follow", "--new") == ""


def test_tail_creates_no_topic_but_names_it_and_waits(pipeline):
    with pytest.raises(RegretdError, match=f"no topic {pipeline.topic('decisions')}"):
        command(pipeline, "tail", "--no-follow")
    with piped(pipeline, "tail") as process:
        assert b"Waiting" in process.stderr.readline()
        pipeline.create_topic("decisions", 1)  # It would fail if the topic were there.
        pipeline.send([("k", b"first")], "decisions", enable_idempotence=False)
        assert process.stdout.readline() == b"first\n"
        process.terminate()


def test_deciding_does_not_describe_the_topics_each_time(pipeline, monkeypatch):
    with stepped_worker(pipeline, partitions=1) as worker:
        step_until(worker, lambda: worker.ready)
        monkeypatch.setattr(worker, "_tend", lambda: None)
        monkeypatch.setattr("regretd.streaming.kafka.admin.Admin.describe", None)
        pipeline.send([("k", {"losses": [0, 1]})])
        step_until(worker, lambda: worker.totals.events)


def test_created_topics_have_replicas_though_the_clusters_default_is_one_and_small_state_segments(tmp_path):
    with (
        Cluster(tmp_path, nodes=2, properties={"default.replication.factor": "1"}) as cluster,
        Pipeline(cluster.address, tmp_path) as pipeline,
    ):
        work(pipeline, 0, partitions=3)
        topics = [topic for name, topic in pipeline.admin.list_topics(timeout=30).topics.items() if name[0] != "_"]
        assert [[len(each.replicas) for each in topic.partitions.values()] for topic in topics] == [[2, 2, 2]] * 5
        [state] = pipeline.admin.describe_configs([ConfigResource("topic", pipeline.topic("state"))]).values()
        settings = {name: entry.value for name, entry in state.result().items()}
        assert settings["cleanup.policy"] == "compact"
        assert int(settings["max.message.bytes"]) < int(settings["segment.bytes"]) < 2**26
