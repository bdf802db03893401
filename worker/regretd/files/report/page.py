"""What goes on the page. Its size does not grow with the rounds, the experts or the keys."""

from collections import defaultdict
from dataclasses import dataclass

import jinja2
import numpy as np

from regretd.files.report import findings
from regretd.files.report.findings import Comparison, Measure
from regretd.files.report.plots import Plot, plots_of
from regretd.files.report.scores import OWN, ExpertScores
from regretd.files.report.story import Story
from regretd.files.report.study import Study

KEYS_LISTED = 30
KEYS_PLOTTED = 6  # on the whole page, unless there are more sections than that
WORTH_CHANGING = 0.005
TITLES = {"experts": "Experts", "matrix": "Matrix learners", "bandit": "Bandit routing", "forecasts": "Forecasts"}


@dataclass(frozen=True)
class Origin:
    """Where the page comes from, and how to act on it."""

    files: list[str]
    rewards: bool
    run_command: str
    export_command: str


@dataclass(frozen=True)
class Detail:
    reason: str
    comparison: Comparison
    plots: list[Plot]


@dataclass(frozen=True)
class Trial:
    half_life: float | None
    figure: float
    best_on: int  # keys
    is_current: bool


@dataclass(frozen=True)
class Section:
    title: str
    summary: Comparison
    keys: list[Comparison]
    details: list[Detail]
    trials: list[Trial]
    better_trial: Trial | None
    has_gaps: bool


def render(study: Study, origin: Origin) -> str:
    groups: defaultdict[tuple[str, tuple[Measure, ...], bool], list[Story]] = defaultdict(list)
    for story in study.stories:
        groups[story.kind, findings.measures_of(story, origin.rewards), bool(story.scores.rivals())].append(story)
    sections = [
        _section(study, TITLES[kind], stories, measures, plotted=max(1, KEYS_PLOTTED // len(groups)))
        for (kind, measures, _), stories in groups.items()
    ]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__.rpartition(".")[0], "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=findings.number, label=findings.label, margin=findings.margin, count="{:,}".format
    )
    return environment.get_template("page.html").render(study=study, origin=origin, sections=sections)


def _section(study: Study, title: str, stories: list[Story], measures: tuple[Measure, ...], plotted: int) -> Section:
    notable = list(_notable(stories).items())[:plotted]
    busiest = sorted(stories, key=lambda story: -story.trace.rounds)[:KEYS_LISTED]
    trials = _trials(study, [story for story in stories if story.follows_defaults], measures[0])
    return Section(
        title,
        summary=Comparison(stories, measures),
        keys=[Comparison([story], measures) for story in busiest] if len(stories) > 1 else [],
        details=[Detail(reason, Comparison([story], measures), plots_of(story)) for story, reason in notable],
        trials=trials,
        better_trial=_better_trial(trials, measures[0]),
        has_gaps=any(isinstance(story.scores, ExpertScores) and story.scores.has_gaps for story in stories),
    )


def _notable(stories: list[Story]) -> dict[Story, str]:
    def lead_over(role: str, story: Story) -> float:
        return float(story.scores.rivals()[role][OWN] - story.scores.learner[OWN])

    notable = {max(stories, key=lambda story: story.trace.rounds): "Most rounds"}
    if stories[0].scores.rivals():
        notable.setdefault(max(stories, key=lambda story: lead_over("uniform", story)), "Best against the uniform mix")
        notable.setdefault(min(stories, key=lambda story: lead_over("best", story)), "Worst against its best expert")
    return notable


def _trials(study: Study, stories: list[Story], measure: Measure) -> list[Trial]:
    if not stories:
        return []
    losses = study.loss_by_half_life(stories)
    least = np.min(list(losses.values()), axis=0)
    return [
        Trial(
            half_life,
            figure=measure.convert(sum(totals), measure.extent(stories)),
            best_on=int(np.isclose(totals, least, rtol=1e-9, atol=0).sum()),
            is_current=half_life == study.settings.half_life,
        )
        for half_life, totals in losses.items()
    ]


def _better_trial(trials: list[Trial], measure: Measure) -> Trial | None:
    if not trials:
        return None
    current = next(trial for trial in trials if trial.is_current)
    best = (max if measure.more_is_better else min)(trials, key=lambda trial: trial.figure)
    return best if abs(best.figure - current.figure) > WORTH_CHANGING * abs(current.figure) else None
