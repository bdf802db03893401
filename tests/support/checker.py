"""The guarantee as one check: committed output is what one uninterrupted replay of the input gives."""

import contextlib
import heapq
import json
import zlib
from bisect import bisect
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import orjson

from regretd.contract.settings import LearnerSettings, Limits
from regretd.engine.backup import export
from regretd.engine.engine import Engine
from tests.support.playing import process
from tests.support.stored import table_of
from tests.support.traffic import java_hash


class Violation(AssertionError):
    """The guarantee was broken."""


@dataclass
class Witness:
    """What a reader saw of one output partition while the faults went on."""

    count: int = 0
    digest: int = 0

    def see(self, value):
        self.count, self.digest = self.count + 1, zlib.crc32(value, self.digest)


@dataclass(slots=True)
class Outcome:
    origin: tuple[int, int]  # The event's input partition and offset
    key: bytes | None
    value: bytes


def check(read, partitions, homes, witnesses=None, **defaults):
    """Raise a Violation, or count the decisions by event and the rejections by reason.

    `read(suffix, partition)` gives a topic's committed records as (offset, key, value). `partitions` counts the
    input's, and `homes` the other topics'. `witnesses` are by (suffix, partition).
    """
    witnesses, replay = witnesses or {}, _Replay(defaults)
    for number in range(partitions):
        replay.unanswered[number] = {offset: (key, value) for offset, key, value in read("losses", number)}

    def outcomes(suffix, number):
        return _outcomes(read(suffix, number), witnesses.get((suffix, number), Witness()))

    rejections = defaultdict(list)
    for number in range(homes):
        rejected = outcomes("rejected", number)
        # An added partition's own rejections share a partition with those it forwarded, and can overtake them.
        _require_order([rejection for rejection in rejected if rejection.origin[0] < homes])
        for rejection in rejected:
            rejections[java_hash(rejection.key or b"") % homes].append(rejection)
    for home in range(homes):
        decisions = outcomes("decisions", home)
        _require_order(decisions)
        if strays := {decision.key for decision in decisions if java_hash(decision.key or b"") % homes != home}:
            raise Violation(f"decided away from home: {strays} in partition {home}")
        replay.follow(decisions, rejections[home])

    if lost := [(number, offset) for number, events in replay.unanswered.items() for offset in events]:
        raise Violation(f"lost: {len(lost)} events, first {lost[0]}")
    stored = _stored(record for number in range(partitions) for record in read("state", number))
    if differing := set(export(stored)) ^ set(export(replay.engine.table)):
        raise Violation(f"state differs from the replay's: {min(differing)[:200]}")
    return replay.counts


def _outcomes(records, witness):
    outcomes, again = [], Witness()
    for _, key, value in records:
        fields = orjson.loads(value)
        outcomes.append(Outcome((fields["partition"], fields["offset"]), key, value))
        if again.count < witness.count:
            again.see(value)
    if again != witness:
        raise Violation(f"taken back: some of the first {witness.count} records that a reader saw")
    return outcomes


def _require_order(outcomes):
    reached = {}
    for outcome in outcomes:
        source, offset = outcome.origin
        if offset <= reached.get(source, -1):
            raise Violation(f"repeated or out of order: {outcome.origin} after offset {reached[source]}")
        reached[source] = offset


def _stored(records):
    return table_of({key: value for _, key, value in records})


class _Replay:
    """One engine for all partitions, which takes each event out of `unanswered` as it is accounted for."""

    def __init__(self, defaults):
        self.engine, self.unanswered, self.counts = Engine(LearnerSettings(**defaults), Limits()), {}, Counter()

    def follow(self, decisions, rejections):
        """Decisions give the order of the accepted events. A rejected one fell between its source's neighbours.

        Mostly those are adjacent. Where other sources' events lie between, it must have been due at one of the gaps.
        """
        pinned, floating = defaultdict(list), []
        for serial, (rejection, first, last) in enumerate(_windows(decisions, rejections)):
            gaps = [first] + [at + 1 for at in range(first, last) if decisions[at].key == rejection.key]
            if len(gaps) == 1:
                pinned[first].append(rejection)
            else:
                heapq.heappush(floating, (first, serial, gaps[1:], rejection, self._take(rejection)))

        def span(start, end):
            return [outcome for at in range(start, end) for outcome in (*pinned.get(at, ()), decisions[at])]

        done = 0
        while floating:
            gap, serial, later, rejection, event = heapq.heappop(floating)
            self._require(span(done, gap))
            done = gap
            if self._answers([rejection], [event]) == [rejection.value]:
                self.counts[orjson.loads(rejection.value)["reason"]] += 1
            elif later:
                heapq.heappush(floating, (later[0], serial, later[1:], rejection, event))
            else:
                raise Violation(f"differs from the replay, wherever it fell: {rejection.value}")
            self.engine.table.roll_back()
        self._require(span(done, len(decisions)) + pinned[len(decisions)])

    def _require(self, outcomes):
        events = [self._take(outcome) for outcome in outcomes]
        for outcome, answer in zip(outcomes, self._answers(outcomes, events, self.counts), strict=True):
            if answer != outcome.value:
                raise Violation(f"differs from the replay: {outcome.value} in place of {answer}")
        self.engine.table.commit()

    def _take(self, outcome):
        source, offset = outcome.origin
        if (event := self.unanswered.get(source, {}).pop(offset, None)) is None:
            raise Violation(f"answered twice, or never sent: {outcome.origin}")
        key, value = event
        if not key:
            with contextlib.suppress(ValueError, TypeError, KeyError, AttributeError):
                key = json.loads(value)["key"].encode()
        return key, value

    def _answers(self, outcomes, events, counts=None):
        answers, origins = [None] * len(events), np.array([outcome.origin for outcome in outcomes], np.int64)
        for results in process(self.engine, [key for key, _ in events], [value for _, value in events], origins):
            for index, decision in zip(results.accepted.tolist(), results.decisions.tolist(), strict=True):
                answers[index] = decision
            for index, rejection in results.rejections:
                answers[index] = rejection.encode(self.engine.limits.max_record_bytes)
            if counts is not None:
                counts.update(results.actions + Counter(rejection.reason for _, rejection in results.rejections))
        return answers


def _windows(decisions, rejections):
    """Each rejection, with the least and the most decisions that can have come before it."""
    offsets, positions = defaultdict(list), defaultdict(lambda: [-1])
    for position, decision in enumerate(decisions):
        offsets[decision.origin[0]].append(decision.origin[1])
        positions[decision.origin[0]].append(position)
    for rejection in rejections:
        source, offset = rejection.origin
        earlier, known = bisect(offsets[source], offset), positions[source]
        yield rejection, known[earlier] + 1, known[earlier + 1] if earlier + 1 < len(known) else len(decisions)
