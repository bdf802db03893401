"""What to ask for when creating a topic. A cluster's policy may allow less than we would like."""

from collections.abc import Iterator
from itertools import product

from regretd.contract.settings import Limits
from regretd.streaming.stream import Stream

# What a topic must be set to, or records that the guarantee rests on would be dropped.
POLICIES = {
    Stream.INPUT: {"cleanup.policy": "delete"},
    Stream.STATE: {"cleanup.policy": "compact"},
    Stream.REROUTED: {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"},
}
REPLICAS = 3  # Where a cluster of several brokers would give only one

_MIB, _HOUR_MS = 2**20, 3_600_000
_MESSAGE_LIMITS = (8 * _MIB, 2 * _MIB)  # Of managed services
# Small ones, since the newest segment is never compacted and restores must read it
_SEGMENTS = ((32 * _MIB, _HOUR_MS), (64 * _MIB, 4 * _HOUR_MS))


def overhead_bytes(limits: Limits) -> int:
    """What a batch of one record takes beyond `max_record_bytes`: a key, an origin and the framing."""
    return limits.max_name_bytes + 256


def wishes(stream: Stream, limits: Limits) -> Iterator[dict[str, str]]:
    """The topic's settings, best first. The last leaves all sizes to the cluster."""
    largest = limits.max_record_bytes + overhead_bytes(limits)
    messages = [largest, *(limit for limit in _MESSAGE_LIMITS if limit < largest), None]
    segments = [*(_SEGMENTS if stream in (Stream.STATE, Stream.REROUTED) else ()), None]
    for message, segment in product(messages, segments):
        configs = {"cleanup.policy": "delete"} | POLICIES.get(stream, {})
        if message:
            configs["max.message.bytes"] = str(message)
        if segment:
            configs |= {"segment.bytes": str(max(segment[0], 2 * (message or 0))), "segment.ms": str(segment[1])}
        yield configs
