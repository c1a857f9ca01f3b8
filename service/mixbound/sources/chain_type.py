"""What a chain type consists of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from marshmallow import validate

from mixbound.chain import Chain
from mixbound.core.schema import Choice, Number, StrictSchema, about

Spec = dict[str, Any]


class Size(NamedTuple):
    states: float
    transitions: float


class ChainSchema(StrictSchema):
    """The fields that every type takes. `type` has been taken off before a schema sees the rest."""

    laziness = Number(
        load_default=0.0,
        validate=validate.Range(0, 1, max_inclusive=False),
        metadata=about("The probability a of staying put first: P becomes aI + (1−a)P."),
    )
    restrict = Choice(["largest"], metadata=about("Keep the largest communicating class; moves out become holding."))


@dataclass(frozen=True)
class ChainType:
    name: str
    description: str
    schema: type[ChainSchema]
    size: Callable[[Spec], Size]  # An upper bound, found without building anything large.
    # Before `restrict` and `laziness`, which are applied to every type alike. The spec also holds the `time_limit`.
    build: Callable[[Spec], Chain]
    example: Spec
