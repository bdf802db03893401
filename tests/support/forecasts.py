"""The real forecast tables, played with their real timing."""

import csv
import functools
import gzip
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from regretd import Learner
from regretd.local.feed import SAMPLES
from tests.support.data import shared_table


class Series(NamedTuple):
    """One key's rounds, in the order that their forecasts were made."""

    forecasts: np.ndarray
    outcomes: np.ndarray
    due: np.ndarray  # The first round whose forecasts were made once this outcome was known


def blends(series, **settings):
    """By single calls, since the delay may differ from round to round."""
    learner, waiting, made = Learner(**settings), defaultdict(list), []
    for t, forecasts in enumerate(series.forecasts):
        for earlier in waiting.pop(t, ()):
            learner.outcome(series.outcomes[earlier], id=str(earlier))
        made.append(learner.forecasts(forecasts, id=str(t)).forecast)
        waiting[series.due[t]].append(t)
    return np.array(made)


def rows_of(name):
    path = SAMPLES / name if name == "pollsters.csv" else shared_table(name)
    with (gzip.open if name.endswith(".gz") else open)(path, "rt") as file:
        return list(csv.DictReader(file))


@functools.cache
def keys_of(name, hourly=False):
    keys, rows = defaultdict(list), _flu_medians() if name == "flu.csv.gz" else rows_of(name)
    for row in rows:
        keys[row["ds"][11:13] if hourly else row.get("state")].append(row)
    return [_series(rows) for rows in keys.values()]


def _flu_medians():
    rows = [row for row in rows_of("flu.csv.gz") if row["quantile"] == "0.5"]
    models, wide = dict.fromkeys(sorted({row["model"] for row in rows}), "nan"), {}
    for row in rows:
        start = {name: row[name] for name in ("state", "cutoff", "ds", "y")}
        wide.setdefault(tuple(start.values()), start | models)[row["model"]] = row["yhat"]
    return [wide[place] for place in sorted(wide)]


def _series(rows):
    first = list(rows[0]).index("y")
    table = np.array([list(row.values())[first:] for row in rows], float)
    if "cutoff" not in rows[0]:
        return Series(table[:, 1:], table[:, 0], np.arange(len(table)) + 1)
    due = np.searchsorted([row["cutoff"] for row in rows], [row["ds"] for row in rows])
    return Series(table[:, 1:], table[:, 0], due)
