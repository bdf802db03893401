"""From JSON records to Events: by their shapes where possible, and else one at a time."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import simdjson

from regretd.contract.settings import Limits
from regretd.engine import events as e
from regretd.engine import shapes
from regretd.engine.column import Column
from regretd.engine.entries import Full
from regretd.engine.events import Events, encode
from regretd.engine.parsing import Parser, blame, key_of
from regretd.engine.shapes import BUT_FOR_ASIDES, IN_DOUBT, REFUSED, SURE, Splitter
from regretd.engine.table import Table
from regretd.errors import BadEvent
from regretd.jit import Octets

_EVENTS_AT_ONCE, _BYTES_AT_ONCE = 8192, 2**20  # So that their arrays stay in the processor's cache
_SHAPE_BYTES_KEPT = 2**22
_RARE = {"ask", *e.UPKEEP}  # Actions whose values Python may need
_PATIENCE = 8  # So few events are read alone. A verdict costs as much as twenty, and so does setting out to split.
_FIRST_BYTES = 2**15  # Times the patience. These are read alone too, so a small file need not compile the splitter.
# A shape's numbers come in the order of its text, which must be the order that `encode` gives them.
_DISORDERED = re.compile(rb'"im".*"re"|"(re|im|experts|dimension)".*"\1"', re.DOTALL)


class Decoder:
    def __init__(self, limits: Limits, patience: int = _PATIENCE) -> None:
        self.parser, self._judge, self._patience = Parser(limits), Parser(Limits()), patience
        self._shapes, self._bytes_seen = Table(), 0

    def decode(self, keys: Column, values: Column, default_key: bytes | None = None) -> Iterator[Events]:
        """All the records in order, a bounded number at a time. `default_key` serves those that name no learner."""
        ends, start = (np.maximum(keys.lengths, 0) + np.maximum(values.lengths, 0)).cumsum(), 0
        while start < len(ends):
            fitting = int(ends.searchsorted(ends[start] + _BYTES_AT_ONCE, "right"))
            some = slice(start, start := min(fitting, start + _EVENTS_AT_ONCE))
            yield self._decode(keys.take(some), values.take(some), default_key or b"")

    def _decode(self, keys: Column, values: Column, default_key: bytes) -> Events:
        self._bytes_seen += int(values.lengths.sum())
        if few := len(values) <= self._patience or self._bytes_seen < self._patience * _FIRST_BYTES:
            events, doubtful = Events(len(values), 0, 0, values.__getitem__), list(range(len(values)))
        else:
            events = self._by_shapes(keys, values, default_key)
            if not (doubtful := np.flatnonzero(events.arrays.heads["skip"]).tolist()):
                return events
        encoded, faults, parse = [], {}, self.parser.parse
        for index in doubtful:
            key, value = keys[index], values[index]
            try:
                event = parse(value)
                if few or not key or "key" in event:  # Splitting has noted any other key.
                    event["key"] = key_of(key, event.get("key"), default_key)
                encoded.append(encode(event))
                if not _RARE.isdisjoint(event):
                    events.parsed[index] = event
            except Exception as error:
                key = self.parser.apparent_key(key, value) or default_key
                faults[index] = blame(error, key)
                encoded.append(encode({"key": key}))
        events.fill(doubtful, encoded)
        for index, fault in faults.items():
            events.reject(index, fault)
        return events

    def _by_shapes(self, keys: Column, values: Column, default_key: bytes) -> Events:
        if self._shapes.entries.heap_used > _SHAPE_BYTES_KEPT:
            self._shapes = Table()
        # A number takes two bytes with what follows it, a hard one five, and a named one five.
        sizes, count = values.lengths[values.lengths <= self.parser.small_bytes].clip(0), len(values)
        longest, size = int(sizes.max(initial=0)), int(sizes.sum()) + 2 * count
        key_bytes = int(np.maximum(keys.lengths, len(default_key)).sum()) + count
        events = Events(count, size // 2, 3 * size + key_bytes, values.__getitem__)

        splitter = Splitter(patience=self._patience, longest=longest, max_magnitude=self.parser.limits.max_magnitude)
        splitter.arrays, splitter.shapes = events.arrays, self._shapes.entries
        splitter.keys, splitter.values, splitter.default_key = keys.data, values.data, np.frombuffer(default_key, "u1")
        splitter.spans = np.column_stack((keys.starts, keys.lengths, values.starts, values.lengths))
        splitter.shape, splitter.index = np.empty(2 * longest, np.uint8), np.empty(8 * longest // 5 + 8, np.int64)
        splitter.hard, splitter.places = np.empty(2 * size, np.uint8), np.empty(size // 4, np.int64)
        splitter.asides = np.empty(2 * size + 1, np.uint8)
        self._split(splitter)
        events.reserve(0)  # A transaction holds on to its keys, so the room that was not needed goes back.

        numbers, states = events.arrays.numbers[: events.arrays.numbers_used], events.arrays.heads["skip"]
        if splitter.hard_count:
            hard = _parsed(splitter.hard, splitter.hard_bytes)
            numbers[splitter.places[: splitter.hard_count]] = np.frombuffer(hard.as_buffer(of_type="d"))
        shapes.vet(splitter, bool((np.abs(numbers) > splitter.max_magnitude).any()))
        if splitter.aside_bytes:
            states[states == BUT_FOR_ASIDES] = SURE if _is_json(splitter.asides, splitter.aside_bytes) else IN_DOUBT
        return events

    def _split(self, splitter: Splitter) -> None:
        table = self._shapes
        while True:
            try:
                if shapes.split(splitter):
                    break
                shape = splitter.shape[: splitter.shape_bytes].tobytes()
                table.put(shape, self._verdict(shape))
            except Full as full:
                table.grow(*full.args)
        table.commit()

    def _verdict(self, shape: bytes) -> bytes:
        try:
            event = self._judge.parse(shape)
        except BadEvent:
            return bytes([REFUSED])
        models = Events.of([event], lambda _: shape)
        model, settings = models[0], models[0].string(e.SETTINGS)
        odd = e.ODD in (model.form(e.VALUES), model.form(e.DISTRIBUTION)) or {*e.UPKEEP} & {*model.actions}
        if odd or _DISORDERED.search(shape) or len(settings) > len(shape):
            return bytes([REFUSED])
        return models.arrays.heads.tobytes() + settings


def _parsed(pieces: Octets, size: int) -> Any:
    """As one list. Each piece follows a comma."""
    pieces[0], pieces[size] = b"[]"
    return simdjson.Parser().parse(pieces[: size + 1].data)


def _is_json(pieces: Octets, size: int) -> bool:
    try:
        return len(_parsed(pieces, size)) > 0  # One empty piece would make an empty list.
    except ValueError, RuntimeError:
        return False
