"""What independent producers write, and what compaction leaves of it, is read as confluent-kafka reads it."""

from contextlib import closing

import pytest
from kafka import KafkaProducer

from regretd.engine.column import Column
from regretd.streaming.kafka import batches
from regretd.streaming.kafka.reader import Reader
from regretd.streaming.kafka.writer import Writer
from regretd.streaming.settings import Connection, Topics
from tests.support.pipeline import eventually
from tests.support.record_batches import HEADER, PLACE, batch, rows

CODECS = ["gzip", "snappy", "lz4", "zstd"]
RECORDS = [(b"k%d" % n, b"value %d " % n * 40) for n in range(200)] + [(None, b"v"), (b"k", None), (b"", b"")]


@pytest.fixture
def fetches(monkeypatch):
    """The bytes of each fetch, to show that the broker served what a test meant it to."""
    seen, decode = [], batches.decode

    def noting(place, offset, fetch, *rest):
        seen.append(bytes(fetch))
        return decode(place, offset, fetch, *rest)

    monkeypatch.setattr(batches, "decode", noting)
    return seen


def read(pipeline, end, start=0):
    with closing(Reader(Connection(brokers=pipeline.brokers), Topics(name=pipeline.name))) as reader:
        reader.assign({PLACE: start})
        runs = []
        eventually(lambda: runs.extend(reader.poll(0.1)) or (runs and runs[-1].next_offset >= end))
    assert not any(run.unreadable for run in runs)
    return rows(runs)


def by_confluent(pipeline, count):
    return [(m.offset(), m.timestamp()[1], m.key(), m.value()) for m in pipeline.messages("losses", count)]


def transact(pipeline, producer, records, commit=True):
    producer.begin_transaction()
    for key, value in records:
        producer.produce(pipeline.topic("losses"), value, key)
    producer.flush()
    (producer.commit_transaction if commit else producer.abort_transaction)()


def transactional(pipeline, name=""):
    producer = pipeline.producer(transactional_id=pipeline.name + name, retry_backoff_ms=5)
    producer.list_topics(pipeline.topic("losses"), timeout=30)
    producer.init_transactions()
    return producer


@pytest.mark.parametrize("codec", CODECS)
def test_each_codec_of_librdkafka_and_kafka_python_from_any_offset(pipeline, fetches, codec):
    pipeline.create_topic("losses", 1)
    pipeline.send(RECORDS, compression_type=codec, linger_ms=200)
    with closing(KafkaProducer(bootstrap_servers=pipeline.brokers, compression_type=codec, linger_ms=200)) as producer:
        for key, value in RECORDS:
            producer.send(pipeline.topic("losses"), value, key)
    expected = by_confluent(pipeline, 2 * len(RECORDS))
    assert [row[2:] for row in expected] == RECORDS * 2
    assert read(pipeline, len(expected)) == expected
    assert sum(map(len, fetches)) < sum(len(value or b"") for _, value in RECORDS)
    assert read(pipeline, len(expected), start=77) == expected[77:]


@pytest.mark.parametrize("codec", [None, *CODECS])
def test_what_is_written_reaches_an_independent_reader(pipeline, fetches, codec):
    pipeline.create_topic("losses", 1)
    connection = Connection(brokers=pipeline.brokers, client_property=[f"compression.type={codec}"] * bool(codec))
    with closing(Writer(connection, Topics(name=pipeline.name), [PLACE[0]], 30_000, batch_bytes=20_000)) as writer:
        keys, values = zip(*RECORDS, strict=True)
        assert writer.send([(PLACE, Column.of(keys), Column.of(values))]) == {PLACE: len(RECORDS)}
    expected = by_confluent(pipeline, len(RECORDS))
    assert [row[2:] for row in expected] == RECORDS
    assert read(pipeline, len(RECORDS)) == expected
    assert fetches[0][22] & 7 == [None, *CODECS].index(codec)


def test_headers_are_skipped_even_with_a_name_that_is_not_utf_8(pipeline, fetches, monkeypatch):
    pipeline.create_topic("losses", 1)
    headers = [[("trace", b"1"), ("null", None)], [("??", b"v")], []]
    built = batch(0, [(delta, 0, b"key", b"value", own) for delta, own in enumerate(headers)])
    # No client library will send such a name, so it is framed here.
    monkeypatch.setattr(
        batches, "frame", lambda *_: iter([(memoryview(bytearray(built.replace(b"??", b"\xff\xfe"))), 3)])
    )
    with closing(
        Writer(Connection(brokers=pipeline.brokers), Topics(name=pipeline.name), [PLACE[0]], 30_000)
    ) as writer:
        writer.send([(PLACE, None, None)])
    assert [row[2:] for row in read(pipeline, 3)] == [(b"key", b"value")] * 3
    assert b"\xff\xfe" in b"".join(fetches)


def test_log_append_time(pipeline):
    pipeline.create_topic("losses", 1, message_timestamp_type="LogAppendTime")
    producer = pipeline.producer()
    for timestamp in (1000, 2000):
        producer.produce(pipeline.topic("losses"), b"value", timestamp=timestamp)
    producer.flush()
    expected = by_confluent(pipeline, 2)
    assert read(pipeline, 2) == expected
    assert expected[0][1] > 2000


def test_aborted_input_is_never_seen(pipeline):
    pipeline.create_topic("losses", 1)
    first, second = transactional(pipeline), transactional(pipeline, "2")
    second.begin_transaction()
    second.produce(pipeline.topic("losses"), b"open meanwhile")
    second.flush()
    for value, commit in [(b"aborted", False), (b"committed", True), (b"aborted", False)]:
        transact(pipeline, first, [(None, value)] * 3, commit)
    second.commit_transaction()
    expected = by_confluent(pipeline, 4)
    assert [row[3] for row in expected] == [b"open meanwhile"] + [b"committed"] * 3
    for start in (0, 2, 6):
        assert read(pipeline, 14, start) == [row for row in expected if row[0] >= start]


def has_an_emptied_marker(fetch):
    while len(fetch) >= HEADER:
        size = 12 + int.from_bytes(fetch[8:12])
        if size == HEADER and fetch[22] & 32:
            return True
        fetch = fetch[size:]
    return False


def test_gaps_and_emptied_markers_that_compaction_leaves(pipeline, fetches):
    eager = {"segment_ms": 100, "min_cleanable_dirty_ratio": 0, "delete_retention_ms": 0}
    pipeline.create_topic("losses", 1, cleanup_policy="compact", **eager)
    dying = transactional(pipeline)
    pipeline.send([(b"a", b"0"), (b"b", b"old"), (b"c", b"2")], linger_ms=200)
    dying.begin_transaction()
    dying.produce(pipeline.topic("losses"), b"aborted", b"a")
    dying.flush()
    transactional(pipeline)  # Its successor aborts it, and compaction keeps the marker for the sake of the epoch.
    pipeline.send([(b"b", b"new")])
    fillers = []

    def compacted():
        fillers.append(pipeline.send([(b"filler", b"")]))  # Only closed segments are cleaned.
        fetches.clear()
        kept = [(row[0], *row[2:]) for row in read(pipeline, 6 + len(fillers)) if row[2] != b"filler"]
        return any(map(has_an_emptied_marker, fetches)) and kept

    assert eventually(compacted) == [(0, b"a", b"0"), (2, b"c", b"2"), (5, b"b", b"new")]
    assert read(pipeline, 3, start=1)[0][::2] == (2, b"c")
