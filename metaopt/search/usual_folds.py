"""How much validation a task needs: repeats where data is scarce, one fold where it is ample."""

from typing import NamedTuple

import numpy as np

from metaopt.tasks import TrainingData

# What one held-out fold must have. A larger one gains little, and is missed in training.
_ROWS, _POSITIVES, _ROWS_OF_MEDIAN_CLASS, _UNITS = 2000, 200, 20, 20
_AMPLE_ROWS = 25_000


class Folds(NamedTuple):
    parts: int
    repeats: int = 1
    scores_one: bool = False  # whether trials hold out only one of the parts


def usual_folds(task: TrainingData, has_pairs: bool) -> Folds:
    rows, units = task.n_rows, len(task.training)
    shares = task.class_shares or (task.positive_share, 1 - task.positive_share)
    most = min(rows / _ROWS, max(10, rows / _AMPLE_ROWS))
    if task.unit_name != "row":  # the rows of a document or a group are much alike
        most = min(most, units / _UNITS)
    if task.target == "classes" and len(shares) > 2:
        most = min(most, rows * float(np.median(shares)) / _ROWS_OF_MEDIAN_CLASS)
    elif task.target == "classes":
        most = min(most, rows * min(shares) / _POSITIVES)
    for parts in (30, 20, 10, 6, 5):  # these divide a table's blocks evenly
        if parts <= most:
            return Folds(parts, scores_one=True)
    if has_pairs or not 0 < rows <= 1000 or units < 5:
        return Folds(3)
    return Folds(5, repeats=3 if rows <= 200 and units > 5 else 1)
