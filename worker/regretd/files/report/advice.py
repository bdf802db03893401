"""Whether another half-life would do better. The earlier rounds pick one, and only the later ones may vouch for it."""

from dataclasses import dataclass

from regretd.files.report.measures import Measure
from regretd.files.report.stories import Subject
from regretd.files.report.story import Story
from regretd.files.report.study import LATER, LOSS, Study, Trials
from regretd.files.report.trace import Trace, is_noise

WORTH_CHANGING = 0.005

HalfLife = float | None


@dataclass(frozen=True)
class Tried:
    half_life: HalfLife
    figure: float
    is_current: bool
    is_advised: bool


@dataclass(frozen=True)
class Advice:
    verdict: str
    tried: list[Tried]  # shortest memory first


def advise(study: Study, subject: Subject, stories: list[Story], measure: Measure) -> Advice:
    if any(story.served or story.cast.profile.settings.center for story in stories):
        # A mean that forgets leaves less variance to capture, so that the figures would not compare.
        return Advice("These events cannot tell, since they say what was served, or centre their vectors.", [])
    current, traces = study.replay.settings.half_life, _complete(study.trials, subject, stories)
    later = _complete(study.later, subject, late := study.tried_later(stories))
    pick = min(reversed(traces), key=lambda each: traces[each].sums[: len(traces[each].sums) // 2, LOSS].sum())
    setting = f"--half-life {pick:g}" if pick else "no half-life"

    def gain(tried: dict[HalfLife, Trace], stories: list[Story]) -> float:
        """In the later rounds, or 0 if that is within noise."""
        half, rounds = len(tried[current].sums) // 2, tried[current].rounds
        new, old = (tried[half_life].sums[half:, LOSS] for half_life in (pick, current))
        sizes = tried[current].sizes[half:]
        with_it, without = (measure.of(each.sum() * rounds / sizes.sum(), stories) for each in (new, old))
        return 0.0 if is_noise([(old - new, sizes)]) else measure.gap(with_it, without).lead or 0.0

    if len({trace.sums[:, LOSS].sum() for trace in traces.values()}) == 1:
        return Advice(
            "None made any difference. A learner that is restored, or whose events set one, keeps its own.", []
        )
    is_advised = False
    if pick == current:
        verdict = "No. None that was tried did better in the first half of the rounds."
    elif (lead := gain(traces, stories)) < WORTH_CHANGING:
        verdict = "No. The one that led in the first half of the rounds was not clearly better in the second."
    elif late and {pick, current} <= later.keys() and gain(later, late) <= 0:
        verdict = (
            f"That depends on the timing: another does better as assumed, but not if outcomes come {LATER} rows later. "
            "Say when they come, with --delay, to get advice."
        )
    else:
        is_advised = True
        verdict = (
            f"Use {setting}. It led in the first half of the rounds, and was then {lead:.1%} better in the second."
        )
    tried = [
        Tried(each, measure.of(traces[each].sums[:, LOSS].sum(), stories), each == current, is_advised and each == pick)
        for each in sorted(traces, key=lambda half_life: half_life or float("inf"))
    ]
    return Advice(verdict, tried)


def _complete(trials: Trials, subject: Subject, stories: list[Story]) -> dict[HalfLife, Trace]:
    """An event that repeats its settings may be rejected under another default."""
    rounds = sum(story.trace.rounds for story in stories)
    return {each: trial.traces[subject] for each, trial in trials.items() if trial.traces[subject].rounds == rounds}
