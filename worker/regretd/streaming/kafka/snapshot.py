"""Reading committed state without a worker, and without disturbing one."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing

from kafka.admin import OffsetSpec

from regretd.engine.column import Column
from regretd.errors import Interrupted, RegretdError
from regretd.streaming.findings import damage, refusal
from regretd.streaming.homes import homes_of
from regretd.streaming.kafka.admin import Admin
from regretd.streaming.kafka.reader import Reader
from regretd.streaming.replica import Replica
from regretd.streaming.settings import Connection, Topics
from regretd.streaming.stream import Place, Stream

Progress = Callable[[int, int], None]  # Records read, of how many

_SILENCE_S = 30


def replicas(
    connection: Connection, topics: Topics, progress: Progress, keys: Collection[bytes] = ()
) -> Iterator[tuple[int, Replica]]:
    """Each partition of the state, or just these keys' homes, one at a time."""
    with closing(Admin(connection, topics)) as admin:
        found = admin.describe([Stream.STATE, Stream.REROUTED])
        if Stream.STATE not in found:
            raise RegretdError(f"There is no topic {topics.of(Stream.STATE)}. Check --name, or start `regretd run`")
        numbers: Collection[int] = range(found[Stream.STATE].partitions)
        if keys and Stream.REROUTED in found:
            numbers = sorted(set(homes_of(Column.of(list(keys)), found[Stream.REROUTED].partitions).tolist()))
        places = [(Stream.STATE, number) for number in numbers]
        starts, ends = admin.offsets(places, OffsetSpec.EARLIEST), admin.offsets(places, OffsetSpec.LATEST)

    done, total = 0, sum(ends.values()) - sum(starts.values())
    with closing(Reader(connection, topics)) as reader:
        for place in places:
            replica = Replica(starts[place])
            for _ in _catch_up(reader, place, replica, ends[place]):
                progress(done + min(replica.offset, ends[place]) - starts[place], total)
            done += ends[place] - starts[place]
            yield place[1], replica


def sound_replicas(
    connection: Connection, topics: Topics, progress: Progress, keys: Collection[bytes] = ()
) -> Iterator[Replica]:
    """Refuses rather than leave a learner out."""
    for _, replica in replicas(connection, topics, progress, keys):
        replica.check_learners()
        if replica.damaged:
            raise refusal(damage(replica), topics.name)
        yield replica


def _catch_up(reader: Reader, place: Place, replica: Replica, end: int) -> Iterator[None]:
    """Read to `end`. A running worker writes past it, so go on to where a transaction ends."""
    reader.assign({place: replica.offset})
    heard_at = time.monotonic()
    while replica.offset < end or (not replica.at_commit and replica.offset < reader.end(place)):
        for fetched in reader.poll(0.2):
            replica.take(fetched)
            heard_at = time.monotonic()
            yield
        if time.monotonic() - heard_at > _SILENCE_S:
            raise Interrupted(f"State partition {place[1]} has no leader, or an open transaction holds it up")
