"""How large a transaction may grow. One that cannot be sent within its time-out would be tried for ever."""

MOST_BYTES, LEAST_BYTES = 16 * 2**20, 16 * 2**10
_SLOW, _THROTTLED = 0.5, 0.1  # Of the time-out: the longest that a commit should take, and be held up for a quota
_WARY_FOR_S, _WARY_GROWTH = 60, 1.05  # A quota lets a burst through, and only then holds the sender up for all of it.


class Pace:
    def __init__(self, timeout_s: float) -> None:
        self.room_bytes = MOST_BYTES
        self._timeout_s, self._wary_until_s = timeout_s, 0.0

    def committed(self, size_bytes: int, took_s: float, throttled_s: float, now_s: float) -> None:
        if throttled_s:
            self._wary_until_s = now_s + _WARY_FOR_S
        if (excess := max(took_s / _SLOW, throttled_s / _THROTTLED) / self._timeout_s) > 1:
            self._shrink(size_bytes, min(excess, 4))
        elif now_s >= self._wary_until_s:
            self.room_bytes = min(2 * self.room_bytes, MOST_BYTES)
        elif 2 * size_bytes > self.room_bytes:
            self.room_bytes = min(int(_WARY_GROWTH * self.room_bytes), MOST_BYTES)

    def failed(self, size_bytes: int, throttled_s: float, now_s: float) -> None:
        self.committed(size_bytes, 4 * self._timeout_s, throttled_s, now_s)

    def _shrink(self, size_bytes: int, times: float) -> None:
        self.room_bytes = max(int(min(size_bytes, self.room_bytes) / times), LEAST_BYTES)
