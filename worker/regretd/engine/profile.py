"""A learner's profile: its kind, its rule and the settings in force."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from regretd.contract.settings import LearnerSettings
from regretd.errors import BadEvent
from regretd.jit import Floats
from regretd.jit.structs import address_of
from regretd.learning import layout as at
from regretd.learning.layout import KINDS
from regretd.learning.rule import Rule, all_rules, rule_names

RESOLVED = ("epsilon", "rule", "range")  # The settings whose values in force may differ from those asked for

_LOSS_FUNCTIONS = {"square": at.SQUARE, "absolute": at.ABSOLUTE, "pinball": at.PINBALL}


@dataclass(frozen=True)
class Profile:
    """Its seed is left to the record, so that learners that differ only in their seeds share one."""

    kind: int
    settings: LearnerSettings
    asked: LearnerSettings  # The worker's defaults, under the settings of the event that created the learner
    chosen: tuple[str, ...]  # Whether that event gave the epsilon, and the rule
    parts: int = 1

    @classmethod
    def resolved(cls, kind: int, asked: LearnerSettings, chosen: Collection[str]) -> "Profile":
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
        asked = _checked(asked.model_copy(update={"seed": 0}))
        in_force = {"epsilon": epsilon, "rule": rule, "range": asked.range or ((0.0, 1.0) if epsilon else None)}
        return cls(kind, asked.model_copy(update=in_force), asked, tuple(sorted({"epsilon", "rule"} & {*chosen})))

    def configured(self, changes: dict[str, Any]) -> "Profile":
        asked = _checked(self.asked.model_copy(update=changes))
        return replace(self, settings=self.settings.model_copy(update=changes), asked=asked)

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
        may_route = all(getattr(self.asked, name) in (None, *rule_names(at.BANDIT)) for name in self.chosen)
        return self.settings.missing_loss is not None and self.kind in (at.UNDECIDED, at.BANDIT) and may_route

    @cached_property
    def plan(self) -> bytes:
        """This compiles the rule, if it is the first to use it."""
        rule, settings = self.rule, self.settings
        low, high = settings.range or (-math.inf, math.inf)
        fields = settings.model_dump() | {
            **{name: address_of(function) for name, function in rule.kernels.items()},
            "numbers": rule.header,
            "vectors": len(rule.vectors),
            "matrices": len(rule.matrices),
            "notes": rule.notes,
            "normalize": rule.normalizes,
            "parts": self.parts,
            "top": settings.top or 0,
            "loss_function": _LOSS_FUNCTIONS[settings.loss_function],
            "epsilon": settings.epsilon or 0,
            "low": low,
            "high": high,
            "decay": 2 ** (-1 / settings.half_life) if settings.half_life else 1,
            "missing_loss": settings.missing_loss if self.blames else math.nan,
        }
        return np.array(tuple(fields.get(name, 0) for name in at.PLAN.names or ()), at.PLAN).tobytes()


def _checked(asked: LearnerSettings) -> LearnerSettings:
    if asked.range and asked.missing_loss is not None and not asked.range[0] <= asked.missing_loss <= asked.range[1]:
        raise _conflict(f"missing_loss is {asked.missing_loss}; keep it within the range {list(asked.range)}")
    return asked


def _conflict(message: str) -> BadEvent:
    return BadEvent("settings_conflict", message)
