"""A learner's profile: all of it that is not a number. Learners that are alike share one."""

import math
import struct
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from operator import itemgetter
from typing import Any

import orjson

from regretd.contract import state
from regretd.contract.rejections import shown
from regretd.contract.settings import LearnerSettings
from regretd.errors import BadEvent
from regretd.learning import layout as at
from regretd.learning import rows

KINDS = ("undecided", "experts", "bandit", "forecasts", "matrix")

Experts = int | tuple[str, ...]  # A list's length or a matrix's dimension; or names
PerExpert = list[float | None] | dict[str, float | None]

INCOMPLETE = (LookupError, TypeError, struct.error)

_RULES = {at.BANDIT: ("adahedge",), at.FORECASTS: ("mlpol", "adahedge"), at.UNDECIDED: ("adahedge", "hedge", "mlpol")}
_ROW_START, _unpack_header = state.HEADER.size, state.HEADER.unpack_from
_CACHE_WEIGHT = 2_000_000  # About as many numbers and names as the cached profiles may hold


class Profile:
    """Immutable. `asked` is the worker's defaults under the creating event's settings, which `chosen` names."""

    def __init__(self, encoded: bytes) -> None:
        kind, experts, parts, asked, chosen = orjson.loads(encoded)
        self.kind: int = kind
        self.names: tuple[str, ...] = () if isinstance(experts, int) else tuple(experts)
        self.size: int = len(self.names) or experts
        self.parts: int = parts
        self.asked = LearnerSettings.model_validate_json(orjson.dumps(asked))
        self.chosen: tuple[str, ...] = tuple(chosen)
        self.settings = resolve(kind, self.asked, self.chosen)
        self.range = self.settings.range
        self.positions = {name: position for position, name in enumerate(self.names)}
        self.row_bytes = 8 * at.row_length(kind, self.size, parts)
        self.memo_length = parts * self.size * (self.size + 1) if kind == at.MATRIX else self.size
        self.tail = encoded + b"\n"
        self.record_bytes = state.HEADER.size + self.row_bytes + len(self.tail)
        self.forms: dict[Any, Any] = {}  # Kept by forms.py
        self.pack_numbers = struct.Struct(f"{self.size}d").pack

    def but(self, **changes: Any) -> "Profile":
        now: dict[str, Any]
        now = {"kind": self.kind, "experts": self.names or self.size, "parts": self.parts, "asked": self.asked}
        return profile_of(chosen=self.chosen, **now | changes)

    @cached_property
    def header(self) -> bytes:
        return state.HEADER.pack(state.FORMAT, self.kind, self.row_bytes)

    @cached_property
    def blank_row(self) -> bytes:
        low, high = self.range or (0, 1)
        return rows.blank(self.kind, self.size, self.parts, self.settings.epsilon, high - low).tobytes()

    def pack(self, field: str, given: PerExpert) -> bytes:
        """One number for each expert, in the row's order, with NaN for the absent. Checks them against the range."""
        try:
            return self.pack_complete(given)
        except INCOMPLETE:
            every = given if isinstance(given, list) else list(map(given.get, self.names))
        if every.count(None) == len(every):
            raise BadEvent("wrong_shape", f"{field} has no expert present; give at least one a number")
        if self.range:
            for expert, number in enumerate(given) if isinstance(given, list) else given.items():
                self.check_range(field, number, expert)
        return self.pack_numbers(*[math.nan if number is None else number for number in every])

    @cached_property
    def pack_complete(self) -> Callable[[Any], bytes]:
        """`pack` for just the learner's experts, all present and in range. Anything else raises one of INCOMPLETE."""
        pack, size, names, bounds = self.pack_numbers, self.size, self.names, self.range
        if not names and not bounds:
            return lambda given: pack(*given)
        in_order = itemgetter(*names) if size > 1 and names else lambda given: (given[names[0]],)

        def pack_checked(given: Any) -> bytes:
            numbers = in_order(given) if names else given
            if len(given) != size or (bounds and not bounds[0] <= min(numbers) <= max(numbers) <= bounds[1]):
                raise LookupError
            return pack(*numbers)

        return pack_checked

    def check_range(self, field: str, number: float | None, expert: int | str | None = None) -> None:
        if self.range and number is not None and not self.range[0] <= number <= self.range[1]:
            raise self.out_of_range(f"{field}{'' if expert is None else f'[{shown(expert)}]'} is {number}")

    def out_of_range(self, fact: str) -> BadEvent:
        remedy = "rescale or clip it, or create the learner with a wider settings.range"
        return BadEvent("out_of_range", f"{fact}, outside this learner's range {list(self.range or ())}; {remedy}")

    def position(self, field: str, expert: Any) -> int:
        """Of an expert that is given by name, or by index for a list learner."""
        position = self.positions.get(expert) if self.names else expert
        if type(position) is not int or position >= self.size:
            known = f"named {shown(self.names)}" if self.names else f"numbered 0 to {self.size - 1}"
            raise BadEvent("wrong_shape", f"{field} has {shown(expert)}; use this learner's experts, {known}")
        return position

    def locate(self, field: str, experts: Iterable[Any]) -> list[int]:
        return [self.position(field, expert) for expert in experts]

    def offer(self, positions: Iterable[int]) -> bytes:
        """0 for each of these experts, and NaN for the others."""
        numbers = [math.nan] * self.size
        for position in positions:
            numbers[position] = 0.0
        return self.pack_numbers(*numbers)


def resolve(kind: int, asked: LearnerSettings, chosen: Collection[str]) -> LearnerSettings:
    """The settings in force. A default that does not suit the kind gives way; what the sender chose never does."""
    rules = _RULES.get(kind, ("adahedge", "hedge"))
    epsilon = asked.epsilon
    rule: str | None = asked.rule
    rule_chosen = "rule" in chosen and rule is not None
    if "epsilon" not in chosen and ("hedge" not in rules or (rule_chosen and rule != "hedge")):
        epsilon = None
    overruled = ("epsilon" in chosen or rule == "mlpol") and (rule == "hedge") == (epsilon is None)
    if not rule_chosen and (rule not in rules or overruled):
        rule = "hedge" if epsilon else rules[0]

    if epsilon and "hedge" not in rules:
        raise _conflict(f"settings.epsilon is {epsilon}, but a {KINDS[kind]} learner tunes itself; leave it out")
    if rule not in rules:
        raise _conflict(f"settings.rule is {rule}, which a {KINDS[kind]} learner lacks; use {' or '.join(rules)}")
    if (rule == "hedge") != bool(epsilon):
        raise _conflict(f"settings.rule is {rule} and epsilon is {epsilon}; give epsilon with hedge, and only with it")
    if asked.range and asked.missing_loss is not None and not asked.range[0] <= asked.missing_loss <= asked.range[1]:
        raise _conflict(f"missing_loss is {asked.missing_loss}; keep it within the range {list(asked.range)}")
    bounds = asked.range or ((0.0, 1.0) if epsilon else None)
    return asked.model_copy(update={"epsilon": epsilon, "rule": rule, "range": bounds})


def _conflict(message: str) -> BadEvent:
    return BadEvent("settings_conflict", message)


class _Profiles(dict[bytes, Profile]):
    """Profiles by their encoding. Emptied when it grows heavy, so that memory stays bounded."""

    weight = 0

    def __missing__(self, encoded: bytes) -> Profile:
        profile = Profile(encoded)
        self.weight += 100 + profile.row_bytes // 8
        if self.weight > _CACHE_WEIGHT:
            self.clear()
            self.weight = 0
        self[encoded] = profile
        return profile


profiles = _Profiles()


def profile_of(kind: int, experts: Experts, parts: int, asked: LearnerSettings, chosen: Iterable[str]) -> Profile:
    chosen = sorted({"epsilon", "rule"}.intersection(chosen))
    return profiles[orjson.dumps([kind, experts, parts, asked.model_dump(exclude_defaults=True), chosen])]


def split(record: bytes) -> tuple[bytes, Profile, bytes]:
    """A stored learner's row, profile and sources."""
    end = _ROW_START + _unpack_header(record)[2]
    encoded, _, sources = record[end:].partition(b"\n")
    try:
        profile = profiles[encoded]
        if not record.startswith(profile.header):  # Kernels do not check bounds.
            raise ValueError
    except (ValueError, TypeError, ArithmeticError, LookupError, struct.error):
        raise state.Damaged("it is damaged: its numbers, experts and settings do not fit together") from None
    return record[_ROW_START:end], profile, sources
