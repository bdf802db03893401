"""A broker, a worker and a feed, all on this machine."""

import os
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from regretd.api.client import Client
from regretd.contract.events import Parsed
from regretd.errors import RegretdError
from regretd.local import feed
from regretd.local.broker import Broker
from regretd.local.ports import LOOPBACK, free_port
from regretd.local.tether import Tethered

_ROUND_S = 0.01
_MOST_DAYS_AHEAD = 20  # Or on a slow machine the outage could pass before the router had heard of it.
_PATIENCE_S = 600  # The first start compiles the kernels.

Decisions = dict[str, Parsed]


@dataclass(frozen=True)
class Demo:
    brokers: str
    metrics_url: str
    worker: Tethered
    client: Client

    def rounds(self, count: int | None) -> Iterator[Decisions]:
        """Feed the learners, and yield their latest decisions at each round, and once all have been decided."""
        for days, _ in enumerate(islice(feed.feed(self.client), count)):
            self._pause(_ROUND_S)
            self.wait_for(partial(self._has_decided, days - _MOST_DAYS_AHEAD))
            yield self._decisions()
        self.wait_for(partial(self._has_decided, count or 0))
        yield self._decisions()

    def wait_for(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_S
        while not condition():
            if time.monotonic() > deadline:
                raise RegretdError(f"The worker has stalled: {self.worker.output()[-500:]}")
            self._pause(0.05)

    def is_ready(self) -> bool:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError), direct.open(self.metrics_url.replace("/metrics", "/readyz"), timeout=5):
            return True
        return False

    def _has_decided(self, days: int) -> bool:
        rounds = {key: decision["round"] - 1 for key, decision in self._decisions().items()}
        per_day = dict.fromkeys(feed.LEARNERS, 1) | {feed.ROUTER: feed.REQUESTS_PER_DAY}
        return all(rounds.get(key, 0) >= days * each for key, each in per_day.items())

    def _decisions(self) -> Decisions:
        return {key: decision for key in feed.LEARNERS if (decision := self.client.decision(key))}

    def _pause(self, seconds: float) -> None:
        if not self.worker.running:
            raise RegretdError(f"The worker has stopped: {self.worker.output()[-500:]}")
        time.sleep(seconds)


@contextmanager
def running_demo(say: Callable[[str], None]) -> Iterator[Demo]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="regretd-demo-")))
        say("Starting Kafka...")
        broker = stack.enter_context(Broker(folder / "kafka"))
        stack.callback(broker.kill)  # Its data is about to be deleted, so an orderly stop would only take time.

        say("Starting a worker (its first start compiles for a while)...")
        port = free_port()
        command = [sys.executable, "-m", "regretd", "run", "--brokers", broker.address, "--metrics-port", str(port)]
        variables = {name: value for name, value in os.environ.items() if not name.upper().startswith("REGRETD_")}
        worker = stack.enter_context(Tethered(command, folder / "worker.log", env=variables))
        client = stack.enter_context(Client(feed.LEARNERS, brokers=broker.address))
        demo = Demo(broker.address, f"http://{LOOPBACK}:{port}/metrics", worker, client)
        demo.wait_for(demo.is_ready)
        yield demo
