"""Blend five pollsters' figures day by day, and beat both their mean and the best of them."""

from importlib.resources import files

import numpy as np

import regretd

days = np.genfromtxt(str(files("regretd") / "local/samples/pollsters.csv"), delimiter=",", names=True)
polls = {name: days[name] for name in days.dtype.names[2:]}

rounds = regretd.Learner().play_forecasts(polls, days["y"])


def rmse(forecast):
    return np.sqrt(np.mean((forecast - days["y"]) ** 2))


blend_rmse, mean_rmse = rmse(rounds.forecast), rmse(np.mean([*polls.values()], axis=0))
best = min(polls, key=lambda name: rmse(polls[name]))
print(f"RMSE of the blend: {blend_rmse:.4f}; of the plain mean: {mean_rmse:.4f}; of {best}: {rmse(polls[best]):.4f}")
print("Weights on the last day:", {name: round(p, 2) for name, p in rounds[-1].distribution.items()})
