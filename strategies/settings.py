"""Strategies are frozen dataclasses, whose settings are checked when they are made."""

from typing import Annotated, Any, Literal, TypeVar, dataclass_transform

from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass

T = TypeVar("T")

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Probability = Annotated[float, Field(ge=0, le=1)]
Group = Literal["mentions", "features", "learner", "sampling", "decoding"]
Groups = Annotated[tuple[Group, ...], Field(min_length=1)]


@dataclass_transform(frozen_default=True)
def checked(strategy: type[T]) -> type[T]:
    config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)
    made: Any = dataclass(strategy, frozen=True, config=config)
    return made  # type: ignore[no-any-return]
