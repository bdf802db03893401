"""Driving the engine with plain dicts."""

import json

import numpy as np
from pytest import approx

from regretd.contract.settings import LearnerSettings, Limits
from regretd.engine.column import Column
from regretd.engine.decoding import Decoder
from regretd.engine.engine import Engine
from tests.support.stored import as_dict


def as_json(event):
    return event if isinstance(event, bytes | None) else json.dumps(event, default=np.ndarray.tolist).encode()


def entries(array):
    return {"re": array.real.tolist(), "im": array.imag.tolist()} if np.iscomplexobj(array) else array.tolist()


def array(published):
    return np.array(published["re"]) + 1j * np.array(published["im"]) if "re" in published else np.array(published)


def hermitian(rng, n, complex_entries=True):
    """Eigenvalues at random in [0, 1], in a random basis."""
    basis = unitary(rng, n, complex_entries)
    return (basis * rng.random(n)) @ basis.conj().T


def unitary(rng, n, complex_entries=True):
    square = rng.normal(size=(n, n))
    return np.linalg.qr(square + 1j * rng.normal(size=(n, n)) if complex_entries else square)[0]


def process(engine, keys, values, *more):
    return engine.process(Column.of(keys), Column.of([as_json(value) for value in values]), *more)


class Player:
    def __init__(self, limits=None, table=None, **defaults):
        self.engine = Engine(LearnerSettings(**defaults), Limits(**limits or {}), table)
        self.engine.decoder = Decoder(self.engine.limits, patience=0)  # So that few events are enough to share a shape
        self.table = self.engine.table

    def outcomes(self, events, key=b"k"):
        """Each event's decision or rejection, as a dict."""
        outcomes = [None] * len(events)
        for results in process(self.engine, [key] * len(events), events):
            for index, decision in zip(results.accepted, results.decisions.tolist(), strict=True):
                outcomes[index] = json.loads(decision)
            for index, rejection in results.rejections:
                outcomes[index] = rejection.model_dump()
        self.table.commit()
        return outcomes

    def last(self, *events, key=b"k"):
        """The last decision. No event may be rejected."""
        outcomes = self.outcomes(events, key)
        assert [outcome for outcome in outcomes if "reason" in outcome] == []
        return outcomes[-1]

    def state(self):
        """Each learner's record, and those of its requests and contexts, in order."""
        table = self.table
        learners = as_dict(*table.columns())
        return {key: (learners[key], [(each, table.get(each)) for each in table.dependents(key)]) for key in learners}


def roughly(value):
    """For decisions made on another CPU, whose last bits may differ."""
    if isinstance(value, dict):
        return {name: roughly(part) for name, part in value.items()}
    return [roughly(part) for part in value] if isinstance(value, list) else approx(value, abs=1e-9)
