"""A single-node Apache Kafka on loopback."""

import re
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from regretd.errors import RegretdError
from regretd.local.jars import kafka_jars
from regretd.local.java import find_java
from regretd.local.ports import LOOPBACK, free_port, require_free
from regretd.local.tether import Tethered

DEFAULT_VERSION = "4.2.1"
CLUSTER_ID = "cmVncmV0ZC1sb2NhbC0wMQ"
BOOT_TIMEOUT_S = 120
READY_LINE = "Kafka Server started"

QUICK_START = ("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
HOUSEKEEPING = (
    # Leave nothing outside the data folder, even when killed.
    "-XX:-UsePerfData",
    "-Djava.io.tmpdir=.",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",  # It writes READY_LINE.
)

SINGLE_NODE = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "log.dirs": "topics",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",
    "group.initial.rebalance.delay.ms": "0",
    "log.cleaner.dedupe.buffer.size": str(32 << 20),
    # Start-up waits for a heartbeat and, after a crash, for the old session to end.
    "broker.heartbeat.interval.ms": "250",
    "broker.session.timeout.ms": "4000",
}


class Broker:
    """Kafka in a child process, which ends with this one at the latest.

    `data_dir` holds its topics, its settings and its log, `kafka.log`. A broker can be started again on the same
    folder, on any port. `properties` add to Kafka's settings or replace them.
    """

    def __init__(
        self,
        data_dir: Path,
        port: int | None = None,
        version: str = DEFAULT_VERSION,
        properties: dict[str, str] | None = None,
        jvm_flags: Sequence[str] = QUICK_START,
    ) -> None:
        self.data_dir = data_dir
        self.port = port or free_port()
        self.version = version
        self.properties = properties or {}
        self._jvm_flags = jvm_flags
        self._jvm: Tethered | None = None
        self._lock = FileLock(data_dir / "kafka.lock", blocking=False, thread_local=False)

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    @property
    def pid(self) -> int:
        return self._started().process.pid

    def start(self) -> None:
        """Download what is missing, boot, and return once clients are served."""
        require_free(self.port)
        java = [str(find_java()), *self._jvm_flags, *HOUSEKEEPING, "-cp", f"{kafka_jars(self.version)}/*"]
        with ExitStack() as on_failure:
            on_failure.callback(self.kill)
            self._claim_folder()
            if not (self.data_dir / "topics/meta.properties").exists():
                self._format(java)
            self._boot(java)
            on_failure.pop_all()

    def watch(self) -> None:
        """Block while the broker runs, and raise if it ends."""
        self._started().process.wait()
        raise self._failure("stopped unexpectedly")

    def stop(self) -> None:
        """Shut down in good order."""
        if self._jvm:
            self._jvm.stop()
        self._lock.release(force=True)

    def kill(self) -> None:
        """Crash, as by kill -9."""
        if self._jvm:
            self._jvm.kill()
        self._lock.release(force=True)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _claim_folder(self) -> None:
        controller = f"{LOOPBACK}:{free_port()}"
        properties = {
            **SINGLE_NODE,
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            **self.properties,
        }
        try:
            self._lock.acquire()
            (self.data_dir / "kafka.properties").write_text("".join(f"{k}={v}\n" for k, v in properties.items()))
        except Timeout as error:
            raise RegretdError(f"Another broker is using {self.data_dir}. Stop it, or use another folder.") from error
        except OSError as error:
            raise RegretdError(f"Cannot keep the broker's data in {self.data_dir}: {error.strerror}.") from error

    def _format(self, java: list[str]) -> None:
        with self._launch(
            *java, "kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", "kafka.properties"
        ) as jvm:
            if jvm.process.wait() != 0:
                raise self._failure("did not start")

    def _boot(self, java: list[str]) -> None:
        jvm = self._launch(*java, "kafka.Kafka", "kafka.properties")
        deadline = time.monotonic() + BOOT_TIMEOUT_S
        while READY_LINE not in jvm.output():
            if not jvm.running:
                raise self._failure("did not start")
            if time.monotonic() > deadline:
                raise self._failure(f"did not start within {BOOT_TIMEOUT_S} s")
            time.sleep(0.05)

    def _launch(self, *command: str) -> Tethered:
        self._jvm = Tethered(command, self.data_dir / "kafka.log", cwd=self.data_dir)
        return self._jvm

    def _started(self) -> Tethered:
        if self._jvm is None:
            raise RegretdError("The broker has not been started.")
        return self._jvm

    def _failure(self, what: str) -> RegretdError:
        """Quote the cause, since a temporary folder takes the log with it."""
        jvm = self._started()
        status = "" if jvm.running else f" (status {jvm.process.returncode})"
        causes = re.findall(r"(?:Exception|Error): (.+)", jvm.output()) or jvm.output().strip().splitlines()
        return RegretdError(f"Kafka {what}{status}. Last in its log: {causes[-1] if causes else 'nothing'}")
