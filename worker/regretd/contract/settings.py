"""The settings of a learner, and the limits on events."""

from typing import Annotated, Any, Literal, Self, TypedDict

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, with_config


def whole(value: Any) -> Any:
    """Many writers of JSON have only floats, so 7.0 stands for 7. Past 2**53 one may have been rounded."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53 else value


OR_WHOLE_FLOAT = BeforeValidator(whole)  # After an integer's bounds, so that they stay in its schema

Rule = Literal["hedge", "adahedge", "tracking", "mlpol", "committee", "adaptive"]
Magnitude = Annotated[float, Field(ge=-1e50, le=1e50)]
HalfLife = Annotated[float, Field(gt=0, le=1e15)]
Top = Annotated[int, Field(ge=1, le=1000), OR_WHOLE_FLOAT]
MaxPending = Annotated[int, Field(ge=1, le=10**9), OR_WHOLE_FLOAT]
MaxContexts = Annotated[int, Field(ge=16, le=10**9), OR_WHOLE_FLOAT]
Seed = Annotated[int, Field(ge=-(2**63), lt=2**63), OR_WHOLE_FLOAT]


@with_config(ConfigDict(strict=True, extra="forbid"))
class Share(TypedDict, total=False):
    """The least and greatest probability that an expert on offer is given."""

    min: Annotated[float, Field(ge=0, le=1)]
    max: Annotated[float, Field(ge=0, le=1)]


def _possible(shares: dict[str, Share]) -> dict[str, Share]:
    if any(share.get("min", 0) > share.get("max", 1) for share in shares.values()):
        raise ValueError("no min should be above its max")
    if sum(share.get("min", 0) for share in shares.values()) > 1 + 1e-9:
        raise ValueError("the mins should add up to at most 1")
    return shares


Shares = Annotated[dict[str, Share], Field(max_length=100), AfterValidator(_possible)]


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[1] - ends[0] < 1e-50:
        raise ValueError("the first number should be less than the second")
    return ends


class LearnerSettings(BaseModel):
    """How a learner learns. They are stored with it when its first event creates it."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", defer_build=True)

    epsilon: Annotated[float, Field(ge=1e-12, le=0.5)] | None = Field(
        None, description="A fixed learning rate, at most 0.5. Without it the learner tunes itself."
    )
    rule: Rule | None = Field(
        None,
        description="By default tracking, committee, adaptive or adahedge, by the kind; with an epsilon, hedge.",
    )
    range: Annotated[tuple[Magnitude, Magnitude], AfterValidator(_rising)] | None = Field(
        None, description="The least and greatest loss, eigenvalue, forecast or outcome. With epsilon, 0 and 1."
    )
    half_life: HalfLife | None = Field(None, description="Rounds after which a loss counts half. Unset: never forget.")
    seed: Seed = Field(0, description="Seeds the draws, together with the key.")
    top: Top | None = Field(None, description="Publish this many leaders in place of the whole distribution.")
    center: bool = Field(False, description="Subtract the mean of the earlier vectors from each vector.")
    normalize: bool = Field(False, description="Count a vector's direction, not its length. An epsilon implies it.")
    loss_function: Literal["square", "absolute", "pinball"] = Field("square", description="How forecasts are scored.")
    quantile: float = Field(0.5, gt=0, lt=1, description="Of the pinball loss, which it implies if given alone.")
    max_pending: MaxPending = Field(10_000, description="How many requests a learner remembers while they wait.")
    missing_loss: Magnitude | None = Field(None, description="The loss of a routed request that fails, or is evicted.")
    shares: Shares | None = Field(None, description='Bounds on routed traffic, as {"a": {"min": 0.05, "max": 0.5}}.')
    max_contexts: MaxContexts = Field(200_000, description="How many context values and fields a router remembers.")

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    def with_implied(self) -> Self:
        lone_quantile = self.model_fields_set & {"quantile", "loss_function"} == {"quantile"}
        return self.model_copy(update={"loss_function": "pinball"}) if lone_quantile else self

    def overridden_by(self, given: Self) -> Self:
        given = given.with_implied()
        return self.model_copy(update={name: getattr(given, name) for name in given.model_fields_set})


class Limits(BaseModel):
    """Limits. An event that would pass one is rejected."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    max_experts: int = Field(100_000, ge=1, description="Experts of one learner.")
    max_dimension: int = Field(512, ge=1, description="Dimension of a matrix learner.")
    max_name_bytes: int = Field(1024, ge=1, description="Bytes of a key, a name, an id, a source or a context's value.")
    max_magnitude: float = Field(1e50, gt=0, le=1e60, description="Absolute value of a number in an event.")
    max_state_bytes: int = Field(2**30, ge=1, description="Bytes of state in a partition, past which none is added.")
    max_record_bytes: int = Field(
        16 * 2**20, ge=1024, le=2**28, description="Bytes of an event, a decision or a stored learner, with its key."
    )

    def spelled(self, limit: str) -> str:
        """As its user would set it."""
        return "--" + limit.replace("_", "-")
