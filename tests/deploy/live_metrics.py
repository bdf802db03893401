"""Prints /metrics of a real worker that has seen all kinds of event, for `promtool check metrics` in check.sh."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from regretd.local.broker import Broker
from regretd.streaming.warming import warm_up
from tests.deploy.traffic import rounds, unanswered_asks
from tests.support.pipeline import Pipeline, eventually


def scrape(folder):
    with Broker(folder / "kafka") as broker, Pipeline(broker.address, folder) as pipeline:
        worker = pipeline.start()
        pipeline.send([*rounds(3, seed=0), *unanswered_asks(3), ("bad", b"{")])
        eventually(lambda: worker.metrics().get(("learner_rounds", "bandit")) == 3)
        return worker.get("/metrics")[1]


if __name__ == "__main__":
    warm_up()
    with TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        metrics = scrape(Path(folder))
    sys.stdout.write(metrics)
