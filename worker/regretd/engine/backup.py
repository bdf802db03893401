"""Learners as `restore` events, and back. What comes back is checked in full, since kernels trust their numbers."""

import base64
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import orjson
from pydantic import TypeAdapter

from regretd.contract import state
from regretd.contract.rejections import shown
from regretd.engine.profile import KINDS, Profile, split
from regretd.engine.store import Store
from regretd.errors import BadEvent
from regretd.jit import Floats
from regretd.learning import layout as at

_LINE_BYTES = 500_000  # Remembered decisions spill into further lines, to fit any topic that the learner fits.
_SOURCES = TypeAdapter(dict[str, int])


def export(store: Store, keys: Iterable[bytes] | None = None) -> Iterator[bytes]:
    """JSON lines, without their newlines."""
    for key in store.learners if keys is None else keys:
        name, part = key.decode(), dict[str, Any](learner=_text(store.learners[key]))
        size = len(part["learner"])
        for request, memo in store.memos(key).items():
            text = _text(memo)
            if size + len(text) > _LINE_BYTES:
                yield orjson.dumps({"key": name, "restore": part})
                part, size = {}, 0
            part.setdefault("pending", {})[request.decode()] = text
            size += len(request) + len(text) + len('"":"",')
        yield orjson.dumps({"key": name, "restore": part})


def _text(value: bytes) -> str:
    return base64.b64encode(state.seal(b"", value)).decode()  # Sealed without the key, so that it can be renamed.


def _value(text: str) -> bytes:
    return state.unseal(b"", base64.b64decode(text, validate=True))


def read_learner(text: str) -> tuple[Floats, Profile, bytes]:
    try:
        numbers, profile, sources = split(_value(text))
        _check_profile(profile)
        _SOURCES.validate_json(sources or b"{}", strict=True)
        row = np.frombuffer(numbers)
        _require(len(numbers) == profile.row_bytes, "its numbers are cut short")
        _require(np.isfinite(row).sum() + np.isnan(row[at.BOUND]) == len(row), "it has numbers that are not finite")
        counts = row[[at.ROUNDS, at.DRAWS, at.THEOREM]].tolist()
        _require(all(0 <= count < 2**52 and count.is_integer() for count in counts), "its counts are not counts")
        _require(row[[at.TAU, at.SQUARES, at.SPREAD, at.COUNT]].min() >= 0, "it has a negative scale")
        _require(row[at.TAU] > 0 or not profile.settings.epsilon, "its temperature does not fit its epsilon")
    except (state.Damaged, ValueError, TypeError, ArithmeticError) as error:
        raise _unreadable("restore.learner", error) from None
    return row, profile, sources


def _check_profile(profile: Profile) -> None:
    _require(profile.kind in range(len(KINDS)) and type(profile.size) is int and profile.size > 0, "it has no experts")
    _require(profile.parts == 1 or (profile.parts, profile.kind) == (2, at.MATRIX), "its kind does not fit its numbers")
    _require(all(type(name) is str for name in (*profile.names, *profile.chosen)), "its names are not text")
    _require({"epsilon", "rule"} >= {*profile.chosen}, "it has settings that do not exist")
    _require(len(profile.positions) == len(profile.names), "it has a name twice")
    _require(not (profile.names and profile.kind == at.MATRIX), "it is a matrix learner with names")


def read_memos(pending: Mapping[str, str], profile: Profile, row: Floats) -> list[tuple[str, Floats]]:
    """Oldest first."""
    memos = []
    for request, text in pending.items():
        try:
            value = _value(text)
            memo = np.frombuffer(value[state.HEADER.size :])
            _require(len(memo) >= at.MEMO_HEADER and _fits(memo, profile, row), "it belongs to another learner")
        except (state.Damaged, ValueError) as error:
            raise _unreadable(f"restore.pending[{shown(request)}]", error) from None
        memos.append((request, memo))
    memos.sort(key=lambda named: float(named[1][at.SERIAL]))
    if len({float(memo[at.SERIAL]) for _, memo in memos}) < len(memos):
        raise _unreadable("restore.pending", ValueError("it has one decision twice"))
    return memos


def _fits(memo: Floats, profile: Profile, row: Floats) -> bool:
    numbers, choice = memo[at.MEMO_HEADER :], float(memo[at.CHOICE])
    if memo[at.LENGTH] != len(numbers) or not 0 < memo[at.SERIAL] <= row[at.DRAWS]:
        return False
    if np.isinf(memo).any() or np.isnan(memo[: at.MEMO_HEADER]).any():
        return False
    if profile.kind == at.MATRIX:
        return len(numbers) == profile.memo_length and not np.isnan(numbers).any()
    drawn = choice.is_integer() and 0 <= choice < len(numbers) and not np.isnan(numbers[int(choice)])
    undrawn = choice == at.RETIRED or (choice == at.NOT_DRAWN and profile.kind == at.FORECASTS)
    return len(numbers) <= profile.size and (drawn or undrawn)


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _unreadable(field: str, error: Exception) -> BadEvent:
    cause = str(error).partition("\n")[0][:200]
    return BadEvent("malformed", f"{field} cannot be read: {cause}; send a line of `regretd export` as it stands")
