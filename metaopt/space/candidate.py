"""One point of a search: values, and a recipe for instance weights."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import freeze_arrays
from metaopt._utils.digests import digest
from metaopt.errors import UserError
from metaopt.space.dimensions import Value


class Values(Mapping[str, Value]):
    """A frozen, hashable mapping from dimension names to plain values."""

    def __init__(self, values: Mapping[str, Value]) -> None:
        self._values: dict[str, Value] = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in values.items()
        }

    def __getitem__(self, name: str) -> Value:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __hash__(self) -> int:
        return hash(frozenset(self._values.items()))

    def __repr__(self) -> str:
        return repr(self._values)

    def number(self, name: str) -> float:
        value = self[name]
        if not isinstance(value, int | float):
            raise UserError(f"{name} must be a number, not {value!r}")
        return value

    def group(self, group: str) -> dict[str, Value]:
        """The values of one group, without its prefix."""
        prefix = f"{group}."
        return {k.removeprefix(prefix): v for k, v in self.items() if k.startswith(prefix)}


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a fitted candidate does on its own training rows. Each array has one cell a row."""

    labels: NDArray[np.bool_]  # the row is positive
    scores: NDArray[np.float64]  # the learner's probability that it is
    linked: NDArray[np.bool_]  # the decoder chose the row
    together: NDArray[np.bool_]  # its two mentions ended in one cluster
    # Its later mention, or None where rows are no links. Rows are sorted by it, the closest last.
    anaphors: NDArray[np.int32] | None = None

    def __post_init__(self) -> None:
        freeze_arrays(self)


# A frozen dataclass: from the parent's outcome to the rows whose weight changes, and how much.
Step = Callable[[Outcome], tuple[NDArray[np.intp], NDArray[np.float64] | float]]


@dataclass(frozen=True)
class Candidate:
    """Values for the dimensions, with the instance weights of `parent` plus those of `step`.

    Weights are a recipe, not a vector: each fit applies the steps to its own training rows.
    """

    values: Values
    parent: "Candidate | None" = None
    step: Step | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", Values(self.values))
        # A step is known by its fields, in caches and in the journal; a function has none.
        if self.step is not None and not (
            is_dataclass(self.step) and isinstance(self.step, Hashable)
        ):
            raise TypeError(f"a step must be an instance of a frozen dataclass, not {self.step!r}")

    def replace(self, values: Mapping[str, Value]) -> "Candidate":
        """The same weights with some values changed."""
        return Candidate(Values({**self.values, **values}), self.parent, self.step)

    def then(self, step: Step) -> "Candidate":
        """The same values with one more step of weights."""
        return Candidate(self.values, self, step)

    @property
    def lineage(self) -> list[tuple["Candidate", Step]]:
        """Each ancestor with the step that was taken from it, the root first."""
        if self.parent is None or self.step is None:
            return []
        return [*self.parent.lineage, (self.parent, self.step)]

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(step for _, step in self.lineage)

    def __hash__(self) -> int:
        return hash(self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Candidate) and self.digest == other.digest

    @cached_property
    def digest(self) -> str:
        """The same for equal candidates, in any process."""
        return digest(self.fit_digest, sorted(self.values.group("decoding").items()))

    @cached_property
    def fit_digest(self) -> str:
        """The same for candidates that differ in decoding only, and so share a fitted learner."""
        values = sorted(item for item in self.values.items() if not item[0].startswith("decoding."))
        if self.parent is None or self.step is None:
            return digest(values)
        step = type(self.step).__module__, self.step, *_unshown(self.step)
        return digest(values, self.parent.digest, *step)


def _unshown(step: Any) -> list[str]:
    """The fields that a step's repr leaves out or rounds. They too tell two steps apart."""
    shown = [f"{field.name}={getattr(step, field.name)!r}" for field in fields(step)]
    return [] if repr(step) == f"{type(step).__qualname__}({', '.join(shown)})" else shown
