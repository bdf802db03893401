"""Events. They are typed dicts, which pydantic validates in half the time of models.

N is the type of a number, whose allowed magnitude is a setting. A field that is null counts as left out.
"""

import functools
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypedDict, TypeVar, get_args

from pydantic import ConfigDict, Field, Tag, TypeAdapter, with_config
from pydantic_core import SchemaValidator

from regretd.contract.settings import (
    OR_WHOLE_FLOAT,
    HalfLife,
    LearnerSettings,
    Magnitude,
    MaxContexts,
    MaxPending,
    Shares,
    Top,
)

N = TypeVar("N", bound=float)

Action = Literal[
    "losses",
    "matrix",
    "vector",
    "loss",
    "failure",
    "forecasts",
    "outcome",
    "ask",
    "retire",
    "configure",
    "restore",
    "delete",
]
ACTIONS: tuple[str, ...] = get_args(Action)

_closed = with_config(ConfigDict(strict=True, extra="forbid"))
_first_fit = Field(union_mode="left_to_right")
_first_fault = Field(fail_fast=True)
# Tags name a union's members in pydantic's errors. Messages leave out whatever starts with this mark.
TAG_MARK = "\0"
_list, _object, _other = Tag(TAG_MARK + "list"), Tag(TAG_MARK + "object"), Tag(TAG_MARK + "other")

Position = Annotated[int, Field(ge=0), OR_WHOLE_FLOAT]
Count = Annotated[int, Field(ge=1), OR_WHOLE_FLOAT]
Vector = Annotated[list[N], _first_fault]
Matrix = Annotated[list[Vector[N]], _first_fault]
PerExpert = Annotated[
    Annotated[list[N | None], _first_fault, _list] | Annotated[dict[str, N | None], _first_fault, _object], _first_fit
]
Subset = Annotated[
    Annotated[list[str], _first_fault, _list] | Annotated[list[Position], _first_fault, _other], _first_fit
]
Whole = Annotated[int, Field(ge=-(2**63), lt=2**64), OR_WHOLE_FLOAT]
MOST_FIELDS = 8
ContextValue = Annotated[Annotated[str, _other] | Annotated[Whole, _list], _first_fit]
Context = Annotated[dict[str, ContextValue | None], Field(max_length=MOST_FIELDS, fail_fast=True)]


@_closed
class ComplexVector[N: float](TypedDict):
    re: Vector[N]
    im: Vector[N]


@_closed
class ComplexMatrix[N: float](TypedDict):
    re: Matrix[N]
    im: Matrix[N]


AnyVector = Annotated[Annotated[Vector[N], _list] | Annotated[ComplexVector[N], _object], _first_fit]
AnyMatrix = Annotated[Annotated[Matrix[N], _list] | Annotated[ComplexMatrix[N], _object], _first_fit]


@_closed
class Shape(TypedDict, total=False):
    """The size of a list or matrix learner that has had no round yet. Give one of the two."""

    experts: Count
    dimension: Count


@_closed
class Served[N: float](TypedDict, total=False):
    """What the sender acted on: a distribution; a choice with its probability; or a forecast."""

    distribution: Annotated[Annotated[PerExpert[N], _list] | Annotated[AnyMatrix[N], _other], _first_fit] | None
    choice: Annotated[Annotated[str, _other] | Annotated[Position, _list], _first_fit] | None
    probability: Annotated[float, Field(gt=0, le=1)] | None
    offered: Subset | None
    forecast: N | None


@_closed
class Configure(TypedDict, total=False):
    """The settings that a live learner can change. Null unsets one."""

    half_life: HalfLife | None
    top: Top | None
    max_pending: MaxPending
    missing_loss: Magnitude | None
    shares: Shares | None
    max_contexts: MaxContexts


@_closed
class Restore(TypedDict, total=False):
    """An exported learner: its stored records in base64. Without `learner`, more of its requests or contexts."""

    learner: str
    pending: Annotated[dict[str, str], _first_fault]
    contexts: Annotated[dict[str, str], _first_fault]


@with_config(ConfigDict(strict=True, title="Event"))
class Event[N: float](TypedDict, total=False):
    """One action for one learner. `forecasts` with `outcome` is one action. Unknown fields are ignored."""

    losses: PerExpert[N] | None
    matrix: AnyMatrix[N] | None
    vector: AnyVector[N] | None
    loss: N | None
    failure: bool | None
    forecasts: PerExpert[N] | None
    outcome: N | None
    ask: Annotated[Annotated[bool, _other] | Annotated[Subset, _list] | Annotated[Shape, _object], _first_fit] | None
    retire: Annotated[list[str], _first_fault] | None
    configure: Configure | None
    restore: Restore | None
    delete: bool | None

    key: str | None
    id: str | None
    served: Served[N] | None
    context: Context | None
    seq: Whole | None
    source: str | None
    settings: LearnerSettings | None


Parsed = dict[str, Any]  # A valid Event, as the engine handles it.


@functools.cache
def event_adapter(max_magnitude: float) -> TypeAdapter[Parsed]:
    number = Annotated[float, Field(ge=-max_magnitude, le=max_magnitude)]
    event: Any = Event[number]
    return TypeAdapter(event)


@functools.cache
def validator_of(fields: tuple[str, ...], max_magnitude: float) -> Callable[[Parsed], Parsed]:
    """For Python values that have only these fields. Looking for all the others would take as long again."""
    whole: Any = event_adapter(max_magnitude).core_schema
    event = whole["schema"] | {"fields": {name: whole["schema"]["fields"][name] for name in fields}}
    return SchemaValidator(whole | {"schema": event}).validate_python
