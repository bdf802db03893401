"""Online learning: `Learner` in this process, and `Client` for a service that routes by the daemon's decisions."""

import importlib
from typing import TYPE_CHECKING, Any

from regretd.errors import BadEvent, BadSettings, RegretdError

if TYPE_CHECKING:
    from regretd.api.choice import Choice
    from regretd.api.client import Client
    from regretd.api.decisions import Decision, Rounds
    from regretd.api.learner import Learner

__all__ = ["BadEvent", "BadSettings", "Choice", "Client", "Decision", "Learner", "RegretdError", "Rounds"]

_MODULES = {
    "Choice": "choice",
    "Client": "client",
    "Decision": "decisions",
    "Rounds": "decisions",
    "Learner": "learner",
}


def __getattr__(name: str) -> Any:
    """These load numba, which `regretd --help` should not wait for."""
    if name not in _MODULES:
        raise AttributeError(f"module 'regretd' has no attribute {name!r}")
    return getattr(importlib.import_module(f"regretd.api.{_MODULES[name]}"), name)
