"""An expert drawn for one request, and the one report that it gets."""

from concurrent.futures import CancelledError
from typing import Self

from regretd.api import tokens
from regretd.api.outbox import Outbox, checked_loss
from regretd.api.tokens import Draw
from regretd.errors import BadEvent


class Choice:
    """Used in `with`, it reports a failure if the block raises first. A cancelled block blames nobody."""

    __slots__ = ("_draw", "_outbox", "_reported", "_tick", "_token", "expert", "key", "probability")

    def __init__(self, outbox: Outbox, draw: Draw, timeout_s: float | None) -> None:
        self.key, self.expert, self.probability = draw.key, draw.offered[draw.position], draw.probability
        self._outbox, self._draw, self._reported, self._token = outbox, draw, False, ""
        self._tick = None if timeout_s is None else outbox.timeouts.set(self._time_out, timeout_s)

    @property
    def token(self) -> str:
        """URL-safe text, with which any client can `report` or `fail` in this one's place."""
        self._token = self._token or tokens.encode(self._draw)
        return self._token

    def report(self, loss: float) -> None:
        """Queue the loss, with what was served. It returns at once."""
        self._settle(checked_loss(loss))

    def fail(self) -> None:
        """Report that the call failed."""
        self._settle(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._reported:
            return
        if isinstance(error, Exception) and not isinstance(error, CancelledError):
            self.fail()
        elif error is not None or self._token:  # Whoever has the token will report, and cannot stop the clock.
            self._stop_clock()

    def _settle(self, loss: float | None) -> None:
        if self._reported:
            raise BadEvent("duplicate", "this choice has had its loss; make a new choice for each request")
        if self._stop_clock():
            self._reported = True
            self._outbox.report(self._draw, loss)

    def _stop_clock(self) -> bool:
        """Returns False if the time has run out, and the failure is reported."""
        if self._tick is not None and self._outbox.timeouts.cancel(self._time_out, self._tick):
            self._tick = None
        return self._tick is None

    def _time_out(self) -> None:
        self._outbox.report(self._draw, None)
