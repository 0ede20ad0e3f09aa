"""The description of a table's column that a learner receives."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Column:
    """A column of a training table.

    Parameters
    ----------
    name : str
    nominal : bool
        Whether the column holds category codes (0, 1, ...) rather than numbers.
    values : sequence of str, optional
        The name of each code, for printing trees and rules. A numeric column has None, or no
        names if it was empty in training.
    source : str, optional
        The user's column from which this one was derived, if it is not that column itself.
    """

    name: str
    nominal: bool
    values: Sequence[str] | None = None
    source: str | None = field(default=None, repr=False)  # journals hash the repr

    def __post_init__(self) -> None:
        object.__setattr__(self, "nominal", bool(self.nominal))
        if self.values is not None:
            object.__setattr__(self, "values", tuple(map(str, self.values)))


def origin_of(column: Column) -> str:
    """The name of the user's column that this one is, or is made from."""
    return column.source or column.name
