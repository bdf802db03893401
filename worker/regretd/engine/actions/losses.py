"""`losses`: every expert's loss."""

import numpy as np

from regretd.contract.events import Parsed
from regretd.engine.actions.served import SUM_TOLERANCE, served_fields, settle
from regretd.engine.admission import admit, shape_of
from regretd.engine.forms import Move
from regretd.engine.profile import Profile
from regretd.engine.workbench import Learner, Workbench
from regretd.errors import BadEvent
from regretd.learning import layout as at

LOSSES = Move("losses", at.LOSSES, expert_axes=1)


def losses(bench: Workbench, learner: Learner, event: Parsed) -> None:
    given = event["losses"]
    profile = admit(bench, learner, event, at.EXPERTS, shape_of(given))
    packed, memo = profile.pack("losses", given), at.NO_MEMO
    if len(event) > 1:
        served = served_fields(event, "losses")
        shares = bench.tape.place_memo(_shares(profile, served["distribution"])) if served else None
        memo = settle(bench, learner, profile, event, shares)
    bench.play(learner, profile, LOSSES, packed, memo)
    if len(event) == 1:
        bench.make_routine(learner, profile.forms[LOSSES])


def _shares(profile: Profile, distribution: list[float] | dict[str, float]) -> bytes:
    every = list(distribution.values()) if isinstance(distribution, dict) else distribution
    flat = not any(isinstance(share, list) for share in every)
    if (
        not flat
        or isinstance(distribution, dict) != bool(profile.names)
        or not (profile.names or len(every) == profile.size)
    ):
        raise BadEvent("wrong_shape", "served.distribution has another shape than losses; give it the same one")
    shares = np.array(every, float)
    if (shares < 0).any() or abs(np.nansum(shares) - 1) > SUM_TOLERANCE:
        fact = f"served.distribution sums to {np.nansum(shares)}"
        raise BadEvent("out_of_range", f"{fact}; send probabilities that are at least 0 and sum to 1")
    if isinstance(distribution, dict):  # It may name experts that have retired since.
        shares = np.array(list(map(distribution.get, profile.names)), float)
    return shares.tobytes()
