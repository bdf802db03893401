"""Text in kernels. A list of names is their UTF-8, each followed by the one byte that no UTF-8 holds."""

from collections.abc import Iterable

import numpy as np

from regretd.contract.state import SEPARATOR
from regretd.jit import Integers, Octets, helper, inlined
from regretd.jit.memory import fold, lowest_bit, octet, part, word

END = SEPARATOR[0]
NOWHERE = -1

_EACH_BYTE, _HIGH_BITS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)
_NUL_TO_END = bytes.maketrans(b"\0", SEPARATOR)
_ODD = np.uint64(0x9E3779B97F4A7C15)


def joined(names: Iterable[str]) -> bytes:
    ended = [*names, ""]
    whole = "\0".join(ended).encode()  # Far quicker than encoding each
    if whole.count(0) == len(ended) - 1:
        return whole.translate(_NUL_TO_END)
    return SEPARATOR.join(map(str.encode, ended))


def listed(names: bytes, most: int = -1) -> list[str]:
    return [name.decode() for name in names.split(SEPARATOR, most)[:-1]]


@inlined
def below(eight: np.uint64, least: int) -> np.uint64:
    """Marks the first byte of a word that is less than `least`, and perhaps later ones."""
    return (eight - _EACH_BYTE * np.uint64(least)) & ~eight & _HIGH_BITS


@inlined
def equal(eight: np.uint64, byte: int) -> np.uint64:
    return below(eight ^ _EACH_BYTE * np.uint64(byte), 1)


@helper
def end_of(names: Octets, start: int) -> int:
    """Of the name that starts here."""
    while start + 8 <= len(names):
        marks = equal(word(names, start), END)
        if marks:
            return start + (lowest_bit(marks) >> 3)
        start += 8
    while start < len(names) and octet(names, start) != END:
        start += 1
    return start


@helper
def count(names: Octets) -> int:
    """How many names there are, or -1 if the last is cut short."""
    start = found = 0
    while start < len(names):
        start, found = end_of(names, start) + 1, found + 1
    return found if start == len(names) else -1


@inlined
def _last_word(text: Octets) -> np.uint64:
    if len(text) >= 8:
        return word(text, len(text) - 8)
    last = np.uint64(0)
    for i in range(len(text)):
        last = last << np.uint64(8) | np.uint64(octet(text, i))
    return last


@helper
def same(left: Octets, right: Octets) -> bool:
    if len(left) != len(right):
        return False
    for i in range(len(left) >> 3):
        if word(left, 8 * i) != word(right, 8 * i):
            return False
    return bool(_last_word(left) == _last_word(right))


@helper
def digest(text: Octets, seed: int) -> int:
    """A hash that is not negative. It is seeded, so that no sender can choose keys that collide."""
    state = np.uint64(seed + len(text))
    for i in range(len(text) >> 3):
        state = fold(state ^ word(text, 8 * i), _ODD)
    return int(np.int64(fold(fold(state ^ _last_word(text), _ODD), _ODD) >> np.uint64(1)))


@helper
def position_of(names: Octets, name: Octets) -> int:
    start = position = 0
    while start < len(names):
        end = end_of(names, start)
        if end - start == len(name) and same(part(names, start, end - start), name):
            return position
        start, position = end + 1, position + 1
    return NOWHERE


@helper
def index_length(count: int) -> int:
    buckets = 4
    while buckets < 2 * count:
        buckets *= 2
    return 2 * buckets


@helper
def make_index(names: Octets, index: Integers, seed: int) -> int:
    """Fill `index` with pairs of a name's start and position, for `look_up`. Returns how many names differ."""
    for i in range(len(index)):
        index[i] = NOWHERE
    start = position = 0
    while start < len(names):
        end = end_of(names, start)
        bucket = look_up(names, index, seed, part(names, start, end + 1 - start))
        if index[bucket] == NOWHERE:
            index[bucket], index[bucket - 1], position = position, start, position + 1
        start = end + 1
    return position


@helper
def look_up(names: Octets, index: Integers, seed: int, name: Octets) -> int:
    """Where `index` has the position of this name, which comes with its END."""
    bucket = digest(name, seed) & len(index) - 1 | 1
    while index[bucket] != NOWHERE:
        start = index[bucket - 1]
        if same(part(names, start, min(len(name), len(names) - start)), name):
            break
        bucket = bucket + 2 & len(index) - 1
    return bucket
