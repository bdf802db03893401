"""One partition of the state topic, as far as it has been read."""

from itertools import compress
from typing import cast

import numpy as np
from crc32c import crc32c

from regretd.contract import state
from regretd.contract.state import Checkpoint
from regretd.engine.column import NULL, Column
from regretd.engine.profile import split
from regretd.engine.store import Store
from regretd.jit import Integers
from regretd.learning.layout import MEMO_HEADER
from regretd.streaming.log import Fetched, Records

_SHORTEST = state.HEADER.size + 8 * MEMO_HEADER  # Of any record


class Replica:
    def __init__(self, offset: int) -> None:
        self.offset = offset
        self.store = Store()
        self.checkpoint: Checkpoint | None = None
        self.damaged: dict[bytes, Exception] = {}  # Not fatal at once, since a later record may replace a bad one.
        self.at_commit = True  # Whether the last record read ends a transaction

    def take(self, fetched: Fetched) -> None:
        if fetched.unreadable:
            raise state.Damaged(f"the state cannot be read: {fetched.unreadable}; see `regretd reset --start-over`")
        records = fetched.records.take(np.flatnonzero(fetched.records.keys.lengths != NULL))
        latest = self._unsealed(records)
        if state.CHECKPOINT_KEY in latest:
            self._note_checkpoint(latest.pop(state.CHECKPOINT_KEY))
        if len(records):
            self.at_commit = records.keys.take(slice(-1, None)).tolist() == [state.CHECKPOINT_KEY]
        self.store.load(latest)
        self.offset = fetched.next_offset

    def check_learners(self) -> None:
        """Decode every learner, which a worker does only as each is needed."""
        for key, record in self.store.learners.items():
            try:
                split(record)
            except state.Damaged as error:
                self.damaged[key] = error.with_traceback(None)

    def _unsealed(self, records: Records) -> dict[bytes, bytes | None]:
        """The last value of each key, with None for a damaged one."""
        keys, sealed = cast(list[bytes], records.keys.tolist()), records.values
        values = Column(sealed.data, sealed.starts, np.maximum(sealed.lengths - state.SEAL_BYTES, NULL)).tolist()
        latest = dict(zip(keys, values, strict=True))
        for key in self.damaged.keys() & latest.keys() if self.damaged else ():
            del self.damaged[key]
        if len(suspects := _suspects(keys, values, sealed)):
            last = {key: index for index, key in enumerate(keys)}
            for index, value in zip(suspects.tolist(), sealed.take(suspects).tolist(), strict=True):
                if last[key := keys[index]] == index:
                    self.damaged[key], latest[key] = _fault(key, value or b""), None
        return latest

    def _note_checkpoint(self, value: bytes | None) -> None:
        try:
            self.checkpoint = Checkpoint.decode(value) if value else None
        except state.Damaged as error:
            self.damaged[state.CHECKPOINT_KEY] = error.with_traceback(None)


def _suspects(keys: list[bytes], values: list[bytes | None], sealed: Column) -> Integers:
    """The records that `state.unseal` would refuse, or that are too short, found with no Python for each."""
    whole = sealed.lengths >= _SHORTEST + state.SEAL_BYTES
    starts, ends, chosen = sealed.starts[whole], (sealed.starts + sealed.lengths)[whole], whole.tolist()
    crcs = np.fromiter(map(crc32c, compress(values, chosen), map(crc32c, compress(keys, chosen))), np.uint32)  # type: ignore[arg-type]
    seals = sealed.data[ends[:, None] + np.arange(-state.SEAL_BYTES, 0)].view(">u4")[:, 0]
    formats = sealed.data[starts[:, None] + np.arange(2)].view("<u2")[:, 0]
    sound = sealed.lengths == NULL
    sound[whole] = (crcs == seals) & (formats == state.FORMAT)
    return np.flatnonzero(~sound)


def _fault(key: bytes, sealed: bytes) -> Exception:
    try:
        state.unseal(key, sealed)
    except state.Damaged as error:
        return error.with_traceback(None)
    return state.Damaged("it is damaged: it is cut short")
