"""A budget for our own errors. One odd event must not stop the others; a fault that hits all must not eat them."""

from collections.abc import Sequence

from regretd.errors import Failing

MOST_FAILURES, MOST_KEYS, WINDOW_S = 10, 2, 600


class Failures:
    def __init__(self) -> None:
        self._counts: dict[str | None, tuple[int, float]] = {}  # By key: how many, and when the last was

    def check(self, keys: Sequence[str | None], now_s: float) -> None:
        """Count a transaction's failures, and raise if it should not be committed."""
        if not keys:
            return
        counts = {key: count for key, count in self._counts.items() if now_s - count[1] < WINDOW_S}
        for key in keys:
            counts[key] = counts.get(key, (0, 0))[0] + 1, now_s
        self._counts, total = counts, sum(count for count, _ in counts.values())
        if total > MOST_FAILURES and len(counts) > MOST_KEYS:
            fact = f"regretd has failed on {total} events for {len(counts)} keys"
            raise Failing(f"{fact}, and stops before it commits more. Please report the tracebacks in this log")
