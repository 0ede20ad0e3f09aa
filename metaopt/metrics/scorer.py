"""Use a scikit-learn scorer as a metric. Imported on demand, as scikit-learn is slow to load."""

import math
import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer

from metaopt.errors import UserError
from metaopt.metrics.base import Counts, WholeSplit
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

    def scores_rows(self, comparison: Comparison) -> bool:
        return comparison.decisions is not None

    def counts(self, comparison: Comparison) -> Counts:
        if comparison.key is not None and _OF_CLUSTERS.search(repr(self.scorer)):
            raise UserError(
                f"{self.name!r} would be given the decisions on pairs, not the clusters. Choose a "
                "metric of clusters, such as 'b3' or 'blanc', or write a function of the chains."
            )
        return super().counts(comparison)

    def _value(self, comparison: Comparison) -> float:
        rows = comparison.rows(self.name)
        try:
            return self._apply(rows)
        except ValueError:
            if not rows.absent.size:
                raise
        # Log loss finds the classes in the truth, so add a row of no weight for each absent one.
        every = np.append(np.arange(len(rows.labels)), np.zeros_like(rows.absent))
        padded = replace(
            rows,
            labels=np.append(rows.labels, rows.absent),
            predicted=rows.predicted[every],
            groups=rows.groups[every],
            scores=None if rows.scores is None else rows.scores[every],
        )
        weights = (np.arange(len(every)) < len(rows.labels)).astype(float)
        try:
            return self._apply(padded, sample_weight=weights)
        except TypeError:  # the scorer takes no weights
            return math.nan

    def _apply(self, rows: Decisions, **options: Any) -> float:
        classes = class_values(rows.classes or ("0", "1"))
        if rows.has_positive and isinstance(self.scorer, str):
            classes = np.arange(len(classes))
        truth = classes[rows.labels.astype(np.intp)]
        classifier = _FixedPredictions(rows, classes)
        return float(get_scorer(self.scorer)(classifier, truth[:, None], truth, **options))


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
