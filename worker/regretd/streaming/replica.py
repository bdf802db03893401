"""One partition of the state topic, as far as it has been read."""

from collections.abc import Iterator

from regretd.contract import state
from regretd.contract.state import Checkpoint
from regretd.engine.profile import split
from regretd.engine.store import Store
from regretd.learning.layout import MEMO_HEADER
from regretd.streaming.log import Fetched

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
        self.store.load(self._unsealed(fetched))
        self.offset = fetched.next_offset

    def check_learners(self) -> None:
        """Decode every learner, which a worker does only as each is needed."""
        for key, record in self.store.learners.items():
            try:
                split(record)
            except state.Damaged as error:
                self.damaged[key] = error.with_traceback(None)

    def _unsealed(self, fetched: Fetched) -> Iterator[tuple[bytes, bytes | None]]:
        keys, damaged, unseal = fetched.records.keys.tolist(), self.damaged, state.unseal
        for key, sealed in zip(keys, fetched.records.values.tolist(), strict=True):
            if key is None:
                continue
            if damaged:
                damaged.pop(key, None)
            try:
                value = None if sealed is None else unseal(key, sealed)
                if value and len(value) < _SHORTEST:
                    raise state.Damaged("it is damaged: it is cut short")
                if key == state.CHECKPOINT_KEY:
                    self.checkpoint = Checkpoint.decode(value) if value else None
                    continue
            except state.Damaged as error:
                damaged[key], value = error.with_traceback(None), None
            yield key, value
        if keys:
            self.at_commit = keys[-1] == state.CHECKPOINT_KEY
