"""How the demo shows its router's outage."""

from rich.text import Text

from regretd.contract.events import Parsed
from regretd.local.digit_models import BEST, OUTAGE, REQUESTS

_LEVELS = "▁▂▃▄▅▆▇█"
_COLUMNS = 70


class Timeline:
    """The best model's share of the traffic, through the first outage."""

    def __init__(self) -> None:
        self._shares: dict[int, float] = {}  # By the number of requests that had been learnt from

    def note(self, decision: Parsed) -> None:
        if (requests := decision["round"] - 1) <= REQUESTS:
            self._shares[requests] = decision["distribution"].get(BEST, 0)

    def chart(self) -> Text:
        chart = Text.assemble(f"{BEST}'s share of the traffic, ", ("in red while it is down", "red"), "\n")
        for end in range(0, max(self._shares, default=0), REQUESTS // _COLUMNS):
            chart.append(_LEVELS[round(self._share_at(end) * (len(_LEVELS) - 1))], "red" if end in OUTAGE else "cyan")
        return chart

    def story(self) -> list[str]:
        """As far as it has got."""
        latest, lines = max(self._shares, default=0), []
        if latest >= OUTAGE.stop:
            before, after = self._share_at(OUTAGE.start), self._share_at(OUTAGE.stop)
            fall = f"its share of the traffic fell from {before:.0%} to {after:.0%}"
            lines.append(f"Outage: {BEST} was down for {len(OUTAGE):,} requests, and {fall}.")
        if regained := [requests for requests, share in self._shares.items() if requests > OUTAGE.stop and share > 0.5]:
            wait = regained[0] - OUTAGE.stop
            lines.append(f"Recovery: {wait:,} requests after it mended, it had most of the traffic again.")
        return lines

    def _share_at(self, requests: int) -> float:
        return next((share for seen, share in reversed(self._shares.items()) if seen <= requests), 0)
