"""What a classifier decided on each row, for the metrics that need no clusters."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import freeze_arrays
from metaopt.errors import UserError
from metaopt.metrics.overlap import Integers


@dataclass(frozen=True, eq=False)
class Decisions:
    """The classifier's own decision on each row, before any clustering."""

    labels: NDArray[Any]  # bools, or classes as integers
    predicted: NDArray[Any]
    groups: Integers  # each row's document
    n_groups: int
    scores: NDArray[Any] | None = None  # of the positive class, or a column for each of `classes`
    classes: tuple[str, ...] = ()  # a table's, by name
    has_positive: bool = True  # class 1 is the one to find

    def __post_init__(self) -> None:
        if not len(self.labels) == len(self.predicted) == len(self.groups):
            raise ValueError("labels, predicted and groups must have one entry for each row")
        freeze_arrays(self)

    @classmethod
    def joined(cls, parts: Sequence["Decisions"]) -> "Decisions":
        """The decisions on several sets of documents, as those on one."""
        classes = tuple(dict.fromkeys(name for part in parts for name in part.classes))
        if len({part.classes[1:2] for part in parts if part.has_positive}) > 1:
            raise UserError('the folds differ in their positive class. Set positive = "...".')
        parts = [part._among(classes) for part in parts]
        scores = [part.scores for part in parts if part.scores is not None]
        return cls(
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.predicted for part in parts]),
            counted_on([part.groups for part in parts], [part.n_groups for part in parts]),
            sum(part.n_groups for part in parts),
            np.concatenate(scores) if len(scores) == len(parts) else None,
            classes,
            all(part.has_positive for part in parts),
        )

    def _among(self, classes: tuple[str, ...]) -> "Decisions":
        """Each outer fold of a table numbers the classes that it has in its own way."""
        if classes == self.classes:
            return self
        places = np.array([classes.index(name) for name in self.classes])
        scores = None if self.scores is None else self.scores @ np.eye(len(classes))[places]
        labels, predicted = places[self.labels], places[self.predicted]
        return replace(self, labels=labels, predicted=predicted, scores=scores, classes=classes)


def class_values(names: Sequence[str]) -> NDArray[Any]:
    """Classes as a user would write them in Python: truth values, whole numbers, or text."""
    if set(names) <= {"true", "false"}:
        return np.array([name == "true" for name in names])
    are_whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names)
    return np.array([int(name) for name in names] if are_whole else names)


def counted_on(ids: Sequence[Integers], sizes: Sequence[int]) -> Integers:
    """One array, in which each part's ids start where the earlier parts' end. -1 stays."""
    starts = np.cumsum([0, *sizes[:-1]])
    return np.concatenate([np.where(i < 0, -1, i + s) for i, s in zip(ids, starts, strict=True)])
