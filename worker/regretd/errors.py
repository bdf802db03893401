"""Errors, divided by whose fault they are and by how to recover."""


class RegretdError(Exception):
    """A failure whose message says all that the user needs, so no traceback is shown."""


class BadSettings(RegretdError):
    """A flag, variable or settings file is wrong."""


class BadEvent(RegretdError, ValueError):
    """An event cannot be applied. Nothing has changed."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Interrupted(RegretdError):
    """Kafka failed or a partition was lost, so uncommitted work is in doubt. The worker recovers by itself."""


class Refusal(RegretdError):
    """Going on would lose or repeat events. An operator must decide."""


class Unfit(Exception):
    """How a kernel rejects an event. It cannot format text, so it gives a reason and a message with {holes}."""


class Failing(RegretdError):
    """regretd's own errors keep coming, so rejecting more events would only lose them."""
