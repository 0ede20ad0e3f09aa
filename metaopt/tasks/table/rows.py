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
from metaopt.tasks.columns.encoder import Cells, Matrix, select
from metaopt.tasks.folds import COUNT_BLOCKS, MAX_GROUPS, random_blocks
from metaopt.tasks.leakage_checks import row_hashes
from metaopt.tasks.table.targets import Numbers, Target
from metaopt.tasks.task import Mask, Rows, Scores


@dataclass(eq=False, repr=False)
class TableRows(Rows):
    """Each has one score for a number or for two classes, and otherwise one for each class."""

    matrix: Matrix
    truth: NDArray[Any]  # numbers, or indices into the target's names
    target: Target  # with any classes that training lacked
    n_classes: int  # in the training data
    ids: NDArray[np.int32]
    groups: NDArray[np.int32]  # not the stratified blocks, which would leak the class
    is_grouped: bool  # by a column or by time; otherwise a group is a row and its copies
    cells: Cells  # the whole table, which `ids` index
    weights: Scores | None = None

    def __post_init__(self) -> None:
        self.has_positive = self.n_classes == 2
        self.labels = self.truth == 1 if self.has_positive else self.truth

    def subset(self, rows: Mask) -> "TableRows":
        if rows.all():
            return self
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
        table = fitted.probabilities(self.input_for(fitted, columns), groups)
        lacking = self.n_classes - table.shape[1]  # the rarest classes, in the rows of a fold
        return np.pad(table, [(0, 0), (0, lacking)]) if lacking else table

    def predicted(self, scores: Scores, values: Values) -> NDArray[Any]:
        """Return each row's number or class. A tie goes to the more frequent class."""
        return scores if isinstance(self.target, Numbers) else decoding.classes(scores, values)

    def hashes(self) -> NDArray[np.uint64]:
        """Rows with the same features and label have the same hash, in any table."""
        return row_hashes(*(keys[self.ids] for keys in self.cells.comparable()), self.truth)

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
        groups, places = np.unique(self.groups, return_inverse=True)
        if self.is_grouped and len(groups) <= MAX_GROUPS:
            return places
        return random_blocks(len(groups), COUNT_BLOCKS)[places]
