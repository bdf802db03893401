"""Real workers on a real broker, with confluent-kafka as a producer and reader that shares no code with them."""

import json
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from prometheus_client.parser import text_string_to_metric_families

from regretd.local.ports import free_port

REGRETD = [sys.executable, "-m", "regretd"]
QUIET = {"log_level": 0}


def eventually(condition, timeout_s=90):
    """The condition's first true value. The time limit only keeps a failure from hanging."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {condition}"
        time.sleep(0.05)
    return value


def encoded(event):
    return event if isinstance(event, bytes | None) else json.dumps(event).encode()


class WorkerProcess:
    def __init__(self, command, log_path, **options):
        self.port, self._log_path = free_port(), log_path
        with log_path.open("wb") as log:
            self.process = subprocess.Popen([*command, "--metrics-port", str(self.port)], stderr=log, **options)

    @property
    def log(self):
        return self._log_path.read_text()

    def get(self, path):
        """The status and the body, or status 0 if nothing listens yet."""
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, ""
        except OSError:
            return 0, ""

    def metrics(self):
        """Values by (name without the prefix, label values in the order of the labels' names)."""
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return {
            (sample.name.removeprefix("regretd_"), *(value for _, value in sorted(sample.labels.items()))): sample.value
            for family in families
            for sample in family.samples
        }

    def wait_until_ready(self):
        eventually(lambda: self.process.poll() is not None or self.get("/readyz")[0] == 200)
        assert self.process.poll() is None, self.log
        return self

    def wait_for_exit(self):
        return self.process.wait(90)

    def stop(self, request=signal.SIGTERM):
        self.process.send_signal(request)
        return self.wait_for_exit()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Pipeline:
    """One --name: its topics, its workers and its clients."""

    def __init__(self, brokers, folder, show_logs=True):
        self.brokers, self.folder, self.name = brokers, folder, f"t{uuid.uuid4().hex[:8]}"
        self.config = {"bootstrap.servers": brokers, **QUIET}
        self.admin = AdminClient(self.config)
        self.workers = []
        self._readers, self._show_logs = {}, show_logs

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
            if self._show_logs:
                print(worker.log)  # pytest shows it if the test failed.
        for consumer, _ in self._readers.values():
            consumer.close()

    def topic(self, suffix):
        return f"{self.name}-{suffix}"

    def create_topic(self, suffix, partitions=6, **config):
        config = {name.replace("_", "."): str(value) for name, value in config.items()}
        [created] = self.admin.create_topics([NewTopic(self.topic(suffix), partitions, config=config)]).values()
        created.result()
        eventually(lambda: self.partition_count(suffix) == partitions)

    def partition_count(self, suffix):
        return len(self.admin.list_topics(self.topic(suffix), timeout=30).topics[self.topic(suffix)].partitions)

    def arguments(self, command, *flags):
        return [*REGRETD, command, "--brokers", self.brokers, "--name", self.name, *map(str, flags)]

    def command(self, command, *flags, **options):
        return subprocess.run(self.arguments(command, *flags), capture_output=True, text=True, timeout=120, **options)

    def launch(self, *flags, **options):
        log_path = self.folder / f"{self.name}-worker-{len(self.workers)}.log"
        self.workers.append(WorkerProcess(self.arguments("run", *flags), log_path, **options))
        return self.workers[-1]

    def start(self, *flags, **options):
        """A worker that is ready."""
        return self.launch(*flags, **options).wait_until_ready()

    def producer(self, **config):
        defaults = {"partitioner": "murmur2_random", "enable.idempotence": True, "message.max.bytes": 2**26}
        return Producer(self.config | defaults | {name.replace("_", "."): value for name, value in config.items()})

    def send(self, events, suffix="losses", **config):
        """`events` are pairs of a key and an event, which is a dict, bytes or None."""
        producer, errors = self.producer(**config), []
        for key, event in events:
            producer.produce(self.topic(suffix), encoded(event), key, on_delivery=lambda error, _: errors.append(error))
            producer.poll(0)
        assert producer.flush(60) == 0
        assert not any(errors), errors

    def messages(self, suffix, count):
        """All that a read_committed consumer has seen, once that is at least `count` messages."""
        if suffix not in self._readers:
            consumer = Consumer(
                self.config | {"group.id": "unused", "enable.auto.commit": False, "fetch.wait.max.ms": 50}
            )
            partitions = eventually(lambda: self.partition_count(suffix))
            consumer.assign([TopicPartition(self.topic(suffix), number, 0) for number in range(partitions)])
            self._readers[suffix] = consumer, []
        consumer, seen = self._readers[suffix]

        def enough():
            while batch := consumer.consume(10_000, 0.1):
                seen.extend(message for message in batch if not message.error())
            return len(seen) >= count

        eventually(enough)
        return seen

    def decisions(self, count):
        return [json.loads(message.value()) for message in self.messages("decisions", count)]

    def rejections(self, count):
        return [json.loads(message.value()) for message in self.messages("rejected", count)]
