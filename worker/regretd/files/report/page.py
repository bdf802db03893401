"""What goes on the page. Its size does not grow with the rounds, the experts or the keys."""

import re
from dataclasses import dataclass

import jinja2
from markupsafe import Markup, escape

from regretd.files.report import measures
from regretd.files.report.findings import Section
from regretd.files.report.plots import Plot, plots_of
from regretd.files.report.story import LEARNER, OWN, USUALLY, ExpertStory, Story, is_usual
from regretd.files.report.study import Study
from regretd.files.report.verdicts import appraise, compare, in_units

KEYS_PLOTTED = 6  # on the whole page, unless there are more sections than that
EXPERTS_LISTED = 30
TITLES = {
    "experts": "Experts",
    "matrix": "Matrix learners",
    "bandit": "Routing",
    "log": "Logged choices",
    "forecasts": "Forecasts",
}


@dataclass(frozen=True)
class Origin:
    """Where the page comes from, and how to act on it."""

    files: list[str]
    run_command: str
    export_command: str


@dataclass(frozen=True)
class Detail:
    key: str
    reason: str
    verdict: str
    plots: list[Plot]


def render(study: Study, sections: list[Section], origin: Origin) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__.rpartition(".")[0], "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=measures.number, label=measures.label, count="{:,.0f}".format, in_units=in_units)
    environment.filters.update(
        details=lambda section: _details(section, KEYS_PLOTTED // len(sections)), caveats=_caveats
    )
    environment.filters.update(with_flags=_with_flags)
    environment.globals.update(titles=TITLES, experts_listed=EXPERTS_LISTED, usually=f"{USUALLY:.0%}")
    return environment.get_template("page.html").render(study=study, origin=origin, sections=sections)


def _details(section: Section, most: int) -> list[Detail]:
    def lead_over(role: str, story: Story) -> float:
        return float((story.rivals()[role] - story.column(LEARNER))[:, OWN].sum())

    stories, judge = section.stories, appraise if section.kind == "log" else compare
    notable = {max(stories, key=lambda story: story.trace.rounds): "Most rounds"}
    if section.kind != "log":
        notable.setdefault(max(stories, key=lambda story: lead_over("uniform", story)), "Best against the uniform mix")
        notable.setdefault(min(stories, key=lambda story: lead_over("best", story)), "Worst against its best expert")
    return [
        Detail(story.key, reason, judge([story], section.measures).verdict, plots_of(story))
        for story, reason in [*notable.items()][: max(most, 1)]
    ]


def _with_flags(sentences: str) -> Markup:
    return Markup(re.sub(r"--[a-z-]+( \d+)?", r"<code>\g<0></code>", escape(sentences)))


def _caveats(section: Section) -> tuple[bool, bool, bool]:
    """Whether some learner knew something before the files, some expert missed a round, and some missed too many."""
    named = [story for story in section.stories if isinstance(story, ExpertStory)]
    return (
        any(story.trace.marks[-1].decision.round - 1 > story.trace.rounds for story in section.stories),
        any(story.presence.min() < story.trace.rounds for story in named),
        any(not is_usual(story.presence).all() for story in named),
    )
