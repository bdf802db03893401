"""A learner's profile: its kind, its rule and the settings in force."""

import math
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from regretd.contract.settings import LearnerSettings
from regretd.engine import text
from regretd.errors import BadEvent
from regretd.jit import Floats
from regretd.jit.structs import address_of
from regretd.learning import layout as at
from regretd.learning.layout import KINDS
from regretd.learning.rule import Rule, all_rules, rule_names

RESOLVED = ("epsilon", "rule", "range")  # The settings whose values in force may differ from those asked for
CHOICES = ("epsilon", "rule", "shares")  # Those that are refused if a sender chose them and they do not suit the kind
ROUTERS = (at.UNDECIDED, at.BANDIT)
_RETIRED_KEPT = 64

_LOSS_FUNCTIONS = {"square": at.SQUARE, "absolute": at.ABSOLUTE, "pinball": at.PINBALL}


@dataclass(frozen=True)
class Profile:
    """Its seed is left to the record, so that learners that differ only in their seeds share one."""

    kind: int
    settings: LearnerSettings
    asked: LearnerSettings  # The worker's defaults, under the settings of the event that created the learner
    chosen: tuple[str, ...]  # Which of CHOICES its senders gave
    parts: int = 1
    retired: tuple[str, ...] = ()  # A router's latest, so that reports still on their way do not bring them back

    @classmethod
    def resolved(cls, kind: int, asked: LearnerSettings, chosen: Collection[str]) -> Profile:
        """A default that does not suit the kind gives way; what the sender chose never does."""
        rules, epsilon = rule_names(kind), asked.epsilon
        rule: str | None = asked.rule
        rule_chosen = "rule" in chosen and rule is not None
        if "epsilon" not in chosen and ("hedge" not in rules or (rule_chosen and rule != "hedge")):
            epsilon = None
        doubtful = "epsilon" in chosen or rule not in rule_names(at.EXPERTS)
        if not rule_chosen and (rule not in rules or (doubtful and (rule == "hedge") == (epsilon is None))):
            rule = "hedge" if epsilon else rules[0]

        if epsilon and "hedge" not in rules:
            raise _conflict(f"settings.epsilon is {epsilon}, but a {KINDS[kind]} learner tunes itself; leave it out")
        if rule not in rules:
            raise _conflict(f"settings.rule is {rule}, which a {KINDS[kind]} learner lacks; use {' or '.join(rules)}")
        if (rule == "hedge") != bool(epsilon):
            fact = f"settings.rule is {rule} and epsilon is {epsilon}"
            raise _conflict(f"{fact}; give epsilon with hedge, and only with it")
        if "shares" in chosen:
            _check_shares(kind, asked.shares)
        asked = _checked(asked.model_copy(update={"seed": 0, "shares": asked.shares if kind in ROUTERS else None}))
        in_force = {"epsilon": epsilon, "rule": rule, "range": asked.range or ((0.0, 1.0) if epsilon else None)}
        return cls(kind, asked.model_copy(update=in_force), asked, tuple(name for name in CHOICES if name in chosen))

    def configured(self, changes: dict[str, Any]) -> Profile:
        asked = _checked(self.asked.model_copy(update=changes))
        _check_shares(self.kind, asked.shares)
        chosen = tuple(name for name in CHOICES if name in self.chosen or name in changes)
        return replace(self, settings=self.settings.model_copy(update=changes), asked=asked, chosen=chosen)

    def after(self, retiring: Iterable[str] = (), joining: Collection[bytes] = ()) -> Profile:
        retired = (*(name for name in self.retired if name.encode() not in joining), *retiring)[-_RETIRED_KEPT:]
        return replace(self, retired=retired) if self.kind in ROUTERS and retired != self.retired else self

    def check_repeated(self, given: LearnerSettings, seed: int) -> None:
        for name in sorted(given.model_fields_set):
            value, held = getattr(given, name), seed if name == "seed" else getattr(self.settings, name)
            if value != held and not (value is None and getattr(self.asked, name) is None):
                remedy = "leave it out, change it with configure if it can be, or delete the learner first"
                raise _conflict(f"settings.{name} is {value}, but this learner has {held}; {remedy}")

    @cached_property
    def rule(self) -> Rule:
        """An undecided learner has learnt nothing, so that any rule serves it alike."""
        kind, name = self.kind, str(self.settings.rule)
        if kind == at.UNDECIDED:
            kind, name = at.EXPERTS, "hedge" if self.settings.epsilon else "adahedge"
        normalizes = kind == at.MATRIX and (self.settings.normalize or name == "hedge")
        return all_rules()[kind, name, self.parts, normalizes]

    def blank_row(self, size: int) -> Floats:
        low, high = self.settings.range or (0, 1)
        return self.rule.blank(size, self.settings.epsilon or 0, high - low)

    @property
    def blames(self) -> bool:
        """Whether an evicted request counts as `missing_loss`, which makes an undecided learner a bandit."""
        may_route = all(
            getattr(self.asked, name) in (None, *rule_names(at.BANDIT)) for name in {*self.chosen} - {"shares"}
        )
        return self.settings.missing_loss is not None and self.kind in ROUTERS and may_route

    @cached_property
    def plan(self) -> bytes:
        """This compiles the rule, if it is the first to use it."""
        rule, settings = self.rule, self.settings
        (low, high), shares = settings.range or (-math.inf, math.inf), settings.shares or {}
        fields = settings.model_dump() | {
            **{name: address_of(function) for name, function in rule.kernels.items()},
            "numbers": rule.header,
            "vectors": len(rule.vectors),
            "matrices": len(rule.matrices),
            "notes": rule.notes,
            "normalize": rule.normalizes,
            "parts": self.parts,
            "shares": len(shares),
            "top": settings.top or 0,
            "loss_function": _LOSS_FUNCTIONS[settings.loss_function],
            "epsilon": settings.epsilon or 0,
            "low": low,
            "high": high,
            "decay": 2 ** (-1 / settings.half_life) if settings.half_life else 1,
            "missing_loss": settings.missing_loss if self.blames else math.nan,
        }
        plan = np.array(tuple(fields.get(name, 0) for name in at.PLAN.names or ()), at.PLAN)
        bounds = [(_position(name), share.get("min", 0), share.get("max", 1)) for name, share in shares.items()]
        return plan.tobytes() + np.array(bounds, float).tobytes() + text.joined(shares)


def _position(name: str) -> int:
    """In a list of experts."""
    return int(name) if re.fullmatch(r"0|[1-9][0-9]{0,8}", name) else text.NOWHERE


def _check_shares(kind: int, shares: object) -> None:
    if shares and kind not in ROUTERS:
        raise _conflict(f"shares are for routing, but this learner's kind is {KINDS[kind]}; leave them out")


def _checked(asked: LearnerSettings) -> LearnerSettings:
    if asked.range and asked.missing_loss is not None and not asked.range[0] <= asked.missing_loss <= asked.range[1]:
        raise _conflict(f"missing_loss is {asked.missing_loss}; keep it within the range {list(asked.range)}")
    return asked


def _conflict(message: str) -> BadEvent:
    return BadEvent("settings_conflict", message)
