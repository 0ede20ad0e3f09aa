"""The rows of a table, as a learner and a metric take them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.learners import Column, Fitted
from metaopt.metrics import Comparison, Decisions
from metaopt.metrics.decisions import by_class
from metaopt.space import Outcome, Values
from metaopt.tasks import decoding
from metaopt.tasks.cells import Cells
from metaopt.tasks.features import Matrix, select
from metaopt.tasks.folds import COUNT_BLOCKS, random_blocks
from metaopt.tasks.table.targets import Numbers, Target
from metaopt.tasks.task import Mask, Rows, Scores


@dataclass(eq=False, repr=False)
class TableRows(Rows):
    """Each has one score for a number or for two classes, and otherwise one for each class."""

    matrix: Matrix
    truth: NDArray[Any]  # numbers, or indices into the target's names
    target: Target  # with any classes that training lacked
    has_positive: bool  # training had two classes
    ids: NDArray[np.int32]
    groups: NDArray[np.int32]  # not the stratified blocks, which would leak the class
    is_grouped: bool  # the user named groups; otherwise each row is its own group
    cells: Cells  # the whole table, which `ids` index
    weights: Scores | None = None

    def __post_init__(self) -> None:
        self.labels = self.truth == 1 if self.has_positive else self.truth

    def subset(self, rows: Mask) -> "TableRows":
        arrays = {name: getattr(self, name) for name in ("matrix", "truth", "ids", "groups")}
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, weights=weights, **{name: each[rows] for name, each in arrays.items()})

    def features(self, columns: Sequence[int], only: Mask | None = None) -> Matrix:
        return select(self.matrix, columns, only)

    def frame(self, columns: Mapping[int, Column], only: Mask | None = None) -> pd.DataFrame:
        return self.cells.frame(columns.values(), self.ids if only is None else self.ids[only])

    def scored_by(self, fitted: Fitted, columns: Sequence[int], *, unseen: bool = False) -> Scores:
        if self.has_positive or fitted.predicts_numbers:
            return super().scored_by(fitted, columns, unseen=unseen)
        groups = fitted.as_unseen(self.groups) if unseen else self.groups
        return fitted.probabilities(self.input_for(fitted, columns), groups)

    def predicted(self, scores: Scores, values: Values) -> NDArray[Any]:
        """Return each row's number or class. A tie goes to the more frequent class."""
        return scores if isinstance(self.target, Numbers) else decoding.classes(scores, values)

    def perfect(self) -> Comparison:
        """Compare a prediction without errors, on which a metric can be tried."""
        if isinstance(self.target, Numbers):
            return self.compare(self.truth, Values({}))
        scores = np.eye(len(self.target.names))[self.truth]
        return self.compare(scores[:, 1] if self.has_positive else scores, Values({}))

    def compare(self, scores: Scores, values: Values) -> Comparison:
        blocks, target = self._count_blocks, self.target
        sides = self.truth, self.predicted(scores, values), blocks, int(blocks.max()) + 1
        if isinstance(target, Numbers):
            decisions = Decisions(*sides, scores, has_positive=False, weights=self.weights)
            return Comparison.from_decisions(decisions)
        known = by_class(scores)
        table = np.hstack([known, np.zeros((len(scores), len(target.names) - known.shape[1]))])
        decisions = Decisions(*sides, table, target.names, self.has_positive, self.weights)
        return Comparison.from_decisions(
            replace(decisions, order=target.order, own_values=target.own_values)
        )

    def outcome(self, scores: Scores, values: Values) -> Outcome:
        if isinstance(self.target, Numbers):
            return Outcome.of_numbers(self.truth, scores)
        positive = scores if self.has_positive else 1 - scores[:, 0]
        return Outcome.of_classes(self.truth, self.predicted(scores, values), positive)

    @cached_property
    def _count_blocks(self) -> NDArray[np.integer[Any]]:
        """Each row's group or random block. Significance tests treat these as independent."""
        if self.is_grouped:
            return np.unique(self.groups, return_inverse=True)[1]
        return random_blocks(len(self.truth), COUNT_BLOCKS)
