import random
import tracemalloc
from contextlib import suppress
from unittest.mock import Mock

import pytest
import zstandard

from regretd.errors import BadEvent
from regretd.streaming.kafka import codecs
from regretd.streaming.kafka.codecs import inflate
from tests.support.record_batches import CODECS

pytestmark = pytest.mark.parametrize(("codec", "compress"), CODECS.values(), ids=CODECS)

BODY = random.Random(0).randbytes(1000) * 600


def test_a_body_may_reach_the_limit_but_not_pass_it(codec, compress):
    assert inflate(codec, compress(BODY), len(BODY)) == BODY
    with pytest.raises(BadEvent, match=f"more than {len(BODY) - 1} bytes") as caught:
        inflate(codec, compress(BODY), len(BODY) - 1)
    assert caught.value.reason == "too_large"


def test_a_huge_body_is_never_held(codec, compress):
    bomb = compress(bytes(2**25))
    tracemalloc.start()
    try:
        with pytest.raises(BadEvent, match="inflates"):
            inflate(codec, bomb, 2**20)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


def test_rubbish_is_malformed(codec, compress):
    with pytest.raises(BadEvent, match="cannot be decompressed") as caught:
        inflate(codec, b"\x05" + compress(BODY)[1:], 2**20)
    assert caught.value.reason == "malformed"


def test_no_damage_raises_anything_but_a_bad_event(codec, compress):
    sound = compress(BODY[:40] * 10)
    for at in range(len(sound)):
        for damaged in (sound[:at], *(sound[:at] + bytes([octet]) + sound[at + 1 :] for octet in (0, 1, 127, 255))):
            with suppress(BadEvent):
                inflate(codec, damaged, 2**20)


@pytest.mark.parametrize(
    "shortage",
    [
        MemoryError(),
        RuntimeError("LZ4F_decompress failed with code: ERROR_allocation_failed"),
        zstandard.ZstdError("zstd decompress error: Allocation error : not enough memory"),
    ],
)
def test_a_lack_of_memory_is_not_the_batchs_fault(codec, compress, shortage, monkeypatch):
    for reading in ("_pieces", "_snappy_pieces"):
        monkeypatch.setattr(codecs, reading, Mock(side_effect=shortage))
    with pytest.raises(MemoryError):
        inflate(codec, compress(BODY), 2**20)
