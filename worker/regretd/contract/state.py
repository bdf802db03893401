"""The stored format: the records of the state topic, which exported learners carry too.

    record key              value
    KEY                     header, the learner's row, its profile in JSON, a newline, its sources' last seq in JSON
    KEY 0xFF ID             header, a remembered decision's memo
    0xFF "checkpoint"       header, the partition's checkpoint in JSON

No UTF-8 text holds the byte 0xFF. Numbers are little-endian float64, laid out in learning/layout.py. On its way out of
the worker, each value gains the CRC-32C of its key and itself.
"""

import struct

from crc32c import crc32c
from pydantic import BaseModel, ValidationError

from regretd.errors import Refusal

FORMAT = 1
HEADER = struct.Struct("<HHI")  # The format version, the learner's kind, and how many bytes of numbers follow.
SEPARATOR = b"\xff"
CHECKPOINT_KEY = SEPARATOR + b"checkpoint"
SEAL_BYTES = 4

_PREFIX = FORMAT.to_bytes(2, "little")


class Damaged(Refusal):
    """Stored bytes are not what a worker wrote."""


class NewerFormat(Damaged):
    """A later release wrote them."""


def seal(key: bytes, value: bytes) -> bytes:
    return value + crc32c(value, crc32c(key)).to_bytes(SEAL_BYTES)


def unseal(key: bytes, sealed: bytes) -> bytes:
    value = sealed[:-SEAL_BYTES]
    if len(value) < HEADER.size or crc32c(value, crc32c(key)) != int.from_bytes(sealed[-SEAL_BYTES:]):
        raise Damaged("it is damaged: its checksum does not match")
    if not value.startswith(_PREFIX):
        raise NewerFormat(
            f"it has format {HEADER.unpack_from(value)[0]}, newer than this release's {FORMAT}: upgrade regretd"
        )
    return value


class Checkpoint(BaseModel):
    """What a partition's state reflects. Workers resume from this, since a group's offsets expire."""

    group: str
    input_id: str
    input_offset: int
    rerouted_id: str
    rerouted_offset: int
    homes: int  # The number of partitions that keys are hashed over.
    records: int  # Learners and remembered decisions, so that a restore notices missing ones.

    def encode(self) -> bytes:
        return HEADER.pack(FORMAT, 0, 0) + self.model_dump_json().encode()

    @classmethod
    def decode(cls, value: bytes) -> "Checkpoint":
        try:
            return cls.model_validate_json(value[HEADER.size :])
        except ValidationError:
            raise Damaged("it is damaged: it is no checkpoint") from None
