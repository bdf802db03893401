"""The report's figures and sentences, which the page and the JSON both give."""

from dataclasses import dataclass
from typing import Any

import orjson

from regretd.engine.transcript import LOGGED
from regretd.files.report.advice import Advice, advise
from regretd.files.report.measures import Gap, Measure, label, measures_of, number
from regretd.files.report.stories import Subject
from regretd.files.report.story import Story
from regretd.files.report.study import LATER, LATER_KEYS, Study
from regretd.files.report.verdicts import IN_WORDS, Appraisal, Comparison, appraise, compare
from regretd.learning import layout as at

KEYS_LISTED = 30
KINDS = (*at.KINDS, "log")


@dataclass(frozen=True)
class Later:
    """What becomes of the learner if outcomes come later than was assumed."""

    delay: int
    keys: int  # that were tried
    figure: float
    gap: Gap  # against a uniform mix, or the logged policy


@dataclass(frozen=True)
class Section:
    kind: str
    stories: list[Story]
    measures: tuple[Measure, ...]
    summary: Comparison | Appraisal
    timing: str
    later: Later | None
    keys: dict[str, Comparison | Appraisal]  # the busiest, if there are several
    advice: Advice | None


def sections_of(study: Study) -> list[Section]:
    """The one with the most rounds first."""
    sections = [_section(study, subject, stories) for subject, stories in study.stories.by_subject().items()]
    return sorted(sections, key=lambda section: -section.summary.rounds)


def _section(study: Study, subject: Subject, stories: list[Story]) -> Section:
    measures = measures_of(subject, stories, rewards=study.replay.options.meaning == "rewards")
    judge = appraise if subject.kind == LOGGED else compare
    summary, busiest = judge(stories, measures), sorted(stories, key=lambda story: -story.trace.rounds)[:KEYS_LISTED]
    later = None
    if tried := study.tried_later(stories):
        later = _later(study, subject, tried, summary if tried == stories else judge(tried, measures), measures[0])
    keys = {story.key: judge([story], measures) for story in busiest} if len(stories) > 1 else {}
    advice = None if subject.kind == LOGGED else advise(study, subject, stories, measures[0])
    timing = "" if subject.kind == at.MATRIX else _timing(study, later, measures[0], summary)
    return Section(KINDS[subject.kind], stories, measures, summary, timing, later, keys, advice)


def _later(
    study: Study, subject: Subject, stories: list[Story], summary: Comparison | Appraisal, measure: Measure
) -> Later | None:
    trace = study.later[study.replay.settings.half_life].traces[subject]
    weight, loss = trace.sums.sum(axis=0)
    if trace.rounds != summary.rounds or not weight:
        return None
    figure = measure.of(loss * trace.rounds / weight, stories)
    if isinstance(summary, Comparison):
        rival = summary.rivals["uniform"].figures[measure.name]
    elif summary.gap:
        rival = measure.convert(summary.logged.mean_loss, 1)
    else:
        return None
    return Later(LATER, len(stories), figure, measure.gap(figure, rival))


def _timing(study: Study, later: Later | None, measure: Measure, summary: Comparison | Appraisal) -> str:
    options = study.replay.options
    if not study.has_tables:
        return "Each outcome was learnt where its event stands in the files, and no sooner."
    if options.goes_by_time:
        made = f"Rows were played by when they were made ({label(options.made_column or '')})"
        if options.known_column:
            return f"{made}, and each outcome was learnt only once it was known ({label(options.known_column)})."
        return f"{made}. This assumes that their outcomes were known before any later row; if not, give --known-column."
    if options.delay is not None:
        rows = f"after {options.delay:,} more of its key's rows" if options.delay else "before its key's next row"
        return f"Each outcome was learnt {rows}, as --delay says."
    words = "This assumes that each outcome was known before its key's next row."
    if later:
        rival = "the logged policy" if isinstance(summary, Appraisal) else IN_WORDS["uniform"]
        words += f" If outcomes come {later.delay} rows later, the {measure.in_words}"
        words += f" of the first {later.keys:,} keys" * (later.keys >= LATER_KEYS) + f" is {number(later.figure)}:"
        words += f" {later.gap.against(rival)}."
    return f"{words} To say when outcomes come, give --delay, or --made-column and --known-column."


def as_json(study: Study, sections: list[Section], files: list[str]) -> bytes:
    """A table has one section, so the first stands at the top."""
    first, *others = [*map(_as_data, sections)] or [{}]
    events = {"files": files, "accepted": study.accepted, "rejected": study.replay.rejected}
    return orjson.dumps(
        events | first | {"other_kinds": others},
        option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY,
    )


def _as_data(section: Section) -> dict[str, Any]:
    head = {"kind": section.kind, "measure": section.measures[0].name, "keys": len(section.stories)}
    rest = {"timing": section.timing, "later": section.later, "advice": section.advice, "busiest_keys": section.keys}
    return head | vars(section.summary) | rest
