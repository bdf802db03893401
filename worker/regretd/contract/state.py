"""The records of the state topic, which exported learners carry too. engine/records.py lays out their values.

    record key                        value
    KEY                               a learner
    KEY 0xFF ID                       one of its waiting requests
    KEY 0xFE 0xFF FIELD               what it has learnt of a context's field,
    KEY 0xFE 0xFF FIELD 0xFE VALUE    and of one value
    0xFF "checkpoint"                 the partition's checkpoint, in JSON after a header

No UTF-8 text holds the bytes 0xFE and 0xFF. In every format, a value starts with the format's number and is sealed
with the CRC-32C of its key and itself.
"""

import struct

from pydantic import BaseModel, ValidationError

from regretd.errors import Refusal

FORMAT = 2
HEADER = struct.Struct("<H6x")  # Of all but a learner
SEPARATOR, ANNEX = b"\xff", b"\xfe"
CHECKPOINT_KEY = SEPARATOR + b"checkpoint"


class Damaged(Refusal):
    """Stored bytes are not what a worker wrote."""


class NewerFormat(Damaged):
    """A later release wrote them."""

    def __init__(self, novelty: str) -> None:
        super().__init__(f"it has {novelty}, which is newer than this release: upgrade regretd")


class Checkpoint(BaseModel):
    """What a partition's state reflects. Workers resume from this, since a group's offsets expire."""

    group: str
    input_id: str
    input_offset: int
    rerouted_id: str
    rerouted_offset: int
    homes: int  # The number of partitions that keys are hashed over.
    records: int  # Learners, waiting requests and contexts, so that a restore notices missing ones.

    def encode(self) -> bytes:
        return HEADER.pack(FORMAT) + self.model_dump_json().encode()

    @classmethod
    def decode(cls, value: bytes) -> Checkpoint:
        try:
            return cls.model_validate_json(value[HEADER.size :])
        except ValidationError:
            raise Damaged("it is damaged: it is no checkpoint") from None
