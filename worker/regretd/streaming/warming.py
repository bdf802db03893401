"""Running every kernel once. A worker does so before it joins, or it would compile while its group waited."""

from kafka.record.memory_records import MemoryRecordsBuilder

from regretd.contract.settings import LearnerSettings, Limits
from regretd.engine.engine import Engine
from regretd.errors import RegretdError
from regretd.streaming.homes import homes_of
from regretd.streaming.kafka import batches
from regretd.streaming.stream import Stream

_EVENTS = {
    b"experts": b'{"losses": [0, 1]}',
    b"real": b'{"matrix": [[1]], "settings": {"epsilon": 0.5}}',
    b"complex": b'{"matrix": {"re": [[1]], "im": [[0]]}, "settings": {"epsilon": 0.5}}',
}


def warm_up() -> None:
    batch = MemoryRecordsBuilder(magic=2, compression_type=0, batch_size=2**20)
    for key, event in _EVENTS.items():
        batch.append(0, key, event)
    batch.close()
    [fetched] = batches.decode((Stream.INPUT, 0), 0, bytes(batch.buffer()), (), 2**20)
    keys, values = fetched.records.keys, fetched.records.values
    homes_of(keys, 1)
    for results in Engine(LearnerSettings(), Limits()).process(keys.tolist(), values.tolist()):
        if results.rejections:
            raise RegretdError(f"regretd cannot run on this installation: {results.rejections[0][1].message}")
        results.decisions.lines()
        list(batches.frame(keys.take(results.accepted), results.decisions, 2**20))
