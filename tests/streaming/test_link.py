import socket
import threading
from contextlib import closing

import pytest
from kafka import TopicPartition, errors
from kafka.protocol.producer import EndTxnRequest, EndTxnResponse, ProduceRequest

from regretd.streaming.kafka.brokers import check
from regretd.streaming.kafka.link import Link, Throttling
from regretd.streaming.kafka.producer import _topic_data


@pytest.fixture
def ends():
    ours, theirs = socket.socketpair()
    with closing(Link(ours, "client", lifetime_s=600, most_idle_s=600, throttling=Throttling())) as link, theirs:
        yield link, theirs


def commit(version=2):
    return EndTxnRequest(version=version, transactional_id="id", producer_id=1, producer_epoch=2, committed=True)


def by_kafka_python(message, number=1):
    message.with_header(number, "client")
    return bytes(message.encode(header=True, framed=True))


@pytest.mark.parametrize("version", [2, 3], ids=["plain", "flexible"])
def test_an_answer_is_matched_with_its_request_even_if_an_earlier_one_was_left(ends, version):
    link, broker = ends
    link.send(commit(version), 60)
    assert broker.recv(1000) == by_kafka_python(commit(version))
    receipt = link.send(commit(version), 60)
    for number, code in ((1, 51), (2, 90)):
        broker.sendall(by_kafka_python(EndTxnResponse(version=version, throttle_time_ms=0, error_code=code), number))
    assert receipt.answer(60).error_code == 90


@pytest.mark.parametrize("size", [10, 2**20])
def test_batches_are_sent_as_kafka_python_would_encode_them(ends, size):
    link, broker = ends
    batches = {("a", 0): b"x" * size, ("b", 7): b"y", ("a", 3): b"z" * size}
    fields = {"version": 8, "transactional_id": "id", "acks": -1, "timeout_ms": 5}
    topics = [("a", [(0, batches["a", 0]), (3, batches["a", 3])]), ("b", [(7, b"y")])]
    expected = by_kafka_python(ProduceRequest(topic_data=topics, **fields))
    pieces = _topic_data({TopicPartition(*where): (memoryview(batch), 1) for where, batch in batches.items()})
    threading.Thread(target=link.send, args=(ProduceRequest(topic_data=[], **fields), 60, pieces)).start()
    assert broker.recv(len(expected), socket.MSG_WAITALL) == expected


@pytest.mark.parametrize("sent", [b"", b"\0\0\0\x0a\0\0", b"HTTP/1.1"], ids=["nothing", "half", "rubbish"])
@pytest.mark.parametrize("hangs_up", [False, True])
def test_a_link_without_a_whole_answer_is_not_used_again(ends, sent, hangs_up):
    link, broker = ends
    receipt = link.send(commit(), 60)
    broker.sendall(sent)
    if hangs_up:
        broker.close()
    with pytest.raises(errors.KafkaError):
        receipt.answer(0.01)
    assert not link.usable


def test_the_gravest_error_of_an_answer_is_raised():
    skipped, passing = errors.OperationNotAttemptedError, errors.UnknownTopicOrPartitionError
    with pytest.raises(passing):
        check([(0, ""), (skipped.errno, ""), (passing.errno, "")])
    with pytest.raises(errors.TopicAuthorizationFailedError):
        check([(passing.errno, ""), (errors.TopicAuthorizationFailedError.errno, "")])
