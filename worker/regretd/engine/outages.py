"""Which experts are down, in many stored routers at once."""

from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np

from regretd.contract.state import Damaged
from regretd.engine import text
from regretd.engine.column import Column
from regretd.engine.naming import expert_names
from regretd.engine.records import HEAD, HEAD_BYTES, check, head_of, profile_of, row_of
from regretd.jit import Floats, Integers, Octets, kernel
from regretd.jit.memory import part
from regretd.jit.structs import address_of, call
from regretd.learning.rule import all_rules


def outages(records: Column) -> tuple[Integers, list[bytes | None]]:
    """Each outage's router, by its index, and its expert. One that is blocked has been dealt with, and is left out."""
    routers, positions = _down(records)
    if not len(routers):
        return routers, []
    names, heads = expert_names(records.data, records.starts[routers], positions), records.take(routers).fields(HEAD)
    starts = records.starts[routers] + HEAD_BYTES + 8 * (heads["numbers"] + heads["tags"]) + heads["name_bytes"]
    profiles = Column(records.data, starts, heads["profile_bytes"].astype(np.int64)).tolist()
    examples = dict(zip(profiles, routers.tolist(), strict=True))
    blocked = {profile: _blocked(records[router] or b"") for profile, router in examples.items()}
    stands = [name not in blocked[profile] for name, profile in zip(names, profiles, strict=True)]
    return routers[np.array(stands, bool)], list(compress(names, stands))


def _down(records: Column) -> tuple[Integers, Integers]:
    """The same, with experts by position, and whether or not they are blocked."""
    heads: Any = records.fields(HEAD)
    found = [np.zeros((2, 0), np.int64)]
    for rule in all_rules().values():
        if rule.outages:
            whole = heads["numbers"] == rule.row_length(heads["size"])  # The rule's kernel checks no bounds.
            fitting = np.flatnonzero(whole & (heads["kind"] == rule.kind))
            bounds = np.append(0, heads["size"][fitting].cumsum())
            name, down = text.joined([rule.name]), np.zeros(bounds[-1])
            _mark_outages(records.data, records.starts[fitting], name, address_of(rule.outages), down)
            marked = np.flatnonzero(down)
            which = bounds.searchsorted(marked, "right") - 1
            found.append(np.array([fitting[which], marked - bounds[which]]))
    routers, positions = np.concatenate(found, axis=1)
    return routers, positions


def _blocked(record: bytes) -> set[bytes]:
    with suppress(Damaged):
        return {name.encode() for name, share in (check(record).settings.shares or {}).items() if share.get("max") == 0}
    return set()


@kernel
def _mark_outages(data: Octets, starts: Integers, rule: bytes, address: int, down: Floats) -> None:
    """`down` has a number for each expert of each record. Those of other rules stay 0."""
    first = 0
    for start in starts:
        record = part(data, start, len(data) - start)
        size, profile = head_of(record).size, profile_of(record)
        if text.same(part(profile, 0, min(len(rule), len(profile))), part(rule, 0, len(rule))):  # type: ignore[arg-type]
            call(address, row_of(record), part(down, first, size))
        first += size
