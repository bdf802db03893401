"""Events that give every metric something to show."""

import random

AWKWARD_KEY = 'eu "west" \\ it\'s\n\x1b[31m'


def rounds(count, seed):
    """For each of 16 keys of every kind, `count` events that are all accepted."""
    draw = random.Random(seed).random
    for _ in range(count):
        for number in range(12):
            yield f"experts-{number}", {"losses": [draw(), draw() / (number + 1), draw()]}
        yield AWKWARD_KEY, {"losses": {"a": draw(), 'b "2"': draw() * 0.9}, "settings": {"epsilon": 0.1}}
        yield "matrix", {"vector": [2 * draw(), draw() - 0.5]}
        yield "forecasts", {"forecasts": {"a": draw(), "b": 2 * draw()}, "outcome": draw()}
        served = {"choice": "a" if draw() < 0.5 else "b", "probability": 0.5, "offered": ["a", "b"]}
        yield "bandit", {"loss": draw(), "served": served}


def unanswered_asks(count):
    """The learner remembers two, and evicts the rest."""
    return [("asked", {"ask": ["a", "b"], "id": str(n), "settings": {"max_pending": 2}}) for n in range(count)]
