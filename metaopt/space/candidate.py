"""Candidates: values for the dimensions, and steps that change the instance weights."""

from collections.abc import Callable, Hashable, ItemsView, Iterator, KeysView, Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats, freeze_arrays
from metaopt._utils.digests import digest
from metaopt.errors import UserError
from metaopt.space.dimensions import Value


class Values(Mapping[str, Value]):
    """A frozen, hashable mapping from dimension names to plain values."""

    def __init__(self, values: Mapping[str, Value]) -> None:
        self._values: dict[str, Value] = (
            values._values
            if isinstance(values, Values)
            else {k: v.item() if isinstance(v, np.generic) else v for k, v in values.items()}
        )

    def __getitem__(self, name: str) -> Value:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    # The inherited forms of these call `__getitem__` for each name, which is slow.

    def keys(self) -> KeysView[str]:
        """Return the names."""
        return self._values.keys()

    def items(self) -> ItemsView[str, Value]:
        """Return the pairs of name and value."""
        return self._values.items()

    def __hash__(self) -> int:
        return hash(frozenset(self._values.items()))

    def __repr__(self) -> str:
        return repr(self._values)

    def number(self, name: str) -> float:
        """Return the value of the dimension `name`. Raise `UserError` if it is not a number."""
        value = self[name]
        if not isinstance(value, int | float):
            raise UserError(f"{name} must be a number, not {value!r}")
        return value

    def group(self, group: str) -> dict[str, Value]:
        """Return the values of one `group`, such as "learner", with the prefix removed."""
        prefix = f"{group}."
        return {k.removeprefix(prefix): v for k, v in self.items() if k.startswith(prefix)}


@dataclass(frozen=True, eq=False)
class Outcome:
    """The predictions of a fitted candidate on its own training rows, as input to a `Step`.

    Parameters
    ----------
    labels : array of bool
        Whether each row is positive.
    scores : array of float
        The learner's probability that the row is positive.
    linked : array of bool
        Whether the decoder chose the row.
    together : array of bool
        Whether the row's two mentions are in the same predicted cluster.
    anaphors : array of int, or None
        The row's later mention, or None if rows are not pairs. Rows are sorted by anaphor, with
        the closest antecedent last.
    """

    labels: NDArray[np.bool_]
    scores: NDArray[np.float64]
    linked: NDArray[np.bool_]
    together: NDArray[np.bool_]
    anaphors: NDArray[np.int32] | None = None

    def __post_init__(self) -> None:
        freeze_arrays(self)

    @classmethod
    def of_classes(cls, truth: NDArray[Any], predicted: NDArray[Any], scores: Floats) -> "Outcome":
        """Make the outcome of classes that are numbered from the most frequent one.

        A row whose `predicted` class is more frequent than its `truth` is a false negative, and one
        with a rarer class a false positive. `scores` are for all classes but the first together.
        """
        true_positive = (predicted == truth) & (truth > 0)
        linked = true_positive | (predicted > truth)
        return cls(true_positive | (predicted < truth), scores, linked, linked)

    @classmethod
    def of_numbers(cls, truth: Floats, predicted: Floats) -> "Outcome":
        """Count a `predicted` number under its `truth` as a false negative, and else a positive."""
        return cls(predicted < truth, predicted, predicted > truth, predicted > truth)


Step = Callable[[Outcome], tuple[NDArray[np.intp], NDArray[np.float64] | float]]
"""A change of instance weights, written as a callable frozen dataclass.

It takes the parent candidate's `Outcome`. It returns the indices of the rows whose weights
change, and the amount to add: one number for all of them, or one for each.
"""


@dataclass(frozen=True)
class Candidate:
    """A configuration to evaluate: values for the dimensions, and instance weights.

    The weights are stored as a sequence of steps, which each fit applies to its own training rows.

    Parameters
    ----------
    values : mapping of str to value
        The value of each active dimension.
    parent : Candidate, optional
        The candidate whose weights this one starts from.
    step : Step, optional
        The change to the parent's weights.

    Examples
    --------
    >>> start = Candidate({"decoding.threshold": 0.5})
    >>> start.replace({"decoding.threshold": 0.3}).values
    {'decoding.threshold': 0.3}
    """

    values: Values
    parent: "Candidate | None" = None
    step: Step | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", Values(self.values))
        # Caches and the journal identify a step by its fields, which a function lacks.
        if self.step is not None and not (
            is_dataclass(self.step) and isinstance(self.step, Hashable)
        ):
            raise TypeError(f"a step must be an instance of a frozen dataclass, not {self.step!r}")

    def replace(self, values: Mapping[str, Value]) -> "Candidate":
        """Return a candidate with the same weights, and with the given `values` changed."""
        return Candidate(Values(dict(self.values.items()) | dict(values)), self.parent, self.step)

    def with_decoding(self, decoding: Mapping[str, Value]) -> "Candidate":
        """Return a candidate with the same fit, whose whole group `decoding` is replaced."""
        values = {k: v for k, v in self.values.items() if not k.startswith("decoding.")}
        return Candidate(Values(values | dict(decoding)), self.parent, self.step)

    @property
    def decoding(self) -> dict[str, Value]:
        """The values of the group `decoding`, under their full names."""
        return {k: v for k, v in self.values.items() if k.startswith("decoding.")}

    def then(self, step: Step) -> "Candidate":
        """Return a child candidate with the same values, whose weights `step` changes further."""
        return Candidate(self.values, self, step)

    @property
    def lineage(self) -> list[tuple["Candidate", Step]]:
        """Each ancestor and the step applied to it, starting from the root."""
        if self.parent is None or self.step is None:
            return []
        return [*self.parent.lineage, (self.parent, self.step)]

    @property
    def steps(self) -> tuple[Step, ...]:
        """The steps that produce the weights, in the order in which they are applied."""
        return tuple(step for _, step in self.lineage)

    def __hash__(self) -> int:
        return hash(self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Candidate) and self.digest == other.digest

    @cached_property
    def digest(self) -> str:
        """A hash that is the same for equal candidates, in any process."""
        return digest(self.fit_digest, sorted(self.values.group("decoding").items()))

    @cached_property
    def fit_digest(self) -> str:
        """A hash that ignores decoding. Candidates with the same one share a fitted learner."""
        values = sorted(item for item in self.values.items() if not item[0].startswith("decoding."))
        if self.parent is None or self.step is None:
            return digest(values)
        step = type(self.step).__module__, self.step, *_fields_unless_in_repr(self.step)
        return digest(values, self.parent.digest, *step)


def _fields_unless_in_repr(step: Any) -> list[str]:
    """Return a step's fields if its repr omits or rounds any, so that digests still differ."""
    shown = [f"{field.name}={getattr(step, field.name)!r}" for field in fields(step)]
    return [] if repr(step) == f"{type(step).__qualname__}({', '.join(shown)})" else shown
