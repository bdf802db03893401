"""A table against two dicts: what is committed, and what is not."""

import random

import pytest

from regretd.engine import entries
from regretd.engine.column import Column
from regretd.engine.table import Table
from tests.support.stored import as_dict


def contents(table):
    owners, members = as_dict(*table.columns()), as_dict(*table.columns(members=True))
    rings = {key.partition(b"\xff")[0] for key in members}
    return owners, {owner: [*table.members(owner)] for owner in rings}


def expected(model):
    members = {}
    for key, value in model.items():
        owner, is_member, name = key.partition(b"\xff")
        if is_member:
            members.setdefault(owner, []).append((name, value))
    return {key: value for key, value in model.items() if b"\xff" not in key}, members


@pytest.mark.parametrize("seed", range(5))
def test_any_changes_can_be_committed_or_undone(seed):
    rng, table, committed, model, compactions = random.Random(seed), Table(), {}, {}, 0
    for _ in range(150):
        for _ in range(rng.randrange(40)):
            event = dict(model)
            for _ in range(rng.randrange(4)):
                key = (
                    b"k" * rng.randrange(12)
                    + b"%d" % rng.randrange(9)
                    + rng.choice([b"", b"\xff%d" % rng.randrange(5)])
                )
                value = rng.choice([None, rng.randbytes(rng.randrange(1, 2000))])
                table.put(key, value)
                event.pop(key, None)
                event |= {key: value} if value else {}
            if rng.random() < 0.8:
                entries.keep(table.entries)
                model = event
            else:
                entries.undo(table.entries, table.entries.kept)
        changes = as_dict(*table.changes())
        assert {key: value for key, value in (committed | changes).items() if value} == model
        assert all(value or key in committed for key, value in changes.items())
        used = table.entries.heap_used
        if rng.random() < 0.7:
            table.commit()
            committed = model
        else:
            table.roll_back()
            model = committed
        compactions += table.entries.heap_used < used
        assert contents(table) == expected(model)
        assert table.committed.size_bytes == sum(len(key) + len(value) for key, value in model.items())
    assert compactions > 1


def test_keys_that_come_and_go_leave_nothing_behind():
    table = Table()
    for wave in range(100):
        keys = Column.of([b"%d:%d" % (wave, n) for n in range(1000)])
        table.load(keys, keys)
        table.load(keys, Column.of([None] * 1000))
    assert (len(table), table.entries.slots_used < 10_000, len(table.entries.heap) < 2**20) == (0, True, True)
