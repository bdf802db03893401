"""Seeded streams of events for one learner of each kind, with all that can happen to it."""

import numpy as np

from tests.support.playing import entries, hermitian


def _names(rng, t):
    return [f"é{i}" for i in range(2 + t // 15) if rng.random() < 0.8] or ["é0"]


def _earlier(rng, t):
    return str(t - rng.integers(6))


def _listed(rng, t):
    return {"losses": [None if rng.random() < 0.1 else rng.random() for _ in range(3)]}


def _wild(rng):
    return rng.normal() * (1e4 if rng.random() < 0.03 else 1)


def _spiky(rng, t):
    return {"losses": [None if rng.random() < 0.1 else _wild(rng) for _ in range(3)]}


def _named(rng, t):
    if rng.random() < 0.3:
        return {"ask": _names(rng, t), "id": _earlier(rng, t)}
    return {"losses": {name: rng.random() for name in _names(rng, t)}, "id": _earlier(rng, t)}


def _bandit(rng, t):
    names, report = _names(rng, t), {"failure": True} if rng.random() < 0.1 else {"loss": rng.random()}
    served = {"choice": names[0], "probability": 1 / len(names), "offered": names}
    ask = {"ask": names, "id": str(t)}
    return [ask, ask, report | {"id": _earlier(rng, t)}, report | {"served": served}][rng.integers(4)]


def _contextual(rng, t):
    context = {"tenant": int(rng.integers(20)), "topic": ["é", "law", ""][rng.integers(3)]}
    return _bandit(rng, t) | {"context": dict(list(context.items())[: rng.integers(4)])}


def _forecasts(rng, t):
    forecasts, outcome = {"forecasts": {name: _wild(rng) for name in _names(rng, t)}}, {"outcome": _wild(rng)}
    request = {"id": _earlier(rng, t)}
    return [forecasts | request, outcome | request, forecasts | outcome, forecasts | outcome | request][rng.integers(4)]


def _matrix(rng, t):
    loss = {"matrix": entries(hermitian(rng, 3, complex_entries=t > 40))}
    return [loss, loss | {"id": _earlier(rng, t)}, {"ask": {"dimension": 3}, "id": _earlier(rng, t)}][rng.integers(3)]


def _vector(rng, t):
    return {"vector": rng.normal(size=4).tolist()}


SHARES = {"é0": {"max": 0.4}, "é1": {"min": 0.3}, "é2": {"max": 0}}
KINDS = {
    "tracking": (_spiky, {}),
    "adahedge": (_listed, {"rule": "adahedge"}),
    "hedge": (_listed, {"epsilon": 0.3}),
    "named": (_named, {"max_pending": 3}),
    "forgetful": (_named, {"epsilon": 0.3, "half_life": 5, "top": 2, "max_pending": 3}),
    "bandit": (_bandit, {"max_pending": 3, "missing_loss": 1, "half_life": 50, "rule": "adahedge"}),
    "adaptive": (_contextual, {"max_pending": 3, "max_contexts": 16}),
    "shares": (_contextual, {"max_pending": 3, "max_contexts": 16, "missing_loss": 2, "shares": SHARES}),
    "committee": (_forecasts, {"max_pending": 3}),
    "quantile": (_forecasts, {"max_pending": 3, "quantile": 0.9, "top": 2, "half_life": 40}),
    "mlpol": (_forecasts, {"max_pending": 3, "rule": "mlpol"}),
    "pinball": (_forecasts, {"max_pending": 3, "rule": "adahedge", "loss_function": "pinball", "top": 2}),
    "matrix": (_matrix, {"max_pending": 3}),
    "matrix hedge": (_matrix, {"max_pending": 3, "epsilon": 0.3, "half_life": 9}),
    "vector": (_vector, {"center": True, "top": 2, "half_life": 20}),
    "direction": (_vector, {"normalize": True, "top": 1}),
}


def stream(kind, seed=0, length=120, upkeep=True):
    """The events, some of which will be rejected, and the defaults to play them with."""
    (make, defaults), rng, events = KINDS[kind], np.random.default_rng(seed), []
    for t in range(length):
        event = make(rng, t % 120)
        if upkeep and rng.random() < 0.08:
            changes = [{"retire": ["é1"]}, {"configure": {"half_life": 7, "max_pending": 2}}, {"ask": True}]
            event = [*changes, *changes, {"delete": True}][rng.integers(7)]
        events.append(event | ({"seq": t - int(rng.integers(3)), "source": f"s{t % 2}"} if rng.random() < 0.3 else {}))
    return events, defaults


def fleet(kind, seed=0, keys=6, **options):
    """The streams of several keys, shuffled together."""
    streams = {f"k{n}": iter(stream(kind, keys * seed + n, **options)[0]) for n in range(keys)}
    turns = np.random.default_rng(seed).permutation([*streams] * options.get("length", 120)).tolist()
    return [next(streams[key]) | {"key": key} for key in turns], KINDS[kind][1]
