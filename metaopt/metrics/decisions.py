"""The input of classification metrics: the true and predicted class of each row."""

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
    """A classifier's prediction for each row, before any clustering.

    Parameters
    ----------
    labels, predicted : ndarray of bool or int
        Each row's true and predicted class.
    groups : ndarray of int
        Each row's document.
    n_groups : int
        The number of documents.
    scores : ndarray, optional
        Each row's score for the positive class, or one column for each of `classes`.
    classes : tuple of str
        The class names, if the rows come from a table.
    has_positive : bool, default True
        Whether class 1 is the positive class.
    """

    labels: NDArray[Any]
    predicted: NDArray[Any]
    groups: Integers
    n_groups: int
    scores: NDArray[Any] | None = None
    classes: tuple[str, ...] = ()
    has_positive: bool = True

    def __post_init__(self) -> None:
        if not len(self.labels) == len(self.predicted) == len(self.groups):
            raise ValueError("labels, predicted and groups must have one entry for each row")
        freeze_arrays(self)

    @property
    def absent(self) -> Integers:
        """The classes that are no row's true class."""
        sizes = np.bincount(self.labels.astype(np.intp), minlength=max(len(self.classes), 2))
        return np.flatnonzero(sizes == 0)

    @classmethod
    def joined(cls, parts: Sequence["Decisions"]) -> "Decisions":
        """Concatenate decisions, renumbering their documents and classes.

        Parameters
        ----------
        parts : sequence of Decisions
            Decisions on different documents.

        Returns
        -------
        Decisions
        """
        classes = tuple(dict.fromkeys(name for part in parts for name in part.classes))
        if len({part.classes[1:2] for part in parts if part.has_positive}) > 1:
            raise UserError('the folds differ in their positive class. Set positive = "...".')
        parts = [part._with_classes(classes) for part in parts]
        scores = [part.scores for part in parts if part.scores is not None]
        return cls(
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.predicted for part in parts]),
            concatenate_ids([part.groups for part in parts], [part.n_groups for part in parts]),
            sum(part.n_groups for part in parts),
            np.concatenate(scores) if len(scores) == len(parts) else None,
            classes,
            all(part.has_positive for part in parts),
        )

    def _with_classes(self, classes: tuple[str, ...]) -> "Decisions":
        """Renumber the classes, since each outer fold of a table numbers its own."""
        if classes == self.classes:
            return self
        indices = np.array([classes.index(name) for name in self.classes])
        scores = None if self.scores is None else self.scores @ np.eye(len(classes))[indices]
        labels, predicted = indices[self.labels], indices[self.predicted]
        return replace(self, labels=labels, predicted=predicted, scores=scores, classes=classes)


def class_values(names: Sequence[str]) -> NDArray[Any]:
    """Convert class names to booleans or integers if all of them allow it."""
    if set(names) <= {"true", "false"}:
        return np.array([name == "true" for name in names])
    are_whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names)
    return np.array([int(name) for name in names] if are_whole else names)


def concatenate_ids(ids: Sequence[Integers], sizes: Sequence[int]) -> Integers:
    """Concatenate arrays of ids, offsetting each by the earlier sizes. -1 is left unchanged."""
    starts = np.cumsum([0, *sizes[:-1]])
    return np.concatenate([np.where(i < 0, -1, i + s) for i, s in zip(ids, starts, strict=True)])
