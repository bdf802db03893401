"""Where the service listens, and who may call it."""

import contextlib
import ipaddress
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FilePath, SecretStr, model_validator


def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


class Serving(BaseModel):
    """The HTTP service."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, hide_input_in_errors=True)

    host: str = Field(
        "127.0.0.1", pattern=r"^[A-Za-z0-9.:_-]+$", description="The address. Any but loopback needs a bearer token."
    )
    port: int = Field(8464, ge=0, le=65535, description="The port; 0 takes a free one.")
    bearer_token: SecretStr | None = Field(None, description="What callers must show. Prefer the variable or the file.")
    bearer_token_file: FilePath | None = Field(None, description="A file that holds the token.")
    log_format: Literal["text", "json"] = Field("text", description="How logs are written to standard error.")

    @model_validator(mode="after")
    def _guarded(self) -> Self:
        if self.bearer_token and self.bearer_token_file:
            raise ValueError("--bearer-token and its file are both set; give one")
        if not (is_loopback(self.host) or self.bearer_token or self.bearer_token_file):
            raise ValueError(f"--host {self.host} is not loopback, so set --bearer-token-file or REGRETD_BEARER_TOKEN")
        return self
