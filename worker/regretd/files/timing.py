"""When each outcome is learnt: before anything that was made once it was known, and never sooner."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, repeat

import numpy as np

from regretd.contract.rejections import shown
from regretd.contract.state import SEPARATOR
from regretd.engine.backtest import Mask, interleave
from regretd.files.options import FileOptions
from regretd.files.rounds import Rounds, Steps, joined, numbered, texts
from regretd.files.source import fault_at
from regretd.jit import Integers

_FEW_WAITING = 5000  # Rounds. Past that, new ones are gathered until they are as many, so that time stays linear.


class Schedule:
    """Takes rounds in the order that they were made, and holds each one until its feedback is due."""

    def __init__(self, options: FileOptions, routes: bool = False, max_pending: float = math.inf) -> None:
        self._action, self._delay, self._max_pending = options.action, options.delay or 0, max_pending
        self._by_time, self._routes = options.goes_by_time, routes and self._action == "losses"
        self._held: list[Rounds] = []
        self._waiting = 0  # How many of those have been requested
        self._steps_at_once = 1
        self._logged: dict[bytes, bytes] = {}  # The experts that each key's log has named

    def add(self, rounds: Rounds) -> Iterable[Steps]:
        if not rounds.size:
            return []
        if not (self._by_time or self._delay or self._routes):
            return [Steps(rounds, self._action, np.arange(rounds.size))]
        self._held.append(self._with_ids(self._with_offers(rounds) if self._action == "loss" else rounds))
        self._steps_at_once = max(self._steps_at_once, 2 * rounds.size)  # So that they take as much room as a part
        is_worth_it = self._waiting < _FEW_WAITING or sum(each.size for each in self._held) >= 2 * self._waiting
        return self._steps(is_last=False) if is_worth_it else []

    def finish(self) -> Iterable[Steps]:
        """Nothing more is made, so all that waits is learnt."""
        return self._steps(is_last=True) if sum(each.size for each in self._held) else []

    def _steps(self, is_last: bool) -> Iterator[Steps]:
        rounds = joined(self._held)
        due = self._due_by_time(rounds) if self._by_time else self._due_by_count(rounds)
        is_due = (due <= rounds.size) | is_last
        answered = np.flatnonzero(is_due)
        if self._by_time:
            answered = answered[np.argsort(rounds.known[answered], kind="stable")]
        order, is_request = interleave(np.arange(self._waiting, rounds.size), answered, due[answered])
        if self._by_time or self._delay:
            self._tell_apart(rounds, order, is_request)
        self._held, self._waiting = [rounds.take(~is_due)], rounds.size - len(answered)

        happens = is_request | self._has_outcome(rounds)[order]
        order, is_request = order[happens], is_request[happens]
        for first in range(0, len(order), self._steps_at_once):
            some = slice(first, first + self._steps_at_once)
            taken, places = np.unique(order[some], return_inverse=True)
            yield Steps(rounds.take(taken), self._action, places, is_request[some], self._routes)

    def _has_outcome(self, rounds: Rounds) -> Mask:
        return np.asarray(~np.isnan(rounds.outcomes) | (self._action == "losses"))

    def _due_by_time(self, rounds: Rounds) -> Integers:
        """Before which round each one's feedback comes. Past the end, that is not known yet."""
        due = np.searchsorted(rounds.made, rounds.known)
        return np.where(due == rounds.size, rounds.size + 1, np.maximum(due, np.arange(rounds.size) + 1))

    def _due_by_count(self, rounds: Rounds) -> Integers:
        keys, due = numbered(rounds.keys)[1], np.full(rounds.size, rounds.size + 1)
        by_key = np.argsort(keys, kind="stable")
        earlier, later = by_key[: max(rounds.size - self._delay, 0)], by_key[self._delay :]
        same = keys[earlier] == keys[later]
        due[earlier[same]] = later[same] + 1
        return due

    def _tell_apart(self, rounds: Rounds, order: Integers, is_request: Mask) -> None:
        """Feedback finds its request by the id, so a key's waiting ones must differ, and must not be evicted."""
        keys, ids = rounds.keys.tolist(), rounds.ids
        most = self._waiting + np.where(is_request, 1, -1).cumsum().max(initial=0) if self._by_time else self._delay + 1
        if most <= self._max_pending and (len({*ids}) == len(ids) or len({*zip(keys, ids, strict=True)}) == len(ids)):
            return
        waiting: defaultdict[bytes, set[bytes]] = defaultdict(set)
        for index, requests in chain(zip(range(self._waiting), repeat(True)), zip(order, is_request, strict=True)):
            others = waiting[keys[index]]
            if not requests:
                others.discard(ids[index])
            elif ids[index]:
                while ids[index] in others:
                    ids[index] = b"%b (line %d)%b" % (ids[index][:-1], rounds.lines[index], SEPARATOR)
                others.add(ids[index])
            if len(others) > self._max_pending:
                fact = f"more than {self._max_pending:,} rounds of {shown(keys[index][:-1].decode())} wait at once"
                raise fault_at(f"{fact}. Raise --max-pending, here and for the daemon.", *rounds.place(index))

    def _with_ids(self, rounds: Rounds) -> Rounds:
        ids, lacking = rounds.ids.copy(), self._has_outcome(rounds) & ~rounds.ids.astype(bool)
        ids[lacking] = texts(map((b"line %d" + SEPARATOR).__mod__, rounds.lines[lacking].tolist()))
        return rounds._replace(ids=ids)

    def _with_offers(self, rounds: Rounds) -> Rounds:
        """A log does not say which experts were on offer. Take those that it has named so far."""
        offers = []
        for key, choice in zip(rounds.keys.tolist(), rounds.choices.tolist(), strict=True):
            offer = self._logged.get(key, b"")
            if not offer.startswith(choice) and SEPARATOR + choice not in offer:
                offer = self._logged[key] = offer + choice
            offers.append(offer)
        return rounds._replace(experts=texts(offers))
