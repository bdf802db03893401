"""Events that give every metric something to show."""

import random

AWKWARD_KEY = 'eu "west" \\ it\'s\n\x1b[31m'
AWKWARD_ROUTER, AWKWARD_EXPERT = AWKWARD_KEY + " router", '<b>"large"</b>\n\\'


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


def report(choice, loss, offered="ab"):
    """A loss of None is a failure."""
    served = {"choice": choice, "probability": 1 / len(offered), "offered": [*offered]}
    return {"served": served} | ({"failure": True} if loss is None else {"loss": loss})


def outage(expert="a", failures=40):
    """The expert does better than b for 100 reports each, and then fails."""
    both = [expert, "b"]
    sound = [report(name, both.index(name) / 2 + t % 2 / 10, both) for t in range(100) for name in both]
    return sound + [report(expert, None, both)] * failures


def unanswered_asks(count):
    """The learner remembers two, and evicts the rest."""
    return [("asked", {"ask": ["a", "b"], "id": str(n), "settings": {"max_pending": 2}}) for n in range(count)]
