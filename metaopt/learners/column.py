"""What a learner is told about each column of a table."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Column:
    """A named column. A nominal one holds codes from 0 up, which `values` may name."""

    name: str
    nominal: bool
    values: Sequence[str] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "nominal", bool(self.nominal))
        if self.values is not None:
            object.__setattr__(self, "values", tuple(map(str, self.values)))
