"""Use a scikit-learn scorer as a metric. Imported on demand, as scikit-learn is slow to load."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer

from metaopt.errors import UserError
from metaopt.metrics.base import WholeSplit
from metaopt.metrics.comparison import Comparison
from metaopt.metrics.decisions import Decisions, class_values

_OF_CLUSTERS = re.compile(r"(rand|mutual_info|homogeneity|completeness|v_measure|mallows)_score")


class Scorer(WholeSplit):
    """A scikit-learn scorer, applied to a whole split.

    A scorer that is given by name sees the positive class as 1 and the other as 0, as it expects.
    A scorer object sees the original class names, so that settings such as `pos_label` work.
    """

    def __init__(self, scorer: Any) -> None:
        self.scorer = scorer
        self.name = scorer if isinstance(scorer, str) else "scorer"

    def _value(self, comparison: Comparison) -> float:
        if comparison.key is not None and _OF_CLUSTERS.search(repr(self.scorer)):
            raise UserError(
                f"{self.name!r} would be given the decisions on pairs, not the clusters. Choose a "
                "metric of clusters, such as 'b3' or 'blanc', or write a function of the chains."
            )
        rows = comparison.rows(self.name)
        classes = class_values(rows.classes or ("0", "1"))
        if rows.has_positive and isinstance(self.scorer, str):
            classes = np.arange(len(classes))
        truth = classes[rows.labels.astype(np.intp)]
        return float(
            get_scorer(self.scorer)(_FixedPredictions(rows, classes), truth[:, None], truth)
        )


class _FixedPredictions(ClassifierMixin, BaseEstimator):
    """A classifier that returns existing predictions, with its classes sorted."""

    def __init__(self, rows: Decisions, classes: NDArray[Any]) -> None:
        self.rows, self.classes = rows, classes
        self.classes_ = np.sort(classes)

    def predict(self, X: object) -> NDArray[Any]:
        return self.classes[self.rows.predicted.astype(np.intp)]

    def predict_proba(self, X: object) -> NDArray[Any]:
        scores = np.asarray(self.rows.scores)
        shares = scores if scores.ndim == 2 else np.column_stack([1 - scores, scores])
        return shares[:, np.argsort(self.classes)]
