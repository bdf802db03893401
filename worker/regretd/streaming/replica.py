"""One partition of the state topic, as far as it has been read."""

import numpy as np

from regretd.contract import state
from regretd.contract.state import Checkpoint
from regretd.engine import records, seals
from regretd.engine.column import NULL
from regretd.engine.table import Table
from regretd.streaming.log import Fetched


class Replica:
    def __init__(self, offset: int) -> None:
        self.offset = offset
        self.table = Table()
        self.checkpoint: Checkpoint | None = None
        self.damaged: dict[bytes, Exception] = {}  # Not fatal at once, since a later record may replace a bad one.
        self.at_commit = True  # Whether the last record read ends a transaction
        self._in_order = True

    def take(self, fetched: Fetched) -> None:
        if fetched.unreadable:
            raise state.Damaged(f"the state cannot be read: {fetched.unreadable}; see `regretd reset --start-over`")
        read = fetched.records.take(np.flatnonzero(fetched.records.keys.lengths != NULL))
        keys, (values, faults) = read.keys, seals.unseal(read.keys, read.values)
        if faults or self.damaged:
            for index, key in enumerate(keys.tolist()):
                self.damaged.pop(key or b"", None)
                if index in faults:
                    self.damaged[key or b""] = faults[index]
        is_checkpoint = keys.equals(state.CHECKPOINT_KEY)
        if is_checkpoint.any():
            self._note_checkpoint(values[np.flatnonzero(is_checkpoint)[-1]])
        if len(keys):
            self.at_commit, self._in_order = bool(is_checkpoint[-1]), False
            self.table.load(keys.take(np.flatnonzero(~is_checkpoint)), values.take(np.flatnonzero(~is_checkpoint)))
        self.offset = fetched.next_offset

    def order_requests(self) -> None:
        """Once all is read: the topic does not hold them oldest first."""
        if not self._in_order:
            self.table.sort_members(records.serials)
        self._in_order = True

    def check_learners(self) -> None:
        """Decode every learner, which a worker does only as each is needed."""
        self.order_requests()
        keys, values = self.table.columns()
        for index in range(len(keys)):
            try:
                records.check(values[index] or b"")
            except state.Damaged as error:
                self.damaged[keys[index] or b""] = error.with_traceback(None)

    def _note_checkpoint(self, value: bytes | None) -> None:
        try:
            self.checkpoint = Checkpoint.decode(value) if value else None
        except state.Damaged as error:
            self.damaged[state.CHECKPOINT_KEY] = error.with_traceback(None)
