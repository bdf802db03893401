"""Each router gives its choices. It sees a request's loss once `delay` more have been routed."""

import math
from functools import partial

import numba
import numpy as np
import vowpalwabbit

import regretd
from benchmarks.routing.problems import Requests


def ours(requests: Requests, seed: int, delay: int) -> np.ndarray:
    learner, (losses, _, contexts) = regretd.Learner(seed=seed), requests
    fields = [f"field {field}" for field in range(contexts.shape[1])]
    if not delay:
        return learner.play_routing(losses, context=dict(zip(fields, contexts.T, strict=True))).choice
    choices = np.zeros(len(losses), int)
    for t, values in enumerate(contexts.tolist()):
        context = dict(zip(fields, values, strict=True))
        choices[t] = learner.ask(experts=losses.shape[1], id=str(t), context=context).choice
        if (done := t - delay) >= 0:
            learner.loss(losses[done, choices[done]], id=str(done))
    return choices


def thompson(requests: Requests, seed: int, delay: int, apart: bool = False, half_life: float = math.inf) -> np.ndarray:
    """With Beta posteriors for losses of 0 or 1, and otherwise normal ones, for which it is told the scale."""
    losses, _, contexts = requests
    groups = contexts[:, 0].copy() if apart and contexts.size else np.zeros(len(losses), int)
    return _thompson(losses, groups, seed, delay, 2 ** (-1 / half_life), bool(np.isin(losses, (0, 1)).all()))


@numba.njit
def _thompson(losses, groups, seed, delay, kept, binary):
    np.random.seed(seed)
    counts = np.zeros((groups.max() + 1, losses.shape[1]))
    totals = counts.copy()
    choices, draws, middle, scale = (
        np.zeros(len(losses), np.int64),
        np.zeros(losses.shape[1]),
        losses.mean(),
        losses.std(),
    )
    for t in range(len(groups)):
        group = groups[t]
        for i in range(len(draws)):
            count, total = counts[group, i] + 1, totals[group, i]
            if binary:
                draws[i] = np.random.beta(1 + total, max(count - total, 1))
            else:
                draws[i] = np.random.normal((middle + total) / count, scale / math.sqrt(count))
        choices[t], done = draws.argmin(), t - delay
        if done >= 0:
            counts[groups[done]] *= kept
            totals[groups[done]] *= kept
            counts[groups[done], choices[done]] += 1
            totals[groups[done], choices[done]] += losses[done, choices[done]]
    return choices


def square_cb(requests: Requests, seed: int, delay: int) -> np.ndarray:
    """Vowpal Wabbit, with each context value crossed with each expert. Large losses are scaled down for it."""
    model, rng = vowpalwabbit.Workspace("--cb_explore_adf --squarecb -q sa --quiet"), np.random.default_rng(seed)
    losses, served = requests.losses / max(requests.losses.mean(), 1), []
    experts = [f"|a a{i}" for i in range(losses.shape[1])]
    for t, values in enumerate(requests.contexts.tolist()):
        shared = " ".join(["shared |s bias", *(f"f{field}_{value}" for field, value in enumerate(values))])
        p = np.array(model.predict([shared, *experts]))
        choice = rng.choice(len(p), p=p / p.sum())
        served.append((choice, p[choice], shared))
        if (done := t - delay) >= 0:
            (choice, chance, shared), labelled = served[done], experts.copy()
            labelled[choice] = f"0:{losses[done, choice]}:{chance} {experts[choice]}"
            model.learn([shared, *labelled])
    return np.array([choice for choice, _, _ in served])


ROUTERS = {
    "regretd": ours,
    "Thompson": thompson,
    "for each value": partial(thompson, apart=True),
    "half-life 2,000": partial(thompson, half_life=2000),
    "SquareCB": square_cb,
}
