"""Rows whose response is a class each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt.learners import Fitted
from metaopt.metrics import Comparison, Decisions
from metaopt.space import Outcome, Values
from metaopt.tasks import blocks, decoding
from metaopt.tasks.features import Matrix, select
from metaopt.tasks.task import Mask, Rows, Scores


@dataclass(eq=False, repr=False)
class TableRows(Rows):
    """With two classes a row has one score, and otherwise one for each class."""

    matrix: Matrix
    truth: NDArray[np.intp]  # places in `classes`
    classes: tuple[str, ...]
    has_positive: bool  # training had two classes
    ids: NDArray[np.int32]
    groups: NDArray[np.int32]  # not the units, which would tell a learner the class
    is_grouped: bool  # by the user; otherwise each row is a group

    def __post_init__(self) -> None:
        self.labels = self.truth == 1 if self.has_positive else self.truth

    def only(self, rows: Mask) -> "TableRows":
        arrays = ("matrix", "truth", "ids", "groups")
        return replace(self, **{name: getattr(self, name)[rows] for name in arrays})

    def features(self, columns: Sequence[int], only: Mask | None = None) -> Matrix:
        return select(self.matrix, columns, only)

    def scored_by(self, fitted: Fitted, columns: Sequence[int], *, unseen: bool = False) -> Scores:
        if self.has_positive:
            return super().scored_by(fitted, columns, unseen=unseen)
        groups = fitted.as_unseen(self.groups) if unseen else self.groups
        return fitted.probabilities(self.features(columns), groups)

    def predicted(self, scores: Scores, values: Values) -> NDArray[np.intp]:
        """Of equally probable classes, the commoner."""
        if self.has_positive:
            return decoding.decisions(scores, values).astype(np.intp)
        return np.asarray(scores.argmax(axis=1))

    def compare(self, scores: Scores, values: Values) -> Comparison:
        shares = np.column_stack([1 - scores, scores]) if self.has_positive else scores
        decisions = Decisions(
            self.truth,
            self.predicted(scores, values),
            self._counted,
            int(self._counted.max()) + 1,
            np.pad(shares, [(0, 0), (0, len(self.classes) - shares.shape[1])]),
            self.classes,
            self.has_positive,
        )
        return Comparison.from_decisions(decisions)

    def outcome(self, scores: Scores, values: Values) -> Outcome:
        """A row taken for a commoner class is a false negative; for a rarer, a false positive."""
        predicted = self.predicted(scores, values)
        right = (predicted == self.truth) & (self.truth > 0)
        called = right | (predicted > self.truth)
        positive = scores if self.has_positive else 1 - scores[:, 0]
        return Outcome(right | (predicted < self.truth), positive, called, called)

    @cached_property
    def _counted(self) -> NDArray[np.integer[Any]]:
        """Random blocks of independent rows are independent, as a significance test needs."""
        if self.is_grouped:
            return np.unique(self.groups, return_inverse=True)[1]
        return blocks.dealt(len(self.truth), blocks.COUNTED)
