"""The learner against its rivals, or against a log, pooled over some keys of one subject."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from regretd.files.report.logs import Estimate, Log, LogStory
from regretd.files.report.measures import Gap, Measure, label, number, over
from regretd.files.report.story import EXPERTS, LEARNER, OWN, TIE, ExpertStory, Name, Story, is_usual
from regretd.files.report.trace import is_noise
from regretd.jit import Floats

TITLES = {"uniform": "Uniform mix", "median": "Median", "leader": "Follow the leader"}
IN_WORDS = {"uniform": "a uniform mix", "median": "the median", "leader": "following the leader"}


@dataclass(frozen=True)
class Rival:
    title: str
    expert: Name | None
    figures: dict[str, float]
    gap: Gap
    keys_behind: int  # on which the learner is ahead of it


@dataclass(frozen=True)
class Comparison:
    verdict: str
    rounds: int
    served_rounds: int
    learner: dict[str, float]
    rivals: dict[str, Rival]


def compare(stories: list[Story], measures: tuple[Measure, ...]) -> Comparison:
    own, first = [story.column(LEARNER) for story in stories], measures[0]
    sizes = [story.trace.sizes for story in stories]

    def figures(losses: list[Floats]) -> dict[str, float]:
        totals = np.concatenate(losses).sum(axis=0)
        return {measure.name: measure.of(totals[measure.way], stories) for measure in measures}

    def rival(title: str, expert: Name | None, losses: list[Floats]) -> Rival:
        gains = [(theirs - ours)[:, OWN] for theirs, ours in zip(losses, own, strict=True)]
        behind = sum(gain.sum() > TIE * abs(ours[:, OWN].sum()) for gain, ours in zip(gains, own, strict=True))
        theirs = figures(losses)
        gap = first.gap(learner[first.name], theirs[first.name], is_noise([*zip(gains, sizes, strict=True)]))
        return Rival(title, expert, theirs, gap, int(behind))

    learner, by_story = figures(own), [story.rivals() for story in stories]
    losses = {role: [each[role] for each in by_story] for role in by_story[0]}
    named = [story for story in stories if isinstance(story, ExpertStory)]
    noun, rivals = "expert" if named else "direction", {}
    if len(stories) > 1:
        rivals["best_of_each"] = rival(f"Each key's best {noun}, in hindsight", None, losses["best"])
    else:
        rivals["best"] = rival(f"Best single {noun}, in hindsight", named[0].best if named else None, losses["best"])
    if len(named) > 1 and (best := _best_for_all(named)) is not None:
        rivals["best"] = rival("Best expert for all keys, in hindsight", best, [each.expert(best) for each in named])
    rivals |= {role: rival(title, None, losses[role]) for role, title in TITLES.items() if role in losses}

    served = sum(story.served for story in stories)
    subject = f"the {first.in_words} of what was served" if served else f"the learner's {first.in_words}"
    verdict = f"{over(stories)}, {subject} was {number(learner[first.name])}: {_standing(rivals, noun)}"
    return Comparison(verdict, sum(story.trace.rounds for story in stories), int(served), learner, rivals)


def _standing(rivals: dict[str, Rival], noun: str) -> str:
    if best := rivals.get("best"):
        name = f"the best single {noun} in hindsight" + ("" if best.expert is None else f" ({label(best.expert)})")
    else:
        best, name = rivals["best_of_each"], f"each key's best {noun} in hindsight"
    words = f"{best.gap.against(name)}, and {rivals['uniform'].gap.against(IN_WORDS['uniform'])}."
    for role in ("median", "leader"):
        if (
            role in rivals
            and (gap := rivals[role].gap).verdict == "worse"
            and gap.is_clear
            and gap != rivals["uniform"].gap
        ):
            words += f" It was {gap.against(IN_WORDS[role])}."
    return words


def _best_for_all(stories: list[ExpertStory]) -> Name | None:
    """None if the keys have too few experts in common."""
    excess: Counter[Name] = Counter()
    presence: Counter[Name] = Counter()
    for story in stories:
        totals = story.trace.sums[:, OWN].sum(axis=0)
        excess.update(dict(zip(story.positions, (totals[EXPERTS:] - totals[LEARNER]).tolist(), strict=True)))
        presence.update(dict(zip(story.positions, story.presence.tolist(), strict=True)))
    usual = is_usual(np.array([*presence.values(), sum(story.presence.max() for story in stories)]))
    return min((name for name, fit in zip(presence, usual, strict=False) if fit), key=excess.__getitem__, default=None)


@dataclass(frozen=True)
class Appraisal:
    verdict: str
    rounds: int
    logged: Estimate
    learner: Estimate
    gap: Gap | None  # None if the log cannot tell
    experts: dict[Name, Estimate]  # best first
    confounded: list[Name]


def appraise(stories: list[Story], measures: tuple[Measure, ...]) -> Appraisal:
    log, measure = Log([story for story in stories if isinstance(story, LogStory)]), measures[0]
    logged, learner, gap = log.logged, log.learner, None
    experts = dict(sorted(log.experts.items(), key=lambda item: (bool(item[1].doubt), item[1].mean_loss)))

    def in_words(estimate: Estimate) -> str:
        mean, low, high = in_units(estimate, measure)
        return f"{number(mean)} ({number(low)} to {number(high)})"

    old = measure.convert(logged.mean_loss, 1)
    words = [f"{over(stories)}, the logged policy's {measure.in_words} was {number(old)}."]
    if not any(story.served for story in stories):
        words.append("Its choices were the learner's own.")
    elif learner.doubt:
        words.append(f"The log cannot tell what the learner's would have been: {learner.doubt}.")
    else:
        gap = measure.gap(measure.convert(learner.mean_loss, 1), old, log.gain_is_noise)
        words.append(f"The learner's would have been about {in_words(learner)}: {gap.against('the logged policy')}.")
    told = [(name, estimate) for name, estimate in experts.items() if not estimate.doubt]
    if told:
        (name, best), *others = told
        close = sum(other.low <= best.high for _, other in others)
        doubt = f", but {close:,} other{' is' if close == 1 else 's are'} within noise of it" * bool(close)
        words.append(f"The best single expert seems to be {label(name)}, at {in_words(best)}{doubt}.")
    if untold := len(experts) - len(told):
        words.append(
            f"The log cannot tell what {f'{untold:,} of the' if told else 'any of the'} experts would have done."
        )
    return Appraisal(" ".join(words), int(logged.effective_rounds), logged, learner, gap, experts, log.confounded)


def in_units(estimate: Estimate, measure: Measure) -> tuple[float, float, float]:
    """Its mean, and the ends of its interval."""
    low, high = sorted(measure.convert(end, 1) for end in (estimate.low, estimate.high))
    return measure.convert(estimate.mean_loss, 1), low, high
