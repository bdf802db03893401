"""The programs that race, and how the peers are built. Builds go to the user's cache folder."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import regretd
from regretd.local.cache import cached
from regretd.local.java import find_java
from regretd.local.ports import free_port

PEERS = Path(__file__).with_name("peers")

FOR_THROUGHPUT = ("-Xms2g", "-Xmx2g", "-XX:+UseParallelGC")
# At a low rate the optimising compiler works for minutes, and its threads would make the tail that is measured.
FOR_LATENCY = ("-Xmx2g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")

Command = list[str | Path]


@dataclass(frozen=True)
class Regretd:
    """The daemon as shipped, with its default settings."""

    workers: int = 1

    def __str__(self) -> str:
        return "regretd" if self.workers == 1 else f"regretd, {self.workers} workers"

    def command(self, brokers: str, name: str, input_topic: str) -> Command:
        _compile_kernels()
        flags = ["--brokers", brokers, "--name", name, "--input-topic", input_topic, "--metrics-port", str(free_port())]
        return [sys.executable, "-m", "regretd", "run", *flags]


@dataclass(frozen=True)
class KafkaStreams:
    """`store` is RocksDB or one of the two in memory; `cached` writes each learner once a commit, at a price."""

    store: Literal["rocksdb", "tree", "hash"] = "hash"
    cached: bool = False
    commit_ms: int = 100
    jvm_flags: tuple[str, ...] = FOR_THROUGHPUT
    workers = 1

    def __str__(self) -> str:
        interval = f", commit every {self.commit_ms} ms" * (self.commit_ms != 100)
        return f"Kafka Streams{', cached' * self.cached}{interval}"

    def command(self, brokers: str, name: str, input_topic: str) -> Command:
        target = _built("streams", _build_with_maven) / "target"
        java: Command = [find_java(), *self.jvm_flags, "-cp", f"{target}/classes:{target}/dependency/*"]
        quiet = ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Djava.io.tmpdir=."]
        return [*java, *quiet, "Job", brokers, name, input_topic, str(self.commit_ms), self.store, str(self.cached)]


@dataclass(frozen=True)
class QuixStreams:
    workers = 1

    def __str__(self) -> str:
        return "Quix Streams"

    def command(self, brokers: str, name: str, input_topic: str) -> Command:
        build = _built("quix", _build_venv)
        sources = Path(regretd.__file__).parents[1]
        environment = ["env", f"PYTHONPATH={sources}", f"NUMBA_CACHE_DIR={build}/kernels"]
        return [*environment, build / "venv/bin/python", build / "job.py", brokers, name, input_topic]


Entrant = Regretd | KafkaStreams | QuixStreams


@cache
def _compile_kernels() -> None:
    subprocess.run([sys.executable, "-m", "regretd.compile"], check=True, stdout=sys.stderr)


def _built(peer: str, build: Callable[[Path], None]) -> Path:
    """A copy of the peer's folder, built once for each state of its sources."""
    sources = sorted(path for path in (PEERS / peer).rglob("*") if path.is_file())
    digest = sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]

    def fill(folder: Path) -> None:
        print(f"Building the peer in {folder}", file=sys.stderr)
        shutil.copytree(PEERS / peer, folder, dirs_exist_ok=True)
        build(folder)

    return cached(f"peer-{peer}-{digest}", fill)


def _build_with_maven(folder: Path) -> None:
    goals = "compile", "dependency:copy-dependencies"
    subprocess.run(["mvn", "-q", "-B", *goals], cwd=folder, check=True, stdout=sys.stderr)


def _build_venv(folder: Path) -> None:
    subprocess.run([sys.executable, "-m", "venv", "venv"], cwd=folder, check=True)
    same_as_ours = [f"{package}=={version(package)}" for package in ("numba", "numpy")]
    install = [str(folder / "venv/bin/pip"), "install", "-q", "-r", "requirements.txt", *same_as_ours]
    subprocess.run(install, cwd=folder, check=True, stdout=sys.stderr)
