"""Seeded events of every kind, good and bad, as several careless producers would send them."""

import random
import zlib
from collections import deque
from functools import cache

import orjson
from kafka.partitioner.default import murmur2

NAMES = ("a", "b", "c", "d")
SHARES = {"a": {"max": 0.5}, "d": {"min": 0.3}}
TWO_ACTIONS = b'{"losses": [0, 1], "ask": true}'  # Its rejection lists the routers' actions too.
BAD_EVENTS = (
    None,
    b"",
    b'{"losses": [0.1,',
    b'{"losses": [NaN, 0, 1]}',
    b'{"losses": [1e300, 0, 1]}',
    TWO_ACTIONS,
    b'{"matrix": [[0, 1], [0, 0]]}',
    b'{"loss": 0.5, "id": "never asked"}',
    b'{"key": "another", "ask": true}',
    b"\xff\xfe",
)


@cache
def java_hash(key):
    return murmur2(key) & 0x7FFFFFFF


class Traffic:
    """An endless iterator of (partition, key, value). A share `astray` is placed by CRC32, or has no record key.

    Memory stays flat, here and in the learners, since each remembers few requests.
    """

    def __init__(self, seed, keys=60, partitions=6, astray=0.2, top=2, routers=True):
        self.partitions, self._astray, self._top = partitions, astray, top
        self._random = random.Random(seed)
        kinds = (self._listed, self._named, self._routed, self._forecast, self._matrix, self._vector)
        kinds = [kind for kind in kinds if routers or kind != self._routed]
        self._learners = [(b"key-%d" % number, kinds[number % len(kinds)], deque(maxlen=6)) for number in range(keys)]
        self._bad_events = [bad for bad in BAD_EVENTS if routers or bad != TWO_ACTIONS]
        self._sent = 0

    def __iter__(self):
        return self

    def __next__(self):
        chance = self._random.random
        key, kind, waiting = self._random.choice(self._learners)
        self._sent += 1
        event, mishap = kind(waiting), chance()
        if mishap < 0.01:
            return self._place(key, self._random.choice(self._bad_events))
        if mishap < 0.02:
            event = {"delete": True}
        elif mishap < 0.04:
            event = {
                "configure": {
                    "half_life": self._random.choice((None, 50)),
                    "top": self._random.choice((None, self._top)),
                }
            }
        elif mishap < 0.12:
            event |= {"seq": self._sent if chance() < 0.8 else 0, "source": self._random.choice(NAMES[:2])}
        if chance() < self._astray / 4:
            value = orjson.dumps(event | {"key": key.decode()})
            if chance() < 0.2:  # Python's json writes this, and a field that is ignored may hold it.
                value = value[:-1] + b',"score":NaN}'
            return self._random.randrange(self.partitions), None, value
        return self._place(key, orjson.dumps(event))

    def _place(self, key, value):
        hashed = zlib.crc32 if self._random.random() < self._astray else java_hash
        return hashed(key) % self.partitions, key, value

    def _numbers(self, count):
        return [int(100 * self._random.random()) / 100 for _ in range(count)]

    def _per_name(self):
        return dict(zip(NAMES, self._numbers(self._random.choice((3, 4))), strict=False))

    def _request(self, waiting, event, **settings):
        waiting.append(f"r{self._sent}")
        return event | {"id": waiting[-1], "settings": {"max_pending": 4, **settings}}

    def _listed(self, _):
        if self._random.random() < 0.1:
            return {"ask": {"experts": 3}}
        return {"losses": self._numbers(3)}

    def _named(self, _):
        if self._random.random() < 0.05:
            return {"retire": [self._random.choice(NAMES)]}
        return {"losses": self._per_name(), "settings": {"epsilon": 0.1}}

    def _routed(self, waiting):
        if waiting and self._random.random() < 0.45:
            report = {"loss": self._random.random()} if self._random.random() < 0.9 else {"failure": True}
            return report | {"id": waiting.pop()}
        ask = {"ask": NAMES[: self._random.choice((3, 4))]}
        context = {"tenant": self._random.randrange(30), "topic": self._random.choice(NAMES)}
        return self._request(waiting, ask | {"context": context}, missing_loss=1.0, max_contexts=16, shares=SHARES)

    def _forecast(self, waiting):
        if waiting and self._random.random() < 0.45:
            return {"outcome": self._random.random(), "id": waiting.pop()}
        wild = {"a": 1e6} if self._random.random() < 0.05 else {}
        return self._request(waiting, {"forecasts": self._per_name() | wild})

    def _matrix(self, _):
        a, b, c, d = self._numbers(4)
        real = [[a, b], [b, c]]
        return {"matrix": real if self._random.random() < 0.8 else {"re": real, "im": [[0, d], [-d, 0]]}}

    def _vector(self, _):
        return {"vector": self._numbers(3)}
