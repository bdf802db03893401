"""The topics and the group: creating them, checking them, and finding their offsets."""

import contextlib
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType, OffsetSpec
from kafka.protocol.consumer import OffsetFetchRequest
from kafka.structs import OffsetAndMetadata

from regretd.contract.settings import Limits
from regretd.errors import Interrupted, Refusal
from regretd.streaming.findings import Finding
from regretd.streaming.kafka import internals
from regretd.streaming.kafka.brokers import check
from regretd.streaming.kafka.clients import connect, translated
from regretd.streaming.kafka.creating import POLICIES, REPLICAS, wishes
from regretd.streaming.log import Survey
from regretd.streaming.settings import Connection, Topics
from regretd.streaming.stream import EVENT_STREAMS, Place, Stream

_SPREAD_TO_BROKERS_S = 10
_REFUSED = (errors.PolicyViolationError, errors.InvalidConfigurationError, errors.InvalidRequestError)
_NOT_OFFERED = (errors.IncompatibleBrokerVersion, errors.UnsupportedVersionError, errors.PolicyViolationError)
_NO_GROUP = errors.GroupIdNotFoundError.__name__
_CLAIMED = errors.UnstableOffsetCommitError.errno


class MissingTopic(Interrupted):
    """Only workers create topics unasked, since whoever does fixes the number of partitions."""


class Topic(NamedTuple):
    id: str
    partitions: int


def _error_in(text: str) -> Any:
    """Some of the library's calls give only the text of an error."""
    return next((kind for kind in errors.kafka_errors.values() if kind.__name__ in text), errors.KafkaError)(text)


def _check_creation(outcome: Mapping[str, Any]) -> None:
    if (error := errors.for_code(outcome["error_code"])) not in (errors.NoError, errors.TopicAlreadyExistsError):
        raise error(f"{outcome['name']}: {outcome['error_message']}")


class Admin:
    def __init__(self, connection: Connection, topics: Topics) -> None:
        self.topics = topics
        self._connection = connection
        self._client: Any = None
        self._streams = {topics.of(stream): stream for stream in Stream}

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            client.close()

    @contextlib.contextmanager
    def _asking(self, doing: str) -> Iterator[Any]:
        """A client that has failed is replaced, since it never looks again for a coordinator that has moved."""
        self._client = self._client or connect(KafkaAdminClient, self._connection)
        try:
            with translated(doing):
                yield self._client
        except Interrupted:
            self.close()
            raise

    def describe(self, streams: Iterable[Stream] = Stream) -> dict[Stream, Topic]:
        """Those that exist."""
        found = {}
        with self._asking("Describing the topics") as client:
            for topic in client.describe_topics([self.topics.of(stream) for stream in streams]):
                error = errors.for_code(topic["error_code"])
                if error is errors.NoError:
                    found[self._streams[topic["name"]]] = Topic(str(topic["topic_id"]), len(topic["partitions"]))
                elif error is not errors.UnknownTopicOrPartitionError:
                    raise error(topic["name"])
        return found

    def require(self, stream: Stream) -> Topic:
        if not (found := self.describe([stream])):
            raise MissingTopic(f"There is no topic {self.topics.of(stream)}. Check --name, or start `regretd run`")
        return found[stream]

    def describe_all(self) -> dict[Stream, Topic]:
        """Waits a little, since news of a topic takes a moment to reach every broker."""
        deadline = time.monotonic() + _SPREAD_TO_BROKERS_S
        while len(found := self.describe()) < len(Stream):
            if time.monotonic() > deadline:
                missing = ", ".join(self.topics.of(stream) for stream in Stream if stream not in found)
                advice = "Start the worker again: it creates the topic, and says whether `regretd reset` is needed"
                raise Refusal(f"The topic {missing} was deleted. {advice}")
            time.sleep(0.05)
        return found

    def create_missing(self, limits: Limits) -> dict[Stream, Topic]:
        """Workers that start together may all try."""
        found = self.describe()
        partitions = found[Stream.INPUT].partitions if Stream.INPUT in found else self.topics.partitions
        if missing := [stream for stream in Stream if stream not in found]:
            with self._asking("Creating the topics") as client:
                brokers = len(client.describe_cluster()["brokers"])
                wanted = {self.topics.of(s): self._allowed(s, limits, partitions, brokers) for s in missing}
                for outcome in client.create_topics(wanted, raise_errors=False)["topics"]:
                    _check_creation(outcome)
        return self.describe_all()

    def _allowed(self, stream: Stream, limits: Limits, partitions: int, brokers: int) -> dict[str, Any]:
        """The best request that the cluster would grant."""
        for configs in wishes(stream, limits):
            wanted = {"num_partitions": partitions, "configs": configs}
            trial = self._client.create_topics({self.topics.of(stream): wanted}, validate_only=True, raise_errors=False)
            [outcome] = trial["topics"]
            if errors.for_code(outcome["error_code"]) not in _REFUSED:
                break
        _check_creation(outcome)
        if outcome.get("replication_factor") == 1 < brokers:
            wanted["replication_factor"] = min(brokers, REPLICAS)
        return wanted

    def grow_state(self, found: Mapping[Stream, Topic]) -> None:
        """Each input partition needs a place for its checkpoint."""
        if (count := found[Stream.INPUT].partitions) > found[Stream.STATE].partitions:
            with self._asking("Adding state partitions") as client, contextlib.suppress(errors.InvalidPartitionsError):
                client.create_partitions({self.topics.of(Stream.STATE): count})

    def configs(self) -> dict[Stream, dict[str, str]]:
        """A managed service may leave out any of them."""
        resources = [ConfigResource(ConfigResourceType.TOPIC, topic) for topic in self._streams]
        deadline = time.monotonic() + _SPREAD_TO_BROKERS_S / 3
        with self._asking("Reading the topics' settings") as client:
            while not all((found := client.describe_configs(resources, config_filter="all")["topic"]).values()):
                if time.monotonic() > deadline:  # The library drops the error.
                    raise errors.TopicAuthorizationFailedError([topic for topic in found if not found[topic]])
                time.sleep(0.1)
        return {
            self._streams[topic]: {name: each["value"] for name, each in own.items() if each["value"] is not None}
            for topic, own in found.items()
        }

    def wrong_policies(self, configs: Mapping[Stream, Mapping[str, str]]) -> list[Finding]:
        return [
            Finding(f"the topic {self.topics.of(stream)} has {name}={has}, which drops records", f"set it to {value}")
            for stream, policies in POLICIES.items()
            for name, value in policies.items()
            if (has := configs[stream].get(name, value)) != value
        ]

    def set_policies(self) -> None:
        configs = self.configs()
        wrong = {
            self.topics.of(stream): {
                name: right for name, right in own.items() if configs[stream].get(name, right) != right
            }
            for stream, own in POLICIES.items()
        }
        resources = [ConfigResource(ConfigResourceType.TOPIC, topic, own) for topic, own in wrong.items() if own]
        with self._asking("Changing the topics' settings") as client:
            for topic, outcome in client.alter_configs(resources)["topic"].items():
                if outcome != "OK":
                    raise _error_in(f"{topic}: {outcome}")

    def survey(self, partitions: Collection[int], found: Mapping[Stream, Topic]) -> Survey:
        homes = found[Stream.REROUTED].partitions
        states = [(Stream.STATE, number) for number in partitions]
        events = [(stream, n) for stream in EVENT_STREAMS for n in partitions if n < found[stream].partitions]
        group_offsets, claimed = self._group_offsets(events)
        starts = self.offsets(states + events, OffsetSpec.EARLIEST)
        ids = {stream: topic.id for stream, topic in found.items()}
        ends = self.offsets(states, OffsetSpec.LATEST) | self.offsets(events, OffsetSpec.LATEST)  # In this order
        orphaned = not any(ends[place] for place in states) and self._has_decisions_but_no_state(found)
        return Survey(self.topics.name, ids, homes, group_offsets, starts, ends, claimed, orphaned)

    def _has_decisions_but_no_state(self, found: Mapping[Stream, Topic]) -> bool:
        """A first checkpoint is committed before any decision is sent, so the state is looked at last."""

        def has_records(stream: Stream) -> bool:
            return any(self.offsets([(stream, n) for n in range(found[stream].partitions)], OffsetSpec.LATEST).values())

        return has_records(Stream.OUTPUT) and not has_records(Stream.STATE)

    def _group_offsets(self, places: Collection[Place]) -> tuple[dict[Place, int], set[int]]:
        """Those that stand, and the partitions for which an open transaction has sent others."""
        wanted = [(self.topics.of(stream), [n for s, n in places if s is stream]) for stream in EVENT_STREAMS]
        request = OffsetFetchRequest(version=7, group_id=self.topics.name, topics=wanted, require_stable=True)
        with self._asking("Reading the group's offsets") as client:
            answer = internals.ask_coordinator(client, self.topics.name, request)
            found = {(self._streams[t.name], p.partition_index): p for t in answer.topics for p in t.partitions}
            codes = [(each.error_code, self.topics.of(stream)) for (stream, _), each in found.items()]
            check([(answer.error_code, self.topics.name), *(code for code in codes if code[0] != _CLAIMED)])
        offsets = {place: each.committed_offset for place, each in found.items() if each.committed_offset >= 0}
        return offsets, {number for (_, number), each in found.items() if each.error_code == _CLAIMED}

    def offsets(self, places: Collection[Place], which: Any) -> dict[Place, int]:
        """Read uncommitted: an open transaction would hide committed records that lie beyond it."""
        if not places:
            return {}
        offsets = self._list_offsets(places, which)
        if min(offsets.values()) < 0:
            raise Interrupted("A partition has no leader")
        return offsets

    def offsets_since(self, places: Collection[Place], time_ms: int) -> dict[Place, int]:
        """Of the first record from that time on, in the places that have one."""
        return {place: offset for place, offset in self._list_offsets(places, time_ms).items() if offset >= 0}

    def _list_offsets(self, places: Collection[Place], which: Any) -> dict[Place, int]:
        with self._asking("Reading the topics' offsets") as client:
            found = client.list_partition_offsets({self._partition(place): which for place in places})
            return {place: found[self._partition(place)].offset for place in places}

    def trim(self, place: Place, offset: int) -> bool:
        """Whether the cluster offers it. It does not wait for the replicas, which take half a second to follow."""
        with self._asking("Trimming the rerouted topic") as client, contextlib.suppress(errors.RequestTimedOutError):
            try:
                client.delete_records({self._partition(place): offset}, timeout_ms=1)
            except _NOT_OFFERED:
                return False
        return True

    def rewind(self, partitions: int) -> None:
        """Give the group the offset 0 on the input alone, which tells workers that they are meant to start over."""
        offsets = {
            self._partition((Stream.INPUT, number)): OffsetAndMetadata(0, "", -1) for number in range(partitions)
        }
        with self._asking("Rewinding the group") as client:
            outcomes = client.alter_group_offsets(self.topics.name, offsets)
            check([(error.errno, partition.topic) for partition, error in outcomes.items()])

    def members(self, group: str) -> int:
        with self._asking("Describing the group") as client:
            found = client.describe_groups([group])[group]
            if found["error"] and _NO_GROUP not in found["error"]:
                raise _error_in(found["error"])
            return len(found["members"])

    def delete(self, streams: Iterable[Stream]) -> None:
        """These topics, and then the group, whose offsets make workers refuse until both are gone."""
        for topic in map(self.topics.of, streams):
            with self._asking(f"Deleting {topic}") as client:
                for outcome in client.delete_topics([topic], raise_errors=False)["topics"]:
                    if outcome["error_code"]:
                        raise errors.for_code(outcome["error_code"])()
        with self._asking("Deleting the group") as client:
            if (outcome := client.delete_groups([self.topics.name])[self.topics.name]) not in ("OK", _NO_GROUP):
                raise _error_in(outcome)

    def _partition(self, place: Place) -> TopicPartition:
        return TopicPartition(self.topics.of(place[0]), place[1])
