"""The campaign's producer and its live reader. Each runs in a process of its own, and leaves the proxy its thread."""

import time
from collections import defaultdict
from itertools import islice

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from tests.support.audit import READER
from tests.support.checker import Witness


def feed(config, topic, traffic, allowed, sent):
    """Keep `sent` up with `allowed`, both shared numbers, for ever."""
    patient = {"enable.idempotence": True, "message.timeout.ms": 0, "linger.ms": 20, "queue.buffering.max.messages": 0}
    producer = Producer(config | patient)
    while True:
        count = min(allowed.value - sent.value, 2000) if len(producer) < 100_000 else 0
        for partition, key, value in islice(traffic, count):
            producer.produce(topic, value, key, partition)
        sent.value += count
        producer.poll(0)
        time.sleep(0 if count else 0.02)


def watch(config, topics, partitions, seen, pipe):
    """Follow the output, counting in `seen`, until the pipe asks for the witnesses. `topics` gives their suffixes."""
    consumer, witnesses = Consumer(config | READER), defaultdict(Witness)
    consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for topic in topics for n in range(partitions)])
    while not pipe.poll():
        messages = [message for message in consumer.consume(10_000, 0.1) if not message.error()]
        for message in messages:
            witnesses[topics[message.topic()], message.partition()].see(message.value())
        seen.value += len(messages)
    pipe.send(witnesses)
