"""What is sent and answered. The Client judges the values; these give them their types and descriptions."""

from pydantic import BaseModel, ConfigDict, Field

from regretd.contract.events import Context

MOST_CHOOSE_BYTES = 2**17
MOST_REPORT_BYTES = 2 * MOST_CHOOSE_BYTES  # A token is its request in base64.


class _Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class Choose(_Body):
    key: str = Field(description="The learner.")
    experts: list[str] = Field(fail_fast=True, description="The names of those on offer.")
    context: Context | None = Field(None, description="What is known of the request.")


class Chosen(_Body):
    expert: str
    probability: float = Field(description="The chance that it had.")
    token: str = Field(description="For /report, on any instance.")


class Report(_Body):
    """Give `loss` or `failure`."""

    token: str = Field(description="From /choose.")
    loss: float | None = Field(None, description="Less is better, on any scale.")
    failure: bool = Field(False, description="The call failed.")


class Health(_Body):
    unsent: int = Field(description="Reports that were given up since the start.")
    rejected: int = Field(description="Reports that the daemon was seen to reject.")


class Problem(_Body):
    error: str = Field(description="The cause and the remedy.")
