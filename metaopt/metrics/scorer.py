"""Use a scikit-learn scorer as a metric. Imported on demand, as scikit-learn is slow to load."""

import inspect
import math
import re
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from metaopt._utils.arrays import Floats
from metaopt.errors import UserError
from metaopt.learners.margins import margins_from_scores
from metaopt.metrics import classes, losses
from metaopt.metrics.base import Counts, Metric, WholeSplit
from metaopt.metrics.comparison import Comparison
from metaopt.metrics.decisions import Decisions, weights_of
from metaopt.metrics.scale import AGREEMENT, NEGATED_LOSS

_OF_CLUSTERS = re.compile(r"(rand|mutual_info|homogeneity|completeness|v_measure|mallows)_score")

# The built-in metrics that scikit-learn's scorers equal on one split, but for sign or a root.
_EQUIVALENTS: dict[str, type[Metric]] = {
    "accuracy": classes.Accuracy,
    "balanced_accuracy": classes.BalancedAccuracy,
    "f1": classes.FBeta,
    "f1_macro": classes.MacroF1,
    "f1_micro": classes.Accuracy,
    "matthews_corrcoef": classes.MCC,
    "neg_log_loss": losses.LogLoss,
    "neg_brier_score": losses.Brier,
    "r2": losses.R2,
    "neg_mean_squared_error": losses.RMSE,
    "neg_root_mean_squared_error": losses.RMSE,
    "neg_mean_absolute_error": losses.MAE,
    "neg_mean_absolute_percentage_error": losses.MAPE,
    "neg_mean_squared_log_error": losses.RMSLE,
    "neg_root_mean_squared_log_error": losses.RMSLE,
}
_OF_SHARES = re.compile("accuracy|f1|fbeta|precision|recall|jaccard|auc|corrcoef|kappa|r2")


def from_sklearn(found: Any) -> Any:
    """A metric for a scorer, or for a function of `sklearn.metrics` that a named scorer calls."""
    if not inspect.isfunction(found):
        return Scorer(found)
    for name in get_scorer_names():  # a function's plain scorer comes first
        if (scorer := get_scorer(name))._score_func is found:
            is_of_classes = scorer._sign > 0 and scorer._response_method == "predict"
            return found if is_of_classes else Scorer(name)
    return found


class ScorerFacts(Metric):
    """Takes what a search and a report need to know from a scorer of scikit-learn.

    A scorer has no public way to tell these, so one that hides them counts as unknown.
    """

    _equivalent: type[Metric] | None = None

    def take_facts(self, scorer: Any) -> None:
        self._equivalent = _EQUIVALENTS.get(scorer) if isinstance(scorer, str) else None
        scorer = get_scorer(scorer)
        function = getattr(scorer, "_score_func", None)
        is_known = getattr(function, "__module__", "").startswith("sklearn.")
        methods = np.ravel(getattr(scorer, "_response_method", "predict"))
        if "predict" not in methods:
            self.reads = "ranks" if "decision_function" in methods else "probabilities"
        if getattr(scorer, "_sign", 1) < 0:
            self.scale = NEGATED_LOSS
        elif is_known and _OF_SHARES.search(getattr(function, "__name__", "")):
            self.scale = AGREEMENT

    @property
    def equivalent(self) -> Metric:
        return self._equivalent() if self._equivalent else self


class Scorer(WholeSplit, ScorerFacts):
    """A scikit-learn scorer, applied to a whole split.

    A scorer that is given by name sees the positive class as 1 and the other as 0, as it expects.
    A scorer object sees the user's own classes, so that settings such as `pos_label` work.
    """

    def __init__(self, scorer: Any) -> None:
        self.scorer = scorer
        self.name = scorer if isinstance(scorer, str) else "scorer"
        self.take_facts(scorer)

    def __repr__(self) -> str:
        return f"{__name__}.Scorer(name={self.name!r}, scorer={self.scorer!r})"

    def check(self, perfect: Comparison) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):
                self.counts(perfect)
        except (ValueError, AttributeError) as error:
            hint = " For several classes, use 'auc'." if self.name == "roc_auc" else ""
            raise UserError(f"{self.name!r} cannot score this label: {error}{hint}") from error

    def scores_rows(self, comparison: Comparison) -> bool:
        return comparison.decisions is not None

    def counts(self, comparison: Comparison) -> Counts:
        if comparison.key is not None and _OF_CLUSTERS.search(repr(self.scorer)):
            raise UserError(
                f"{self.name!r} would be given the decisions on pairs, not the clusters. Choose a "
                "metric of clusters, such as 'b3' or 'blanc', or write a function of the chains."
            )
        return super().counts(comparison)

    def _whole(self, comparison: Comparison) -> float:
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
            weights=np.pad(weights_of(rows), (0, len(rows.absent))),
        )
        try:
            return self._apply(padded)
        except TypeError:  # the scorer takes no weights
            return math.nan

    def _apply(self, rows: Decisions) -> float:
        values = rows.values
        if rows.has_positive and isinstance(self.scorer, str):
            values = np.arange(len(values))
        truth = rows.labels if rows.are_numbers else values[rows.labels.astype(np.intp)]
        X, options = truth[:, None], {} if rows.weights is None else {"sample_weight": rows.weights}
        known: Any = KnownNumbers(X, rows.predicted)
        if not rows.are_numbers:
            known = KnownClasses(X, values, rows.predicted, rows.probabilities)
        return float(get_scorer(self.scorer)(known, X, truth, **options))


class KnownNumbers(RegressorMixin, BaseEstimator):
    """A regressor for a scorer, which returns the predictions that were made for `X`."""

    def __init__(self, X: Any, predictions: Floats) -> None:
        self.X, self.predictions = X, predictions

    def predict(self, X: Any) -> Floats:
        _require_same(X, self.X)
        return self.predictions


class KnownClasses(ClassifierMixin, BaseEstimator):
    """Likewise a classifier. `decided` and the columns of `table` number the `classes`."""

    def __init__(self, X: Any, classes: NDArray[Any], decided: NDArray[Any], table: Floats) -> None:
        self.X, self.classes, self.decided, self.table = X, classes, decided, table
        self.classes_ = np.sort(classes)

    def predict(self, X: Any) -> NDArray[Any]:
        _require_same(X, self.X)
        return self.classes[self.decided.astype(np.intp)]

    def predict_proba(self, X: Any) -> Floats:
        _require_same(X, self.X)
        return self.table[:, np.argsort(self.classes)]

    def decision_function(self, X: Any) -> Floats:
        table = self.predict_proba(X)
        return margins_from_scores(table[:, 1] if table.shape[1] == 2 else table)


def _require_same(X: Any, known: Any) -> None:
    if X is not known:
        raise UserError(
            "the scorer asks for predictions on other rows than its X, so it cannot score a blend "
            'or a threshold. Set select="best" and tune_decoding=False.'
        )
