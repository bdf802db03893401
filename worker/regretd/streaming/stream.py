"""The five topics, by role."""

from enum import Enum


class Stream(Enum):
    """Each value ends its topic's default name."""

    INPUT = "losses"
    OUTPUT = "decisions"
    REJECTED = "rejected"
    STATE = "state"
    REROUTED = "rerouted"


Place = tuple[Stream, int]  # A partition of a topic

EVENT_STREAMS = (Stream.INPUT, Stream.REROUTED)
