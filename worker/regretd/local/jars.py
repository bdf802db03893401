"""Apache Kafka's jars, from its makers' Maven artifacts.

`pins/kafka-VERSION.txt` lists the SHA-256 and the coordinates of `org.apache.kafka:kafka_2.13`, of its runtime
dependencies, and of slf4j-simple for the log. Nothing else is fetched, and nothing unverified is run.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from jgo.maven import MavenContext

from regretd.errors import BadSettings, RegretdError
from regretd.local.cache import cached, progress_bar

PINS = Path(__file__).with_name("pins")
PARALLEL_DOWNLOADS = 6


def kafka_jars(version: str) -> Path:
    """The folder that holds the jars of this version of Kafka."""
    pins = {path.stem.removeprefix("kafka-"): path for path in PINS.glob("kafka-*.txt")}
    if version not in pins:
        raise BadSettings(f"Kafka {version} is not available. Choose one of: {', '.join(sorted(pins))}.")
    return cached(f"kafka-{version}", partial(_download_all, version, pins[version].read_text().splitlines()))


def _download_all(version: str, pins: list[str], folder: Path) -> None:
    with (
        TemporaryDirectory(dir=folder) as scratch,
        ThreadPoolExecutor(PARALLEL_DOWNLOADS) as pool,
        progress_bar() as progress,
    ):
        maven = MavenContext(repo_cache=Path(scratch), timeout=60)
        jars = pool.map(partial(_download, maven), pins)
        for jar in progress.track(jars, len(pins), description=f"Downloading Apache Kafka {version}"):
            jar.rename(folder / jar.name)


def _download(maven: MavenContext, pin: str) -> Path:
    digest, coordinates = pin.split()
    group, name, version = coordinates.split(":")
    jar = Path(maven.project(group, name).at_version(version).artifact().resolve())
    if sha256(jar.read_bytes()).hexdigest() != digest:
        raise RegretdError(f"the download of {jar.name} does not have the pinned SHA-256, so it was discarded.")
    return jar
