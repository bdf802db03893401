import random
import tracemalloc

import pytest

from regretd.errors import BadEvent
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
