"""The input of the metrics of rows: the true and the predicted class or number of each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats, freeze_arrays
from metaopt.errors import UserError
from metaopt.metrics.overlap import Integers


@dataclass(frozen=True, eq=False)
class Decisions:
    """A learner's prediction for each row, before any clustering.

    Parameters
    ----------
    labels, predicted : ndarray of bool, int or float
        Each row's true and predicted class. Floats are numbers that were predicted, not classes.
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
    weights : ndarray of float, optional
        How much each row counts.
    order : tuple of str
        The class names from lowest to highest, if the user gave an order.
    own_values : tuple
        Each class as the user's data has it. By default, they follow from the names.
    """

    labels: NDArray[Any]
    predicted: NDArray[Any]
    groups: Integers
    n_groups: int
    scores: NDArray[Any] | None = None
    classes: tuple[str, ...] = ()
    has_positive: bool = True
    weights: Floats | None = None
    order: tuple[str, ...] = ()
    own_values: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        if not len(self.labels) == len(self.predicted) == len(self.groups):
            raise ValueError("labels, predicted and groups must have one entry for each row")
        freeze_arrays(self)

    @property
    def absent(self) -> Integers:
        """The classes that are no row's true class."""
        if self.are_numbers:
            return np.empty(0, np.intp)
        return np.flatnonzero(np.bincount(self.labels.astype(np.intp), minlength=self.width) == 0)

    @property
    def are_numbers(self) -> bool:
        """Whether the rows have numbers to predict, rather than classes."""
        return self.labels.dtype.kind == "f" and not self.has_positive

    @property
    def width(self) -> int:
        """The number of classes."""
        return max(len(self.classes), 2)

    @property
    def values(self) -> NDArray[Any]:
        """Each class as the user's data has it."""
        if len(self.own_values) == self.width:
            return np.array(self.own_values)
        return class_values(self.classes or ("0", "1"))

    @property
    def ranks(self) -> Floats | None:
        """Each class's place in `order` or, if all names are numbers, among those. Else None."""
        if self.order and set(self.classes) <= set(self.order):
            return np.array([self.order.index(name) for name in self.classes], float)
        try:
            numbers = np.array(self.classes or (0, 1), float)
        except ValueError:
            return np.arange(2.0) if self.width == 2 else None
        return np.asarray(numbers.argsort().argsort(), float)

    @property
    def probabilities(self) -> Floats:
        """The scores, with a column for each class."""
        return by_class(np.asarray(self.scores))

    def first(self, count: int) -> "Decisions":
        """Return the first `count` rows."""
        arrays = {k: v[:count] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **cast(dict[str, Any], arrays))

    def summed(self, *terms: Any) -> Floats:
        """Add up terms by document, with the rows' weights.

        Parameters
        ----------
        *terms : ndarray of shape (n_rows,), or a number for all rows

        Returns
        -------
        ndarray of shape (n_groups, len(terms))
        """
        weights = weights_of(self)
        sums = [np.bincount(self.groups, weights * term, self.n_groups) for term in terms]
        return np.column_stack(sums).astype(float, copy=False)

    def sizes(self, classes: NDArray[Any], only: NDArray[np.bool_] | None = None) -> Floats:
        """Add up the weight of the rows by document and class.

        Parameters
        ----------
        classes : ndarray of shape (n_rows,)
            A class for each row, such as `labels` or `predicted`.
        only : ndarray of bool, optional
            The rows to count.

        Returns
        -------
        ndarray of shape (n_groups, width)
        """
        rows = slice(None) if only is None else only
        cells = self.groups[rows].astype(np.intp) * self.width + classes[rows]
        weights = None if self.weights is None else self.weights[rows]
        sizes = np.bincount(cells, weights, self.n_groups * self.width)
        return sizes.reshape(self.n_groups, self.width).astype(float, copy=False)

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
        weights = [part.weights for part in parts if part.weights is not None]
        return cls(
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.predicted for part in parts]),
            concatenate_ids([part.groups for part in parts], [part.n_groups for part in parts]),
            sum(part.n_groups for part in parts),
            np.concatenate(scores) if len(scores) == len(parts) else None,
            classes,
            all(part.has_positive for part in parts),
            np.concatenate(weights) if len(weights) == len(parts) else None,
            parts[0].order,
            parts[0].own_values,
        )

    def _with_classes(self, classes: tuple[str, ...]) -> "Decisions":
        """Renumber the classes, since each outer fold of a table numbers its own."""
        if classes == self.classes:
            return self
        indices = np.array([classes.index(name) for name in self.classes])
        scores = None if self.scores is None else self.scores @ np.eye(len(classes))[indices]
        labels, predicted = indices[self.labels], indices[self.predicted]
        renumbered = replace(self, labels=labels, predicted=predicted, scores=scores)
        return replace(renumbered, classes=classes, own_values=())


def weights_of(rows: Decisions) -> Floats:
    return np.ones(len(rows.labels)) if rows.weights is None else rows.weights


def by_class(scores: Floats) -> Floats:
    """Give the scores of a positive class a column for each of the two classes."""
    return np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores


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
