"""The types of strategies' settings, and the decorator that validates them."""

import math
from typing import Annotated, Any, Literal, TypeVar, dataclass_transform

from pydantic import BeforeValidator, ConfigDict, Field
from pydantic.dataclasses import dataclass

T = TypeVar("T")

Count = Annotated[int, Field(ge=1)]
# TOML has no None, so a file writes `inf` for no limit.
Limit = Annotated[Count | None, BeforeValidator(lambda value: None if value == math.inf else value)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Probability = Annotated[float, Field(ge=0, le=1)]
Group = Literal["mentions", "features", "learner", "sampling", "decoding"]
Groups = Annotated[tuple[Group, ...], Field(min_length=1)]


@dataclass_transform(frozen_default=True)
def validated(strategy: type[T]) -> type[T]:
    """Make a strategy a frozen dataclass that refuses unknown or invalid settings."""
    config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)
    decorated: Any = dataclass(strategy, frozen=True, config=config)
    return decorated  # type: ignore[no-any-return]
