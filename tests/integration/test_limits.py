"""One worker at default settings, under a memory cap, meets what is just within each limit and what is far beyond."""

import json
import resource

import numpy as np
import psutil
import pytest

from tests.support.inline import QuickPipeline, command, work

ROUND = {"losses": [0, 1]}
MIB = 2**20


class Capped:
    def __init__(self, pipeline):
        pipeline.create_topic("losses", 1, max_message_bytes=64 * MIB)
        self.pipeline, self.decided, self.rejected = pipeline, 0, 0
        self._process = psutil.Process(pipeline.start().process.pid)

    def allow(self, more_bytes):
        """Beyond what it holds now. An allocation past that fails."""
        self._process.rlimit(resource.RLIMIT_DATA, (self._process.memory_info().data + more_bytes, -1))

    def decide(self, key, event):
        self.pipeline.send([(key, event)])
        self.decided += 1
        return json.loads(self.pipeline.messages("decisions", self.decided)[-1].value())

    def reject(self, key, event, room_bytes=768 * MIB, **producer):
        """Most of the room is for orjson, which reserves far more for a long string than it touches."""
        self.allow(room_bytes)
        self.pipeline.send([(key, event)], **producer)
        self.rejected += 1
        assert self.decide("next", ROUND)["key"] == "next"
        return json.loads(self.pipeline.messages("rejected", self.rejected)[-1].value())


@pytest.fixture(scope="module")
def capped(broker, tmp_path_factory):
    with QuickPipeline(broker.address, tmp_path_factory.mktemp("limits")) as pipeline:
        yield Capped(pipeline)


BEYOND = {
    "experts asked for": ("max-experts", lambda: {"ask": {"experts": 10**12}}),
    "experts sent": ("max-experts", lambda: {"losses": [0] * 100_001}),
    "millions of numbers": ("max-experts", lambda: b'{"losses": [' + b"0," * 8_000_000 + b"0]}"),
    "a dimension asked for": ("max-dimension", lambda: {"ask": {"dimension": 10**6}}),
    "a vector whose square is huge": ("max-dimension", lambda: {"vector": [1] * 500_000}),
    "a name": ("max-name-bytes", lambda: {"losses": {"n" * 1025: 0}}),
    "an id": ("max-name-bytes", lambda: {"ask": ["a"], "id": "i" * 10**7}),
    "a record": ("max-record-bytes", lambda: ROUND | {"padding": "p" * 20 * MIB}),
}


@pytest.mark.parametrize(("limit", "event"), BEYOND.values(), ids=BEYOND)
def test_beyond_a_limit(capped, limit, event):
    rejection = capped.reject("new", event())
    assert rejection["reason"] == "too_large"
    assert f"--{limit}" in rejection["message"]


def test_a_key_or_a_number_beyond_its_limit(capped):
    assert "--max-name-bytes" in capped.reject("k" * 10**7, ROUND)["message"]
    assert "at most 1e+50" in capped.reject("new", {"losses": [0, 1.1e50]})["message"]
    assert capped.decide("k" * 1024, {"losses": {"n" * 1024: 1e50, "m": -1e50}})["round"] == 2


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_a_small_batch_that_inflates_hugely(capped, codec):
    huge = {"compression_type": codec, "message_max_bytes": 10**9, "batch_size": 10**9}
    rejection = capped.reject("new", bytes(200 * MIB), 150 * MIB, **huge)
    assert (rejection["reason"], rejection["event"]) == ("too_large", None)
    assert "inflates to more than" in rejection["message"]


@pytest.mark.parametrize("codec", ["snappy", "zstd"])
def test_each_event_of_a_batch_that_inflates_past_the_limit_is_decided(capped, codec):
    capped.allow(256 * MIB)
    together = {"compression_type": codec, "message_max_bytes": 10**9, "batch_size": 10**9, "linger_ms": 30_000}
    capped.pipeline.send([(codec, ROUND | {"padding": "p" * 10_000})] * 4000, **together)
    capped.decided += 4000
    assert capped.decide(codec, ROUND)["round"] == 4002


def test_the_largest_learners_work_and_can_be_backed_up(capped):
    capped.allow(1536 * MIB)
    random = np.random.default_rng(0)
    losses = {f"expert-{n:06}": loss for n, loss in enumerate(random.random(100_000).tolist())}
    re, im = random.normal(size=(2, 512, 512))
    matrix = {"re": (re + re.T).tolist(), "im": (im - im.T).tolist()}
    assert len(capped.decide("wide", {"losses": losses})["distribution"]) == 100_000
    assert np.shape(capped.decide("deep", {"matrix": matrix})["distribution"]["im"]) == (512, 512)

    for line in command(capped.pipeline, "export", "wide", "deep").splitlines():
        assert capped.decide(None, line.encode())["round"] == 2


def test_a_full_partition_takes_no_new_learner_and_serves_its_old_ones(pipeline):
    pipeline.create_topic("losses", 1)
    pipeline.send([("old", {"ask": {"experts": 2}}), ("new", ROUND), ("old", ROUND)])
    assert work(pipeline, 3, max_state_bytes=100).events == {"ask": 1, "losses": 1}
    assert "--max-state-bytes" in pipeline.rejections(1)[0]["message"]
