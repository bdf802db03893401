"""Any events get a decision or a reasoned rejection, however they are batched, and leave state that can be exported."""

import json

from regretd.contract.settings import Limits
from regretd.engine import backup, summary
from regretd.engine.records import Record
from tests.support import playing

LIMITS = Limits(max_experts=6, max_dimension=3, max_name_bytes=8)
NUMBERS = [0, 1, 0.5, 0.25, -1, 2, 1e-9, 1e-50, 1e-160, 1e-300, 5e-324, 1e15, 1e50, -1e50, 2**63, 1 - 1e-16]
ODDITIES = [None, True, False, "", "a", "\0", "\ud800", [], {}, [[]], [None], -1, 0, 7, 10**400, float("nan")]


def event(source):
    """Mostly well formed, so that the learners get somewhere, with any part liable to be replaced."""

    def pick(*choices):
        return source.PickValueInList(list(choices))

    def spoiled(make):
        return pick(*ODDITIES) if source.ConsumeIntInRange(0, 40) == 40 else make()

    def number():
        return spoiled(lambda: pick(*NUMBERS))

    def names():
        return [name for name in "abc" if not source.ConsumeBool()]

    def vector():
        return [number() for _ in range(pick(2, 2, 2, 1, 3))]

    def per_expert():
        return pick(vector, lambda: {name: number() for name in names()})()

    def matrix():
        a, b, c, d = (number() for _ in range(4))
        real = [[a, b], [b, c]]
        return pick(real, {"re": real, "im": [[0, d], [-d if isinstance(d, int | float) else d, 0]]}, [[a]])

    def some(makers):
        return {name: spoiled(makers[name]) for name in [pick(*makers) for _ in range(pick(1, 2, 3))]}

    live = {
        "half_life": number,
        "top": lambda: pick(1, 2, 9),
        "max_pending": lambda: pick(1, 2),
        "missing_loss": number,
        "shares": lambda: {name: {pick("min", "max"): pick(0, 0.3, 1)} for name in [*names(), pick("0", "7")]},
    }
    settings = live | {
        "epsilon": number,
        "rule": lambda: pick("hedge", "adahedge", "tracking", "mlpol", "committee", "adaptive"),
        "range": vector,
        "center": source.ConsumeBool,
        "normalize": source.ConsumeBool,
        "loss_function": lambda: pick("absolute", "pinball"),
        "quantile": number,
    }
    served = {
        "distribution": lambda: pick(per_expert, matrix, lambda: [0.5, 0.5])(),
        "choice": lambda: pick("a", 0, 1),
        "probability": number,
        "offered": lambda: pick(names(), [0], [1, 1]),
        "forecast": number,
    }
    actions = {
        "losses": per_expert,
        "matrix": matrix,
        "vector": lambda: pick(vector, lambda: {"re": vector(), "im": vector()})(),
        "loss": number,
        "failure": lambda: pick(True, True, False),
        "forecasts": per_expert,
        "outcome": number,
        "ask": lambda: pick(True, names(), [1], {"experts": 2}, {"dimension": 2}),
        "retire": names,
        "configure": lambda: some(live),
        "delete": lambda: True,
    }
    extras = {
        "id": lambda: pick("x", "y", "z"),
        "outcome": number,
        "served": lambda: some(served),
        "context": lambda: {name: spoiled(lambda: pick("x", "é", "", 1, "1", -1, 2**63)) for name in names()},
        "settings": lambda: some(settings),
        "seq": lambda: pick(1, 2, 2**64 - 1),
        "source": lambda: pick("s", "\n"),
    }
    if source.ConsumeIntInRange(0, 50) == 50:
        return source.ConsumeBytes(source.ConsumeIntInRange(0, 40))
    fields = [pick(*actions)] + [pick("id", *extras) for _ in range(pick(0, 1, 1, 2))]
    return json.dumps({name: spoiled((extras | actions)[name]) for name in fields}).encode()


def events(source):
    made = []
    while source.remaining_bytes() and len(made) < 12:
        made.append(event(source))
    return made


def process(engine, values):
    """The decisions. `values` are all for one learner."""
    decisions = []
    for results in playing.process(engine, [b"k"] * len(values), values):
        decisions += results.decisions.tolist()
        for _, rejection in results.rejections:
            assert rejection.reason != "internal", (rejection, values)
            json.loads(rejection.encode(LIMITS.max_record_bytes))
    for decision in decisions:
        json.loads(decision, parse_constant=int)  # int() fails on NaN and Infinity.
    engine.table.commit()
    return decisions


def new_engine():
    return playing.Player(LIMITS.model_dump()).engine


def check(source):
    values, together, singly, restored = events(source), new_engine(), new_engine(), new_engine()
    assert process(together, values) == [each for value in values for each in process(singly, [value])], values
    exported = list(backup.export(together.table))
    process(restored, exported)
    assert list(backup.export(restored.table)) == exported == list(backup.export(singly.table)), values
    for record in together.table.columns()[1].tolist():
        assert abs(sum(summary.weights(Record.decode(record)).values()) - 1) < 1e-6, values
