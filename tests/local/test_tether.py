import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from regretd.local.tether import Tethered


def shell(script, tmp_path):
    """Run a script, and wait for its first output."""
    child = Tethered(["/bin/sh", "-c", script], tmp_path / "log")
    while not child.output():
        time.sleep(0.01)
    return child


def test_a_child_outlives_the_thread_that_started_it(tmp_path):
    with ThreadPoolExecutor(1) as pool:
        child = pool.submit(shell, "echo up; sleep 0.2; echo done", tmp_path).result()
    with child:
        assert child.process.wait() == 0
    assert child.output() == "up\ndone\n"


def test_stop_lets_even_a_paused_child_end_by_itself(tmp_path):
    child = shell("trap 'exit 7' TERM; echo up; while :; do sleep 0.05; done", tmp_path)
    child.process.send_signal(signal.SIGSTOP)
    child.stop()
    assert child.process.returncode == 7


def test_stop_kills_a_child_that_ignores_it(tmp_path):
    child = shell("trap '' TERM; echo up; sleep 60", tmp_path)
    child.stop(patience_s=0.05)
    assert child.process.returncode == -signal.SIGKILL


def test_nothing_is_left_by_a_command_that_ran_or_one_that_could_not(tmp_path):
    before = set(psutil.Process().children())
    with Tethered([sys.executable, "-c", "pass"], tmp_path / "log"):
        pass
    with pytest.raises(FileNotFoundError):
        Tethered([tmp_path / "missing"], tmp_path / "log")
    assert set(psutil.Process().children()) <= before
