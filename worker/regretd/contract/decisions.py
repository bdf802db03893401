"""Decisions. The engine writes them from templates, for speed; tests hold those to this model."""

from pydantic import BaseModel, ConfigDict, Field

from regretd.contract.events import Action, ComplexMatrix, ComplexVector
from regretd.contract.settings import Rule

Expert = int | str | list[float] | ComplexVector[float]


class Leader(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    expert: Expert
    probability: float
    variance: float | None = Field(None, description="A direction's share of the vectors' total variance.")


class Decision(BaseModel):
    """The answer to one accepted event. Fields that do not apply are left out; a `delete` has no figures."""

    model_config = ConfigDict(strict=True, extra="forbid")

    key: str
    id: str | None = Field(None, description="The event's id.")
    event: Action
    rule: Rule | None = None
    round: int | None = Field(None, description="The round that this decision is for: rounds learnt from, plus one.")
    total_loss: float | None = Field(None, description="The summed expected loss.")
    regret: float | None = Field(None, description="How much more than the best expert the learner has lost.")
    bound: float | None = Field(None, description="What theory allows `regret` to be; null where no theorem applies.")
    choice: Expert | None = Field(None, description="The expert or unit vector drawn.")
    probability: float | None = Field(None, description="The chance that `choice` had.")
    forecast: float | None = Field(None, description="The blend.")
    distribution: list[float] | dict[str, float] | list[list[float]] | ComplexMatrix[float] | None = None
    top: list[Leader] | None = Field(None, description="The leaders, in place of `distribution`.")
    set_aside: list[int | str] | None = Field(None, description="The experts whose forecasts were too wild to blend.")
    residual: float | None = Field(None, description="The share of the vector outside `top`, as that was before it.")
    partition: int | None = Field(None, description="Where the event stood on the input topic.")
    offset: int | None = None
