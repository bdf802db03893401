"""A rolling upgrade on a real broker, from the release at a commit to this tree: `python -m tests.upgrade COMMIT`."""

import os
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from regretd.contract import state
from regretd.local.broker import Broker
from tests.support.audit import Feed, reading
from tests.support.pipeline import Pipeline

KEYS, EVENTS = 600, 50_000
REWORDED = b"or evicted; send", b"or evicted; if it was answered, do not resend; otherwise send"


@contextmanager
def in_todays_words(pipeline):
    def reworded(suffix, number):
        for offset, key, value in read(suffix, number):
            yield offset, key, value.replace(*REWORDED) if suffix == "rejected" else value

    with reading(pipeline) as read:
        yield reworded


def stored(pipeline):
    """How many learners and waiting requests the state topic has in each format."""
    with reading(pipeline) as read:
        partitions = range(pipeline.partition_count("state"))
        records = {key: value for number in partitions for _, key, value in read("state", number)}
    return Counter(
        (f"format {value[0]}", "requests" if state.SEPARATOR in key else "learners")
        for key, value in records.items()
        if value and key != state.CHECKPOINT_KEY
    )


def upgrade(pipeline, release):
    # Decisions are compared as bytes. Leaders have gained fields, and a router's first loss counts differently.
    feed = Feed(pipeline, keys=KEYS, top=None, routers=False)
    old = pipeline.start("--rule", "adahedge", env=os.environ | {"PYTHONPATH": str(release / "worker")})
    feed.drain(EVENTS)
    assert old.stop() == 0
    print("The release left", dict(left := stored(pipeline)))
    assert any(what == "requests" for _, what in left)
    pipeline.start("--rule", "adahedge", "--normalize")  # So that one replay can stand for both
    feed.drain(EVENTS)
    print("This tree left", dict(stored(pipeline)))
    # An upgraded record may say the same as a replay's in other bytes, so only the outcomes are compared.
    pipeline.send((b"key-%d" % number, {"delete": True}) for number in range(KEYS))
    feed.sent += KEYS
    feed.drain(0)
    print("As one replay gives:", dict(feed.check(reader=in_todays_words, rule="adahedge", normalize=True)))


if __name__ == "__main__":
    [commit] = sys.argv[1:]
    with TemporaryDirectory() as name, Broker(Path(name, "kafka")) as broker:
        subprocess.run(["tar", "-xC", name], input=subprocess.check_output(["git", "archive", commit]), check=True)
        with Pipeline(broker.address, Path(name), show_logs=False) as fresh:
            upgrade(fresh, Path(name))
        broker.kill()
