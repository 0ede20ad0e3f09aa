"""Real searches whose scores are known beforehand: the learner makes the errors it is told to."""

import warnings

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

from metaopt import Choice, Notice, Problem, Table

GROUPS, ROWS_PER_GROUP = 12, 10


class KnownErrors(ClassifierMixin, BaseEstimator):
    """Each digit of `errors` is the number of wrong rows in one group. The digits repeat."""

    def __init__(self, errors="0"):
        self.errors = errors

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        group, row = X.astype(int).T
        is_wrong = row < np.resize([int(digit) for digit in self.errors], GROUPS)[group]
        return (row % 2 == 1) ^ is_wrong


def problem_with(*errors, metric="accuracy", space=None):
    """A search chooses among these `errors`, and starts at the first. Unit n is group n."""
    group, row = np.divmod(np.arange(GROUPS * ROWS_PER_GROUP), ROWS_PER_GROUP)
    rows = pd.DataFrame({"site": group, "group": group, "row": row, "label": row % 2})
    with warnings.catch_warnings(action="ignore", category=Notice):  # `row` gives the label away
        task = Table(rows, "label", positive=1, groups="site", features=["group", "row"])
    space = {"learner.errors": Choice(errors, default=errors[0]), **(space or {})}
    return Problem(task, KnownErrors(errors[0]), metric, space=space)


def making(run, *errors):
    return [run.start.replace({"learner.errors": each}) for each in errors]


def errors_of(trial):
    return trial.candidate.values["learner.errors"]
