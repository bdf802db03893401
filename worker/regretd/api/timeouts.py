"""Calling what is not cancelled in time."""

import threading
import time
from collections.abc import Callable

Alarm = Callable[[], None]

_TICK_S = 0.05


class Timeouts:
    """Alarms are kept by the tick at which they are due, so that many cost no more each than few."""

    def __init__(self) -> None:
        self._due: dict[int, set[Alarm]] = {}
        self._next_tick = 0
        self._lock = threading.Lock()
        self._running = self._stopped = False

    def set(self, alarm: Alarm, after_s: float) -> int:
        """Returns its tick."""
        with self._lock:
            now_s = time.monotonic()
            if not self._running:
                threading.Thread(target=self._run, name="regretd-timeouts", daemon=True).start()
                self._running, self._next_tick = True, int(now_s / _TICK_S)
            tick = int((now_s + after_s) / _TICK_S) + 1
            self._due.setdefault(tick, set()).add(alarm)
        return tick

    def cancel(self, alarm: Alarm, tick: int) -> bool:
        """Returns False if it is too late."""
        with self._lock:
            if alarm not in (alarms := self._due.get(tick, set())):
                return False
            alarms.remove(alarm)
            if not alarms:
                del self._due[tick]
            return True

    def stop(self) -> None:
        self._stopped = True

    def _run(self) -> None:
        while True:
            time.sleep(_TICK_S)
            with self._lock:
                if self._stopped or not self._due:
                    self._running = False
                    return
                ticks = range(self._next_tick, int(time.monotonic() / _TICK_S) + 1)
                alarms = [alarm for tick in ticks for alarm in self._due.pop(tick, ())]
                self._next_tick = ticks.stop
            for alarm in alarms:
                alarm()
