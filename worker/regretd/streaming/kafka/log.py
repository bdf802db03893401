"""The worker's Log, on Kafka."""

import contextlib
import logging
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence

from kafka.admin import OffsetSpec

from regretd.contract.settings import Limits
from regretd.errors import BadSettings, Refusal
from regretd.streaming.findings import refusal
from regretd.streaming.kafka import internals
from regretd.streaming.kafka.admin import Admin, Topic
from regretd.streaming.kafka.assignor import PairedAssignor
from regretd.streaming.kafka.clients import translated
from regretd.streaming.kafka.creating import overhead_bytes
from regretd.streaming.kafka.link import Throttling
from regretd.streaming.kafka.membership import Membership
from regretd.streaming.kafka.reader import Reader
from regretd.streaming.kafka.writer import BATCH_BYTES, Writer
from regretd.streaming.log import Assigned, Fetched, Survey, Write
from regretd.streaming.settings import Connection, Topics, WorkerSettings
from regretd.streaming.stream import Place, Stream

logger = logging.getLogger(__name__)

_INFLATED_BEYOND_A_RECORD = 16 * 2**20
_KAFKAS_DEFAULTS = {"max.message.bytes": 2**20, "segment.bytes": 2**30}


class KafkaLog:
    def __init__(self, connection: Connection, topics: Topics, settings: WorkerSettings, limits: Limits) -> None:
        self._connection, self._topics, self._settings = connection, topics, settings
        self._admin = Admin(connection, topics)
        self._found = self._admin.create_missing(limits)
        self._admin.grow_state(self._found)
        self.limits = _fitted(limits, topics, self._check_topics())

        followed = [topics.of(stream) for stream in (Stream.INPUT, Stream.STATE, Stream.REROUTED)]
        self._assignor = PairedAssignor(*followed)
        self._throttling = Throttling()
        self._reader = Reader(
            connection,
            topics,
            limits.max_record_bytes + _INFLATED_BEYOND_A_RECORD,
            self._throttling,
            group_id=topics.name,
            group_instance_id=settings.instance_id,
            session_timeout_ms=settings.session_timeout_ms,
            heartbeat_interval_ms=min(500, settings.session_timeout_ms // 3),
            max_poll_interval_ms=max(60_000, 4 * settings.transaction_timeout_ms),
            partition_assignment_strategy=[self._assignor],
        )
        self._reader.keep_to({stream: topic.id for stream, topic in self._found.items()})
        self._membership = Membership(self._reader.consumer)
        self._reader.consumer.subscribe(followed, listener=self._membership)
        self._transactional_id = f"{topics.name}-{settings.instance_id or uuid.uuid4().hex}"
        self._writer: Writer | None = None
        self._trimmed: dict[Place, int] = {}
        self._can_trim = True
        self._ends: dict[Place, int] = {}

    def close(self) -> None:
        """Leave the group, so that others take over at once."""
        self._drop_writer()
        self._reader.close()
        self._admin.close()

    @property
    def joining(self) -> bool:
        return self._membership.joining

    @property
    def throttled_s(self) -> float:
        return self._throttling.seconds

    def poll(self, wait_s: float, busy: Collection[Place]) -> Assigned | list[Fetched]:
        with translated("Joining the group"):
            fetched = self._reader.poll(wait_s, busy) if self._membership.settled(wait_s) else []
        for stream in {each.place[0] for each in fetched}:  # A fetch by name would go on in a re-created topic.
            if internals.topic_id(self._reader.consumer, self._topics.of(stream)) != self._found[stream].id:
                self._same_topics()
        if news := self._membership.news():
            self._reader.assign({})
        return news or fetched

    def read_from(self, place: Place, offset: int) -> None:
        self._reader.read_from(place, offset)

    def stop_reading(self, place: Place) -> None:
        self._reader.stop_reading(place)

    def end(self, place: Place) -> int:
        return max(self._reader.end(place), self._ends.get(place, 0))

    def survey(self, partitions: Collection[int]) -> Survey:
        return self._admin.survey(partitions, self._same_topics())

    def fence(self) -> None:
        if self._writer and self._writer.in_transaction:
            self._drop_writer()
        if self._writer is None:
            batch_bytes = min(BATCH_BYTES, self.limits.max_record_bytes)
            timeout_ms, streams = self._settings.transaction_timeout_ms, set(Stream) - {Stream.INPUT}
            self._writer = Writer(
                self._connection,
                self._topics,
                streams,
                timeout_ms,
                self._transactional_id,
                batch_bytes,
                self._throttling,
            )

    def begin(self, places: Collection[Place]) -> None:
        with self._writing() as writer:
            writer.begin(places)

    def claim(self, offsets: Mapping[Place, int], token: object) -> None:
        with self._writing() as writer:
            writer.claim(offsets, token)

    def send(self, writes: Sequence[Write]) -> Mapping[Place, int]:
        with self._writing() as writer:
            return writer.send(writes)

    def commit(self) -> None:
        with self._writing() as writer:
            if writer.commit():
                self._drop_writer()

    def tend(self, committed: Mapping[Place, int]) -> None:
        found = self._same_topics()
        self._admin.grow_state(found)
        # Only the group's leader watches for added partitions, and a restarted static member forgets that it leads.
        if self._assignor.shared < min(found[Stream.INPUT].partitions, found[Stream.STATE].partitions):
            self._membership.ask_to_rebalance()
        self._ends = self._admin.offsets(committed, OffsetSpec.LATEST)  # A fetch that fails says nothing.
        for place, offset in committed.items():
            if place[0] is Stream.REROUTED and offset > self._trimmed.get(place, 0) and self._can_trim:
                self._can_trim, self._trimmed[place] = self._admin.trim(place, offset), offset
                if not self._can_trim:
                    fact = f"This cluster cannot delete records, so {self._topics.of(Stream.REROUTED)} will grow"
                    logger.warning("%s. Send each event to its key's partition", fact)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[Writer]:
        if self._writer is None:
            self.fence()
        assert self._writer
        try:
            yield self._writer
        except BaseException:
            self._drop_writer()
            raise

    def _drop_writer(self) -> None:
        if self._writer:
            self._writer.close()
        self._writer = None

    def _check_topics(self) -> dict[Stream, dict[str, str]]:
        configs = self._admin.configs()
        if findings := self._admin.wrong_policies(configs):
            raise refusal(findings, self._topics.name)
        inputs, homes = (self._found[stream].partitions for stream in (Stream.INPUT, Stream.REROUTED))
        if inputs < homes:
            fact = f"keys are spread over {homes} partitions, but {self._topics.of(Stream.INPUT)} has only {inputs}"
            raise Refusal(f"{fact}. Add partitions to it, or use `regretd export` and `regretd reset --start-over`")
        return configs

    def _same_topics(self) -> dict[Stream, Topic]:
        found = self._admin.describe_all()
        for stream in (Stream.INPUT, Stream.STATE, Stream.REROUTED):
            if found[stream].id != self._found[stream].id:
                fact = f"the topic {self._topics.of(stream)} was deleted and created again"
                raise Refusal(f"{fact}. Stop the workers and run `regretd reset --name {self._topics.name}`")
        return found


def _fitted(limits: Limits, topics: Topics, configs: Mapping[Stream, Mapping[str, str]]) -> Limits:
    """A record that its topic refuses would fail its transaction for ever, so the limit must fit every topic."""
    room, name, topic = min(
        (int(configs[stream].get(name, usual)) - overhead_bytes(limits), name, topics.of(stream))
        for stream in set(Stream) - {Stream.INPUT}
        for name, usual in _KAFKAS_DEFAULTS.items()
    )
    if room >= limits.max_record_bytes:
        return limits
    if "max_record_bytes" in limits.model_fields_set or room < 1024:
        raise BadSettings(f"The {name} of {topic} leaves room for {room} bytes; raise it, or lower --max-record-bytes")
    logger.info("--max-record-bytes is %d, to fit the %s of %s", room, name, topic)
    return limits.model_copy(update={"max_record_bytes": room})
