"""Rows of a table that belong together, which folds would part and so be flattered by."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.errors import notify
from metaopt.learners import Column
from metaopt.tasks.features import Matrix
from metaopt.tasks.suspects import fingerprints

_ENOUGH = 20  # rows or values; with fewer, any pattern may be chance
_RARE = 0.05


def warn_of_hidden_groups(
    source: str, columns: Sequence[Column], matrix: Matrix, truth: NDArray[np.intp]
) -> None:
    if copies := _copies(matrix, truth):
        notify(
            f"{source}: {copies} of {len(truth)} rows are copies of another. A fold then scores "
            "rows that it has learned, which flatters. Remove them, or give each row and its "
            "copies one value in a column that you name as groups."
        )
        return
    for column, cells in zip(columns, matrix.T, strict=True):
        if _is_group(cells, truth):
            notify(
                f"{source}: rows with one value of {column.name!r} nearly always share their "
                "class. If they are of one person or source, folds that part them flatter: name "
                "that column as groups."
            )


def _copies(matrix: Matrix, truth: NDArray[np.intp]) -> int:
    """0 where they are few, or where no column has values enough to rule out chance."""
    distinct = len(pd.unique(fingerprints(matrix, truth)))
    copies = len(truth) - distinct
    if copies < max(_ENOUGH, _RARE * len(truth)):
        return 0
    finest = max(len(pd.unique(cells)) for cells in matrix.T)
    return copies if matrix.shape[1] > 1 and finest > max(_ENOUGH, distinct / 2) else 0


def _is_group(cells: Matrix, truth: NDArray[np.intp]) -> bool:
    """Whether many names or whole numbers recur, hardly ever with another class."""
    codes, values = pd.factorize(cells)
    if len(values) < _ENOUGH or (values != values.round()).any():
        return False
    codes, truth = codes[codes >= 0], truth[codes >= 0]
    classes = np.empty(len(values), np.intp)
    classes[codes] = truth
    by_chance = (len(codes) - len(values)) * (1 - ((np.bincount(truth) / len(truth)) ** 2).sum())
    return bool(by_chance >= _ENOUGH and (classes[codes] != truth).sum() <= _RARE * by_chance)
