"""Everything that the report needs, gathered in one pass over the files."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from regretd.contract.state import SEPARATOR
from regretd.engine.engine import Engine
from regretd.engine.events import Events
from regretd.engine.transcript import LOGGED, REQUEST, Transcript
from regretd.files.batch import Batch
from regretd.files.replay import Replay
from regretd.files.report.logs import learner_weights
from regretd.files.report.stories import Stories, Subject
from regretd.files.report.story import Story
from regretd.files.report.trace import Trace
from regretd.files.rounds import Rounds, numbered

SHORT_HALF_LIVES = (30.0, 300.0)  # Those that may win only because outcomes come promptly
HALF_LIVES = (*SHORT_HALF_LIVES, 3000.0, None)
LATER = 24  # Rows: what is tried where a table does not say when its outcomes were known
LATER_KEYS = 1000  # Each holds that many rows in waiting, so only the first keys are tried.
BLOCKS = 256
WEIGHT, LOSS = range(2)


class Trial:
    """What one engine's learners lost in all, by subject. Only a log's rounds have weights other than 1."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.traces: defaultdict[Subject, Trace] = defaultdict(lambda: Trace(2))

    def play(self, events: Events) -> None:
        for transcript in self.engine.transcribe(events.take(np.arange(len(events)))):  # A copy, for its rejections
            self.add(transcript)
            self.engine.table.commit()

    def add(self, transcript: Transcript) -> None:
        lines = transcript.lines
        subjects = lines["kind"] << 8 | lines["loss_function"]
        for number in np.flatnonzero(np.bincount(subjects)).tolist():
            if (subject := Subject(*divmod(number, 1 << 8))).kind != REQUEST:
                chosen = np.flatnonzero(subjects == number)
                weights = learner_weights(lines[chosen]) if subject.kind == LOGGED else np.ones(len(chosen))
                self.traces[subject].extend(np.column_stack((weights, weights * lines["loss"][chosen])), BLOCKS)


Trials = dict[float | None, Trial]  # by half-life


class Study:
    """Follows the real replay, and tries other half-lives; and where timing is assumed, later outcomes too."""

    def __init__(self, replay: Replay, may_have_tables: bool) -> None:
        self.replay, self.stories = replay, Stories()
        self.accepted, self.has_tables = 0, False
        self.trials = self._trials(replay, HALF_LIVES)
        self.later: Trials = {}
        self._is_late: dict[bytes, bool] = {}  # by key
        options, settings = replay.options, replay.settings
        if may_have_tables and not options.has_timing and options.action != "vector" and settings.max_pending > LATER:
            self._late = Replay(settings, replay.engine.limits, replace(options, delay=LATER), replay.bandit)
            self.later = self._trials(self._late, SHORT_HALF_LIVES)

    @staticmethod
    def _trials(replay: Replay, half_lives: tuple[float | None, ...]) -> Trials:
        """The replay's own comes last."""
        settings, limits = replay.settings, replay.engine.limits
        others = [each for each in half_lives if each != settings.half_life and replay.options.action != "loss"]
        trials = {each: Trial(Engine(settings.model_copy(update={"half_life": each}), limits)) for each in others}
        return trials | {settings.half_life: Trial(replay.engine)}

    def play(self, part: Batch | Rounds) -> None:
        self.has_tables |= isinstance(part, Rounds)
        *others, own = self.trials.values()
        for placed in self.replay.events(part):
            for trial in others:
                trial.play(placed.events)
            for transcript in own.engine.transcribe(placed.events):
                own.add(transcript)
                self.stories.add(transcript)
                self.accepted += len(transcript.replies)
                self.replay.conclude(placed, transcript.rejections)
        for placed in self._late.events(self._late_part(part)) if self.later else ():
            for trial in self.later.values():
                trial.play(placed.events)

    def _late_part(self, part: Batch | Rounds) -> Batch | Rounds:
        if isinstance(part, Batch):
            return part
        keys, places = numbered(part.keys)
        is_late = [self._is_late.setdefault(key, len(self._is_late) < LATER_KEYS) for key in keys]
        return part.take(np.array(is_late)[places])

    def tried_later(self, stories: list[Story]) -> list[Story]:
        """Empty if no outcomes were put off."""
        if not (self.later and self.has_tables):
            return []
        return [story for story in stories if self._is_late.get(story.key.encode() + SEPARATOR, True)]
