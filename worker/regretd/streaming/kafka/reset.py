"""Resolving a worker's refusal: a plan first, and then, if confirmed, its steps."""

import uuid
from contextlib import closing, suppress

from kafka.admin import OffsetSpec
from kafka.structs import ConsumerGroupMetadata

from regretd.contract import state
from regretd.engine import seals
from regretd.engine.column import Column
from regretd.errors import RegretdError
from regretd.streaming.findings import Finding, examine, offset_in
from regretd.streaming.kafka.admin import Admin
from regretd.streaming.kafka.snapshot import Progress, replicas
from regretd.streaming.kafka.writer import Writer
from regretd.streaming.log import Write
from regretd.streaming.replica import Replica
from regretd.streaming.settings import Connection
from regretd.streaming.stream import EVENT_STREAMS, Place, Stream

_OURS = (Stream.STATE, Stream.REROUTED)
_TIMEOUT_MS = 60_000


class Reset:
    def __init__(self, admin: Admin, connection: Connection) -> None:
        self._admin, self._connection, self._topics = admin, connection, admin.topics
        self._groups = {admin.topics.name}
        self._writes: list[Write] = []
        self._offsets: dict[Place, int] = {}
        self._read_to: dict[Place, int] = {}
        self._wrong_policies: list[Finding] = []

    def plan(self, progress: Progress) -> list[Finding]:
        found = self._admin.describe()
        if missing := [self._topics.of(stream) for stream in Stream if stream not in found]:
            raise RegretdError(f"There is no topic {missing[0]}. Check --name; `regretd run` creates missing topics")
        self._wrong_policies = self._admin.wrong_policies(self._admin.configs())
        findings = list(self._wrong_policies)
        survey = self._admin.survey(range(min(found[Stream.INPUT].partitions, found[Stream.STATE].partitions)), found)
        if survey.claimed:
            self._require_no_workers()
            raise RegretdError("A worker has left a transaction open. Nothing was changed; try again once it times out")
        for number, replica in replicas(self._connection, self._topics, progress):
            if (Stream.STATE, number) not in survey.starts:
                continue
            replica.check_learners()
            tombstones = _drop_damaged(replica)
            checkpoint, own = examine(number, replica, survey)
            if own:
                findings += own
                self._note_owner(replica)
                self._read_to[Stream.STATE, number] = survey.ends[Stream.STATE, number]
                changes = tombstones | {state.CHECKPOINT_KEY: checkpoint.encode()}
                keys, values = Column.of([*changes]), Column.of([*changes.values()])
                self._writes.append(((Stream.STATE, number), keys, seals.seal(keys, values)))
                places = [(stream, number) for stream in EVENT_STREAMS if (stream, number) in survey.starts]
                self._offsets |= {place: offset_in(checkpoint, place[0]) for place in places}
        return findings

    def mend(self) -> None:
        self._require_no_workers()
        if self._admin.offsets(self._read_to, OffsetSpec.LATEST) != self._read_to:  # The plan would undo their work.
            raise RegretdError("Workers have written to the state since it was read. Nothing was changed; try again")
        if self._wrong_policies:
            self._admin.set_policies()
        if self._writes:
            name = f"{self._topics.name}-{uuid.uuid4().hex}"
            with closing(Writer(self._connection, self._topics, [Stream.STATE], _TIMEOUT_MS, name)) as writer:
                writer.claim(self._offsets, ConsumerGroupMetadata())  # No member, as the group is empty
                writer.send(self._writes)
                writer.commit()

    def plan_start_over(self, progress: Progress) -> set[str]:
        """The other groups whose learners would go."""
        with suppress(state.Damaged):  # Starting over is the one way out of state that cannot be read at all.
            if self._admin.describe([Stream.STATE]):
                for _, replica in replicas(self._connection, self._topics, progress):
                    self._note_owner(replica)
        return self._groups - {self._topics.name}

    def start_over(self) -> None:
        """The next worker reads the input from its start, with no learners."""
        self._require_no_workers()
        self._admin.delete(self._admin.describe(_OURS))
        for topic in self._admin.describe([Stream.INPUT]).values():
            self._admin.rewind(topic.partitions)

    def _note_owner(self, replica: Replica) -> None:
        if replica.checkpoint:
            self._groups.add(replica.checkpoint.group)

    def _require_no_workers(self) -> None:
        for group in sorted(self._groups):
            if members := self._admin.members(group):
                advice = "Stop them, let their sessions end, and try again"
                raise RegretdError(f"Nothing was changed, as the group {group} still has workers ({members}). {advice}")


def _drop_damaged(replica: Replica) -> dict[bytes, bytes | None]:
    """Damaged records go, and a learner's waiting requests and contexts go with it."""
    tombstones: dict[bytes, bytes | None] = dict.fromkeys(replica.damaged.keys() - {state.CHECKPOINT_KEY})
    for key in list(tombstones):
        tombstones |= dict.fromkeys(replica.table.dependents(key))
    replica.table.load(Column.of([*tombstones]), Column.of([*tombstones.values()]))
    return tombstones
