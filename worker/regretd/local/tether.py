"""Child processes that cannot outlive this one."""

import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

# `read` returns when our end of the pipe closes, which the kernel does however we die. `kill 0` hits the whole group.
WATCHDOG = ["/bin/sh", "-c", "trap '' HUP; read line; kill -s KILL 0"]


class Tethered:
    """A running command, in a process group that a watchdog kills when this process ends, even by kill -9.

    The terminal's Ctrl-C does not reach that group, so the owner decides in which order things stop.
    The command's output replaces the file `log`.
    """

    def __init__(
        self, command: Sequence[str | Path], log: Path, cwd: Path | None = None, env: Mapping[str, str] | None = None
    ) -> None:
        self._log = log
        self._watchdog = subprocess.Popen(WATCHDOG, stdin=subprocess.PIPE, process_group=0)
        try:
            with log.open("wb") as output:
                self.process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    cwd=cwd,
                    env=env,
                    process_group=self._watchdog.pid,
                )
        except BaseException:
            self._watchdog.communicate()
            raise

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def stop(self, patience_s: float = 30) -> None:
        """Ask the command to end, and kill it if it does not."""
        self.process.terminate()
        self.process.send_signal(signal.SIGCONT)  # A paused process cannot act on the request.
        try:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(patience_s)
        finally:
            self.kill()

    def kill(self) -> None:
        """End the command at once, with all that it started."""
        self.process.kill()
        self.process.wait()
        if self._watchdog.returncode is None:
            self._watchdog.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
