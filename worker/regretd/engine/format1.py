"""Format 1, as 0.1.0 wrote it, into today's. What it left to that release's defaults is written out here for good.

a learner   a header; 13 numbers and its vectors; [kind, experts, parts, settings, chosen]; a newline; its sources
a request   a header; its serial, length, choice and chance; what was served
"""

import functools
import struct
from typing import Any

import numpy as np
import orjson

from regretd.contract import state
from regretd.engine import records, text
from regretd.engine.profile import Profile
from regretd.engine.records import MISFIT, Record
from regretd.jit import Integers
from regretd.learning import layout as at
from regretd.learning.temperature import SPREAD, SQUARES, TINY, TINY_UNIT

_HEADER = struct.Struct("<HHI")  # The format, the kind, and how many bytes of numbers follow
_DEFAULTS = {
    **dict.fromkeys(("epsilon", "rule", "range", "half_life", "top", "missing_loss")),
    "seed": 0,
    "center": False,
    "loss_function": "square",
    "quantile": 0.5,
    "max_pending": 10_000,
}
_RULES = {at.BANDIT: ("adahedge",), at.FORECASTS: ("mlpol", "adahedge"), at.UNDECIDED: ("adahedge", "hedge", "mlpol")}
_NUMBERS = {"tau": 7, "gap": 8, "squares": 9, "spread": 10, "count": 11, "baseline": 12, "peak": 12, "psi": 12}
_VECTORS = {"regrets": 0, "squares": 1, "real_regrets": 2}
_ROW_HEADER = 13


def upgrade(key: bytes, value: bytes) -> bytes:
    try:
        if key == state.CHECKPOINT_KEY:
            return state.HEADER.pack(state.FORMAT) + value[_HEADER.size :]
        return _request(value) if state.SEPARATOR in key else _learner(value)
    except ValueError, TypeError, AttributeError, LookupError, ArithmeticError, struct.error:
        raise state.Damaged(MISFIT) from None


def _request(value: bytes) -> bytes:
    """Positions serve as tags, since a learner in this format has none of its own."""
    serial, length, rest = value[8:16], value[16:24], value[24:]
    if struct.unpack("<d", length)[0] != len(rest) / 8 - 2:
        raise ValueError
    return records.encode_request(serial + rest)


def _learner(value: bytes) -> bytes:
    _, kind, row_bytes = _HEADER.unpack_from(value)
    description, _, sources = value[_HEADER.size + row_bytes :].partition(b"\n")
    profile, seed, size, names, columns = _described(description, row_bytes)
    if kind != profile.kind:
        raise ValueError
    row = np.frombuffer(value, np.float64, row_bytes // 8, _HEADER.size)[columns]
    if "spread" in profile.rule.numbers and 0 < row[SPREAD] < TINY:  # Q had underflowed. It was at most this.
        row[SQUARES] = row[at.ROUNDS] * (row[SPREAD] / TINY_UNIT) ** 2
    last_seqs = orjson.loads(sources).items() if sources else ()
    sources = text.joined(each for source, seq in last_seqs for each in (source, f"{seq:d}"))
    return Record(profile, seed, size, row, names, sources=sources).encode()


@functools.lru_cache(64)
def _described(description: bytes, row_bytes: int) -> tuple[Profile, int, int, bytes, Integers]:
    """The profile, seed, size and names, and where today's row finds each of its numbers."""
    kind, experts, parts, given, chosen = orjson.loads(description)
    size, names = (experts, b"") if type(experts) is int else (len(experts), text.joined(list.copy(experts)))
    vectors = parts * (2 * size + 1) if kind == at.MATRIX else 3 if kind == at.FORECASTS else 1
    if type(kind) is not int or type(parts) is not int or kind < 0 or row_bytes != 8 * (_ROW_HEADER + vectors * size):
        raise ValueError
    seed = records.stored_settings(_DEFAULTS | given).seed
    asked = _DEFAULTS | given | {"seed": 0, "normalize": kind == at.MATRIX}
    settings = records.stored_settings(asked | _in_force(kind, asked, chosen))
    profile = records.checked(Profile(kind, settings, records.stored_settings(asked), tuple(chosen), parts))

    entries = np.arange(_ROW_HEADER, row_bytes // 8).reshape(vectors, size)
    if kind != at.MATRIX:
        entries = entries[[_VECTORS[name] for name in profile.rule.vectors]]
    numbers = [*range(at.COMMON), *(_NUMBERS[name] for name in profile.rule.numbers)]
    return profile, seed, size, names, np.append(numbers, entries)


def _in_force(kind: int, asked: dict[str, Any], chosen: list[str]) -> dict[str, Any]:
    rules, epsilon, rule = _RULES.get(kind, ("adahedge", "hedge")), asked["epsilon"], asked["rule"]
    rule_chosen = "rule" in chosen and rule is not None
    if "epsilon" not in chosen and ("hedge" not in rules or (rule_chosen and rule != "hedge")):
        epsilon = None
    if not rule_chosen and (epsilon or rule not in rules or rule == "hedge"):
        rule = "hedge" if epsilon else rules[0]
    return {"epsilon": epsilon, "rule": rule, "range": asked["range"] or ((0.0, 1.0) if epsilon else None)}
