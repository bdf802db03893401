"""Routing live, from forked processes and through `regretd serve` with curl: `python -m tests.live`.

It goes through an outage, a canary, a cap, a restart of the service and a stop of Kafka, and accounts for every report.
"""

import logging
import multiprocessing
import os
import random
import signal
import threading
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from regretd import Client
from regretd.local.broker import Broker
from tests.support.pipeline import Pipeline, eventually
from tests.support.service import Service

KEY = "answers"
ERROR_RATES = {"small": 0.5, "large": 0.1, "new": 0.9}
MODELS = list(ERROR_RATES)
PROCESSES = 3
forking = multiprocessing.get_context("fork")


class World:
    """The models, and the counts that all processes share."""

    def __init__(self):
        self.large_is_down, self.new_is_offered, self.over = (forking.Event() for _ in range(3))
        self.served, self.unsent = forking.Array("q", len(MODELS)), forking.Value("q")

    def offered(self):
        return MODELS if self.new_is_offered.is_set() else MODELS[:2]

    def call(self, model):
        with self.served.get_lock():
            self.served[MODELS.index(model)] += 1
        if model == "large" and self.large_is_down.is_set():
            raise ConnectionError
        return float(random.random() < ERROR_RATES[model])

    def requests(self):
        return sum(self.served)

    def shares(self, requests=1000):
        """Of the next so many."""
        before = Counter(dict(zip(MODELS, self.served[:], strict=True)))
        eventually(lambda: self.requests() >= before.total() + requests)
        since = Counter(dict(zip(MODELS, self.served[:], strict=True))) - before
        return {model: since[model] / since.total() for model in MODELS}

    def until(self, news, condition):
        start = self.requests()
        while not condition(self.shares(200)):
            assert self.requests() < start + 10_000, f"never true: {news}"
        print(f"{news}, within {self.requests() - start} requests", flush=True)


def in_process(client, world, requests=None):
    """It ends without closing the client."""
    made = 0
    while made != requests and not world.over.is_set():
        try:
            with client.choose(KEY, world.offered(), context={"tenant": made % 5}) as choice:
                choice.report(world.call(choice.expert))
        except ConnectionError:
            pass
        made += 1
        time.sleep(0.003)
    if requests:
        client.close()
        with world.unsent.get_lock():
            world.unsent.value += client.unsent


class Caller:
    """A service in another language."""

    def __init__(self, pipeline, world, stack):
        self._start = lambda: stack.enter_context(Service(pipeline))
        self._world, self._lock, self.requests = world, threading.RLock(), 0
        self.service = self._start()

    def run(self):
        while not self._world.over.is_set():
            with self._lock:
                self.report(self.choose())
            time.sleep(0.05)

    def choose(self):
        with self._lock:
            status, chosen = self.service.call("/choose", {"key": KEY, "experts": self._world.offered()})
        assert status == 200, chosen
        return chosen

    def report(self, chosen):
        try:
            outcome = {"loss": self._world.call(chosen["expert"])}
        except ConnectionError:
            outcome = {"failure": True}
        assert self.service.call("/report", {"token": chosen["token"]} | outcome)[0] == 202
        self.requests += 1

    def probability(self, model):
        return eventually(lambda: (chosen := self.choose())["expert"] == model and chosen)["probability"]

    def restart(self):
        """A choice made before it is reported after it."""
        with self._lock:
            chosen = self.choose()
            assert self.service.stop() == (0, 0)
            self.service = self._start()
            self.service.wait_until_ready()
            self.report(chosen)


def run(folder):
    with ExitStack() as stack:
        broker = stack.enter_context(Broker(folder / "kafka"))
        stack.callback(broker.kill)
        pipeline = stack.enter_context(Pipeline(broker.address, folder, show_logs=False))
        pipeline.start("--partitions=2")
        world = World()
        caller = Caller(pipeline, world, stack)
        quick = ["bootstrap_timeout_ms=1000"]
        client = stack.enter_context(Client(brokers=broker.address, name=pipeline.name, client_property=quick))
        callers = [forking.Process(target=in_process, args=(client, world)) for _ in range(PROCESSES)]
        callers.append(threading.Thread(target=caller.run))
        stack.callback(world.over.set)
        for each in callers:
            each.start()

        world.until("The best model leads", lambda shares: shares["large"] > 0.8)
        world.large_is_down.set()
        world.until("It is down, and has lost its traffic", lambda shares: shares["large"] < 0.1)
        assert caller.probability("small") > 0.8
        world.large_is_down.clear()
        world.until("It is mended, and has most of it again", lambda shares: shares["large"] > 0.6)

        client.send(KEY, {"configure": {"shares": {"new": {"min": 0.2}}}})
        world.new_is_offered.set()
        world.until("A poor canary is down to its minimum", lambda shares: shares["new"] < 0.25)
        assert 0.14 < world.shares()["new"] < 0.26
        assert 0.199 < caller.probability("new") < 0.25

        client.send(KEY, {"configure": {"shares": {"new": {"min": 0.2}, "large": {"max": 0.4}}}})
        world.until("The best model is capped", lambda shares: shares["large"] < 0.45)
        assert 0.33 < world.shares()["large"] < 0.47

        caller.restart()
        assert abs(caller.probability("large") - 0.4) < 1e-6
        print("The service has restarted, and keeps to the cap", flush=True)

        os.kill(broker.pid, signal.SIGKILL)  # `broker.kill` would wait for the children, who share its tether.
        (stranded := forking.Process(target=in_process, args=(client, world, 100))).start()
        assert 0.33 < world.shares()["large"] < 0.47
        assert abs(caller.probability("large") - 0.4) < 1e-6
        stranded.join()
        print("Kafka is down, and all keep to the cap", flush=True)
        broker.start()
        client.send(KEY, {"configure": {"shares": None}})
        eventually(lambda: world.shares(200)["large"] > 0.8 and caller.probability("large") > 0.8)
        print("Kafka is back, and all have heard that the cap is lifted", flush=True)

        world.over.set()
        for each in callers:
            each.join()
        assert [each.exitcode for each in callers[:PROCESSES]] == [0] * PROCESSES
        assert caller.service.stop() == (0, 0)
        reports, unsent = world.requests(), world.unsent.value
        decided = Counter(decision["event"] for decision in pipeline.decisions(reports - unsent + 3))
        print(f"{reports} reports ({caller.requests} by curl): {decided.total() - 3} decided, {unsent} unsent")
        assert (decided.pop("configure"), decided.total(), unsent) == (3, reports - 100, 100)
        assert not pipeline.rejections(0)


if __name__ == "__main__":
    logging.basicConfig(format="    %(processName)s logs: %(message)s")
    logging.getLogger("kafka").propagate = False
    with TemporaryDirectory(prefix="regretd-live-") as scratch:
        run(Path(scratch))
