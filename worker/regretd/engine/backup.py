"""Learners as `restore` events, and back. What comes back is checked in full, since kernels trust their numbers."""

import base64
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
import orjson

from regretd.contract.rejections import shown
from regretd.contract.state import ANNEX, SEPARATOR, Damaged
from regretd.engine import records, seals, text
from regretd.engine.column import Column
from regretd.engine.records import CELLS, CHANCE, CHOICE, SERIAL, SERVED, TAGGED_CELL, Record
from regretd.engine.table import Table
from regretd.errors import BadEvent
from regretd.jit import Floats
from regretd.learning import layout as at
from regretd.learning.temperature import TAU

_LINE_BYTES = 500_000  # Requests and contexts spill into further lines, to fit any topic that the learner fits.
_AT_ONCE = 256  # Records
_NOT_NEGATIVE = (
    *("tau", "squares", "spread", "count", "peak", "cut", "widest", "root", "width", "error", "variance", "reach"),
    *("unit", "noise", "recent_count", "old_count", "reports", "failures"),
)


def export(table: Table, keys: Collection[bytes] | None = None) -> Iterator[bytes]:
    """JSON lines, without their newlines."""
    names, values = table.columns() if keys is None else (Column.of([*keys]), Column.of([*map(table.get, keys)]))
    for first in range(0, len(names), _AT_ONCE):
        some = slice(first, first + _AT_ONCE)
        for key, learner in zip(names.take(some).tolist(), _texts(values.take(some)), strict=True):
            yield from _lines(table, key or b"", learner)


def _lines(table: Table, key: bytes, learner: str) -> Iterator[bytes]:
    line, size = dict[str, Any](learner=learner), len(learner)
    for part, members in (("pending", table.members(key)), ("contexts", table.members(key + ANNEX))):
        while table.entries.members and (some := dict(islice(members, _AT_ONCE))):
            for member, value in zip(some, _texts(Column.of([*some.values()])), strict=True):
                name = (member if part == "pending" else base64.b64encode(member)).decode()
                if size + len(value) > _LINE_BYTES:
                    yield orjson.dumps({"key": key.decode(), "restore": line})
                    line, size = {}, 0
                line.setdefault(part, {})[name] = value
                size += len(name.encode()) + len(value) + len('"":"",')
    yield orjson.dumps({"key": key.decode(), "restore": line})


def _texts(values: Column) -> list[str]:
    sealed = seals.seal(Column.of([b""] * len(values)), values)
    return [base64.b64encode(value or b"").decode() for value in sealed.tolist()]


def _decoded(field: str, encoded: str) -> bytes:
    try:
        return base64.b64decode(encoded, validate=True)
    except ValueError as error:
        raise _unreadable(field, error) from None


def _values(fields: list[str], texts: Iterable[str], key: bytes) -> list[bytes]:
    """`key` is any that such records could have."""
    sealed = list(map(_decoded, fields, texts, strict=True))
    values, faults = seals.unseal(Column.of([key] * len(sealed)), Column.of(sealed), keyed=False)
    for index, fault in faults.items():
        raise _unreadable(fields[index], fault)
    return [value or b"" for value in values.tolist()]


def read_learner(encoded: str) -> Record:
    [value] = _values(["restore.learner"], [encoded], b"k")
    try:
        record = Record.decode(value)
        _check_row(record)
        names, sources, tags = text.listed(record.names), text.listed(record.sources), record.tags
        _require(len({*names}) == len(names), "it has a name twice")
        _require(all(str(int(seq)) == seq for seq in sources[1::2]), "its seq numbers are not numbers")
        _require(_counts(tags) and (np.diff(tags) > 0).all(), "its experts are out of order")
    except (Damaged, ValueError) as error:
        raise _unreadable("restore.learner", error) from None
    return record


def _check_row(record: Record) -> None:
    row, rule = record.row, record.profile.rule
    _require(np.isfinite(row).sum() + np.isnan(row[at.BOUND]) == len(row), "it has numbers that are not finite")
    _require(_counts(row[[at.ROUNDS, at.DRAWS, at.THEOREM]]), "its counts are not counts")
    named: list[tuple[str, Any]] = [*zip(rule.numbers, row[at.COMMON :], strict=False)]
    if not rule.matrices:
        named += zip(rule.vectors, row[rule.header :].reshape(-1, record.size), strict=True)
    _require(all(np.min(numbers) >= 0 for name, numbers in named if name in _NOT_NEGATIVE), "it has a negative scale")
    _require(not record.profile.settings.epsilon or row[TAU] > 0, "its temperature does not fit its epsilon")


def read_members(part: str, encoded: Mapping[str, str], record: Record) -> list[tuple[bytes, bytes]]:
    """The names and values of `pending` or `contexts`, oldest first."""
    fields, members = [f"restore.{part}[{shown(name)}]" for name in encoded], {}
    for field, name, value in zip(fields, encoded, _values(fields, encoded.values(), b"k" + SEPARATOR), strict=True):
        numbers = records.decode_request(value)
        if not (_request_fits if part == "pending" else _context_fits)(numbers, record):
            raise _unreadable(field, ValueError("it belongs to another learner"))
        members[float(numbers[SERIAL])] = name.encode() if part == "pending" else _decoded(field, name), value
    if len(members) < len(encoded):
        raise _unreadable(f"restore.{part}", ValueError("it has one record twice"))
    return [members[serial] for serial in sorted(members)]


def _context_fits(numbers: Floats, record: Record) -> bool:
    if not record.profile.rule.route or (len(numbers) - CELLS) % TAGGED_CELL or not np.isfinite(numbers).all():
        return False
    tags, counts = numbers[CELLS::TAGGED_CELL], numbers[CELLS + 1 :: TAGGED_CELL]
    return _counts(np.append(tags, numbers[SERIAL])) and bool((np.diff(tags) > 0).all() and (counts > 0).all())


def _request_fits(numbers: Floats, record: Record) -> bool:
    served, choice, kind = numbers[SERVED:], numbers[CHOICE], record.profile.kind
    if not (0 < numbers[SERIAL] <= record.row[at.DRAWS] and np.isfinite(numbers[CHANCE])):
        return False
    if kind == at.MATRIX:
        lengths = [parts * record.size * (record.size + 1) for parts in (1, record.profile.parts)]
        return len(served) in lengths and bool(np.isfinite(served).all())
    if choice == at.NOT_DRAWN and (notes := record.profile.rule.notes):
        if len(served) <= notes or served[-notes - 1] != -np.inf or not np.isfinite(served[-notes:]).all():
            return False
        served = served[: -notes - 1]
    elif choice != at.NOT_DRAWN and -np.inf in served:  # Kernels read a context with care.
        served = served[: np.argmax(served == -np.inf)]
    tagged, tag, entries = {}, 0.0, iter(served.tolist())
    for number in entries:
        if number == np.inf:
            if not tag <= (tag := next(entries, -1.0)):
                return False
        else:
            tagged[tag], tag = number, tag + 1
    if tag > (record.tags[-1] if len(record.tags) else record.size) or -np.inf in tagged.values():
        return False
    if choice == at.NOT_DRAWN:
        return kind == at.FORECASTS
    return not (served < 0).any() and (choice == at.RETIRED or tagged.get(choice, 0) > 0)


def _counts(numbers: Floats) -> bool:
    return bool(((numbers >= 0) & (numbers < 2**52) & (numbers == np.floor(numbers))).all())


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _unreadable(field: str, error: Exception) -> BadEvent:
    cause = str(error).partition("\n")[0][:200]
    return BadEvent("malformed", f"{field} cannot be read: {cause}; send a line of `regretd export` as it stands")
