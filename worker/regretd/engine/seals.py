"""The door of the stored state: records are sealed as they leave, and checked and upgraded as they come in."""

import numpy as np
from crc32c import crc32c

from regretd.contract.state import FORMAT, HEADER, Damaged, NewerFormat
from regretd.engine import format1, records
from regretd.engine.column import NULL, Column
from regretd.jit import Integers, Octets, helper, kernel
from regretd.jit.memory import octet, part, put, word

_SEAL_BYTES = 4
_UPGRADES = {1: format1.upgrade}  # By format, straight to today's
_BROKEN, _TORN = -1, -2  # In place of a format: a wrong checksum, and a record that is not whole
_ONES = 0xFFFFFFFF
# What each byte adds to a CRC when 0 to 7 bytes follow it. The library would cost a Python call for each record.
_CRC = np.array(
    [crc32c(bytes([byte]) + bytes(after), _ONES) ^ _ONES for after in range(8) for byte in range(256)], "u4"
)


def seal(keys: Column, values: Column) -> Column:
    lengths = np.where(values.lengths == NULL, NULL, values.lengths + _SEAL_BYTES)
    ends = np.maximum(lengths, 0).cumsum()
    sealed = np.empty(ends[-1] if len(ends) else 0, np.uint8)
    _seal(keys.data, values.data, _spans(keys, values), sealed)
    return Column.over(sealed, ends - np.maximum(lengths, 0), lengths)


def unseal(keys: Column, sealed: Column, keyed: bool = True) -> tuple[Column, dict[int, Damaged]]:
    """The values in today's format, and what is wrong with any others, which become None.

    Exports are not `keyed`: their seals leave out the key, so that a learner can be renamed.
    """
    values = Column(sealed.data, sealed.starts, np.maximum(sealed.lengths - _SEAL_BYTES, NULL))
    formats = _formats(keys, values, sealed.lengths != NULL, keyed)
    faults: dict[int, Damaged] = {}
    if len(old := np.flatnonzero(np.isin(formats, list(_UPGRADES)))):
        items = values.tolist()
        for index, key, number in zip(old.tolist(), keys.take(old).tolist(), formats[old].tolist(), strict=True):
            try:
                items[index] = _UPGRADES[number](key or b"", items[index] or b"")
            except Damaged as error:
                items[index], faults[index] = None, error.with_traceback(None)
        values = Column.of(items)
        formats[old] = _formats(keys.take(old), values.take(old), np.zeros(len(old), bool), keyed)
    for index in np.flatnonzero(formats != FORMAT).tolist():
        values.lengths[index], faults[index] = NULL, _fault(int(formats[index]))
    return values, faults


def _fault(number: int) -> Damaged:
    if number > FORMAT:
        return NewerFormat(f"format {number}")
    return Damaged("it is damaged: its checksum does not match" if number == _BROKEN else records.MISFIT)


def _spans(keys: Column, values: Column) -> Integers:
    return np.array([keys.starts, keys.lengths, values.starts, values.lengths])


def _formats(keys: Column, values: Column, sealed: np.ndarray, keyed: bool) -> Integers:
    formats = np.full(len(keys), FORMAT)
    _read_formats(keys.data, values.data, _spans(keys, values), sealed, keyed, formats)
    return formats


@helper
def _crc(text: Octets, crc: int) -> int:
    crc ^= _ONES
    for i in range(len(text) >> 3):
        eight, crc = np.int64(word(text, 8 * i)) ^ crc, 0
        for j in range(8):
            crc ^= _CRC[256 * (7 - j) + (eight >> 8 * j & 255)]
    for i in range(len(text) & -8, len(text)):
        crc = _CRC[(crc ^ octet(text, i)) & 255] ^ crc >> 8
    return crc ^ _ONES


@kernel
def _seal(keys: Octets, values: Octets, spans: Integers, sealed: Octets) -> None:
    at = 0
    for i in range(spans.shape[1]):
        if spans[3, i] != NULL:
            value = part(values, spans[2, i], spans[3, i])
            at, crc = put(sealed, at, value) + _SEAL_BYTES, _crc(value, _crc(part(keys, spans[0, i], spans[1, i]), 0))
            for j in range(_SEAL_BYTES):
                sealed[at - 1 - j] = crc >> 8 * j


_SHORTEST = HEADER.size


@kernel
def _read_formats(
    keys: Octets, values: Octets, spans: Integers, sealed: np.ndarray, keyed: bool, formats: Integers
) -> None:
    for i in range(len(formats)):
        if spans[3, i] < _SHORTEST:
            formats[i] = _BROKEN if sealed[i] else FORMAT
            continue
        key, value = part(keys, spans[0, i], spans[1, i]), part(values, spans[2, i], spans[3, i])
        formats[i] = value[0] | value[1] << 8
        if sealed[i]:
            crc = _crc(value, _crc(key, 0) if keyed else 0)
            for j in range(_SEAL_BYTES):
                if values[spans[2, i] + len(value) + _SEAL_BYTES - 1 - j] != crc >> 8 * j & 255:
                    formats[i] = _BROKEN
        if formats[i] == FORMAT and not records.whole(key, value):
            formats[i] = _TORN
