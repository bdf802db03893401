"""A draw as text, so that any process can report on it. Its checksum catches accidents, not forgery."""

import base64
import functools
import zlib
from typing import Annotated, NamedTuple

import orjson
from pydantic import Field, TypeAdapter

from regretd.contract.events import Context
from regretd.contract.rejections import shown
from regretd.errors import BadEvent

_FORMAT = b"\x01"
_CHECKSUM_BYTES = 4


class Draw(NamedTuple):
    """All that a report needs."""

    key: str
    offered: list[str]
    position: Annotated[int, Field(ge=0)]  # Of the choice
    probability: Annotated[float, Field(gt=0, le=1)]
    context: Context | None


def encode(draw: Draw) -> str:
    body = _FORMAT + orjson.dumps(tuple(draw))
    return base64.urlsafe_b64encode(body + _checksum(body)).decode().rstrip("=")


def decode(token: str) -> Draw:
    try:
        sealed = base64.b64decode(token + "=" * (-len(token) % 4), b"-_", validate=True)
        body, checksum = sealed[:-_CHECKSUM_BYTES], sealed[-_CHECKSUM_BYTES:]
        if body.startswith(_FORMAT) and checksum == _checksum(body):
            draw = _adapter().validate_json(body[len(_FORMAT) :], strict=True)
            if draw.position < len(draw.offered):
                return draw
    except TypeError, ValueError:
        pass
    raise BadEvent("malformed", f"the token {shown(token)} is not that of a choice; pass it on whole and unchanged")


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECKSUM_BYTES)


@functools.cache
def _adapter() -> TypeAdapter[Draw]:
    return TypeAdapter(Draw)
