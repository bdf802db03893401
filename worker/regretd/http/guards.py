"""What a request must pass before it is heard."""

import asyncio
import hmac
import re

from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from regretd.contract.rejections import explain
from regretd.errors import BadSettings
from regretd.http.settings import Serving, is_loopback
from regretd.streaming.kafka.clients import secret

_BODY_WITHIN_S = 10
_TOKEN = re.compile(r"[!-~]{16,}")
_HOST = re.compile(r"\[(.*)\](?::\d+)?|([^:]*)(?::\d+)?")


class Gate:
    def __init__(self, settings: Serving) -> None:
        token = secret(settings.bearer_token, settings.bearer_token_file)
        if token and not _TOKEN.fullmatch(token):
            raise BadSettings("The bearer token should be 16 or more ASCII characters, without spaces")
        self._token, self._on_loopback = token.encode(), is_loopback(settings.host)

    def check_host(self, request: Request) -> None:
        """A web page can point a name of its own at loopback, and so call us from a browser on this machine."""
        named = _HOST.fullmatch(request.headers.get("host", ""))
        if self._on_loopback and not (named and is_loopback(named[1] or named[2] or "")):
            raise HTTPException(421, "the Host header is not a loopback address; call localhost or 127.0.0.1")

    def admit(self, request: Request) -> None:
        self.check_host(request)
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if self._token and not (scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), self._token)):
            message = "the bearer token is missing or wrong; send Authorization: Bearer TOKEN"
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


async def read[Body: BaseModel](request: Request, model: type[Body], most_bytes: int) -> Body:
    """Only as JSON, which a browser sends to another site only if that site agrees."""
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "the body must be JSON; send Content-Type: application/json")
    text = bytearray()
    try:
        async with asyncio.timeout(_BODY_WITHIN_S):
            async for piece in request.stream():
                text += piece
                if len(text) > most_bytes:
                    raise HTTPException(413, f"the body has more than {most_bytes} bytes", {"Connection": "close"})
    except TimeoutError, ClientDisconnect:
        raise HTTPException(408, f"the body did not come within {_BODY_WITHIN_S} s", {"Connection": "close"}) from None
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        raise explain(error) from None
