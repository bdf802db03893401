import contextlib
import re
import signal
import subprocess

import psutil

from tests.support.pipeline import REGRETD, eventually


def as_a_background_job():
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextlib.contextmanager
def demo(*flags):
    """The demo, once it has started its broker and its worker. They must end with it."""
    with psutil.Popen(
        [*REGRETD, "demo", *flags],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=as_a_background_job,
    ) as process:
        try:
            where = next(line for line in process.stdout if line.startswith("Kafka is at"))
            children = process.children(recursive=True)
            assert len(children) >= 2
            yield process, re.search(r"127\.0\.0\.1:\d+", where)[0]
            assert process.wait(60) == 0
            eventually(lambda: not any(child.is_running() for child in children))
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


def test_the_demo_learns_and_ends_by_itself():
    with demo() as (process, _):
        output = process.stdout.read()
    assert "\x1b" not in output
    assert "best-pollster: after 1,001 rounds, 91% on ipsos; regret -75.6, under its bound of 198.9." in output
    assert "RMSE 0.52, against 1.43 for the best pollster alone" in output
    assert re.search(r"digit-directions: after 1,001 rounds.*under its bound", output)
    outage = re.search(r"Outage: large was down for 3,000 requests, .* fell from (\d+)% to (\d+)%", output)
    assert int(outage[1]) > 90 and int(outage[2]) < 5
    assert re.search(r"route-digits .* weights 0\.0\d 0\.9\d 0\.0\d  large is DOWN", output)
    assert "requests after it mended, it had most of the traffic again." in output
    assert re.search(r"route-digits: after 10,010 rounds, (9\d|100)% on large", output)


def test_a_demo_that_keeps_running_can_be_inspected_and_interrupted():
    with demo("--keep-running") as (process, brokers):
        next(line for line in process.stdout if "weights" in line)
        assert "blend-pollsters" in subprocess.check_output([*REGRETD, "inspect", "--brokers", brokers], text=True)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stdout.read()
