"""What a worker shows of itself."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Monitoring(BaseModel):
    """Metrics and logs."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    metrics_host: str = Field(
        "127.0.0.1",
        pattern=r"^[A-Za-z0-9.:_-]+$",
        description="The address that serves /metrics, /healthz and /readyz.",
    )
    metrics_port: int = Field(9464, ge=0, le=65535, description="Its port; 0 takes a free one.")
    watch: tuple[str, ...] = Field(
        (), max_length=1000, description="A key that always has series of its own. Repeatable."
    )
    log_format: Literal["text", "json"] = Field("text", description="How logs are written to standard error.")
