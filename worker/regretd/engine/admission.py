"""Whether an event suits its learner, and the profile that the learner has once it is applied. Nothing changes here."""

from collections.abc import Collection
from typing import Any

from regretd.contract.events import Parsed
from regretd.contract.rejections import shown, too_large
from regretd.contract.settings import LearnerSettings
from regretd.engine.profile import KINDS, Experts, Profile, profile_of
from regretd.engine.workbench import Learner, Workbench
from regretd.errors import BadEvent
from regretd.learning import layout as at

_FEEDBACK = {
    at.UNDECIDED: "losses, loss or forecasts",
    at.EXPERTS: "losses",
    at.BANDIT: "loss",
    at.FORECASTS: "forecasts and outcome",
    at.MATRIX: "matrix or vector",
}


def admit(
    bench: Workbench, learner: Learner, event: Parsed, kind: int, experts: int | Collection[str] | None
) -> Profile:
    """`kind` is UNDECIDED if any scalar kind will do. `experts` is the event's size or names, if it shows them."""
    profile = learner.profile
    if profile is None:
        return _first_profile(bench, learner, event.get("settings"), kind, experts)
    if kind != profile.kind:
        if at.MATRIX in (kind, profile.kind) or at.UNDECIDED not in (kind, profile.kind):
            remedy = f"send it {_FEEDBACK[profile.kind]}, or use another key"
            raise BadEvent("wrong_kind", f"this learner's kind is {KINDS[profile.kind]}; {remedy}")
        if kind != at.UNDECIDED:
            profile = profile.but(kind=kind)
    if "settings" in event:
        check_settings(profile, event["settings"])
    if type(experts) is int:
        if experts != profile.size or profile.names:
            raise _wrong_shape(profile, f"size {experts}")
    elif experts is not None:
        return _with_names(bench, profile, experts)  # type: ignore[arg-type]
    return profile


def admit_existing(bench: Workbench, learner: Learner, event: Parsed) -> Profile:
    """For an event that suits every kind, and creates none."""
    return admit(bench, learner, event, learner.profile.kind if learner.profile else at.UNDECIDED, None)


def shape_of(per_expert: list[Any] | dict[str, Any]) -> int | Collection[str]:
    return len(per_expert) if type(per_expert) is list else per_expert.keys()  # type: ignore[union-attr]


def names_in(subset: list[Any]) -> Collection[str] | None:
    """None if the subset is of indices. It is never of both."""
    return dict.fromkeys(subset).keys() if type(subset[0]) is str else None


def check_settings(profile: Profile, given: LearnerSettings | None) -> None:
    for name in sorted(given.model_fields_set if given else ()):
        value, held = getattr(given, name), getattr(profile.settings, name)
        if value != held and not (value is None and getattr(profile.asked, name) is None):
            remedy = "leave it out, change it with configure if it can be, or delete the learner first"
            raise BadEvent("settings_conflict", f"settings.{name} is {value}, but this learner has {held}; {remedy}")


def check_size(bench: Workbench, kind: int, size: int, new_names: Collection[str]) -> None:
    if size == 0:
        raise BadEvent("wrong_shape", "the event has no expert; give at least one")
    if kind == at.MATRIX and size > bench.limits.max_dimension:
        raise too_large(bench.limits, f"the dimension is {size}", "max_dimension")
    if kind != at.MATRIX and size > bench.limits.max_experts:
        raise too_large(bench.limits, f"the learner would have {size} experts", "max_experts")
    for name in new_names:
        bench.check_name("the name", name)


def _first_profile(
    bench: Workbench, learner: Learner, given: LearnerSettings | None, kind: int, shape: int | Collection[str] | None
) -> Profile:
    if shape is None:
        remedy = 'first send a round, or an ask with names, {"experts": n} or {"dimension": n}'
        raise BadEvent("unknown_learner", f"there is no learner {shown(learner.key.decode())}; {remedy}")
    experts: Experts = shape if isinstance(shape, int) else tuple(shape)
    if given is None and (known := bench.first_profiles.get((kind, experts))):
        return known
    size, names = (experts, ()) if isinstance(experts, int) else (len(experts), experts)
    check_size(bench, kind, size, names)
    if given is None:
        return bench.first_profiles.setdefault((kind, experts), profile_of(kind, experts, 1, bench.defaults, ()))
    chosen = {name: getattr(given, name) for name in given.model_fields_set}
    return profile_of(kind, experts, 1, bench.defaults.model_copy(update=chosen), chosen)


def _with_names(bench: Workbench, profile: Profile, names: Collection[str]) -> Profile:
    if not profile.names:
        raise _wrong_shape(profile, "named experts")
    if profile.positions.keys() >= names:  # type: ignore[operator]
        return profile
    new = tuple(name for name in names if name not in profile.positions)
    check_size(bench, profile.kind, profile.size + len(new), new)
    return profile.but(experts=profile.names + new)


def _wrong_shape(profile: Profile, given: str) -> BadEvent:
    if profile.kind == at.MATRIX:
        held = f"dimension {profile.size}"
    else:
        held = f"experts named {shown(profile.names)}" if profile.names else f"a list of {profile.size} experts"
    return BadEvent("wrong_shape", f"the event has {given}, but this learner has {held}; match it, or use another key")
