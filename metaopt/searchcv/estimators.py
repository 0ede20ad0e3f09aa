"""The estimators that a search may return in place of the user's own.

Pickled searches name this module and its classes, so they must keep their paths.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin, clone
from sklearn.utils import _safe_indexing, get_tags  # both are public
from sklearn.utils.validation import check_is_fitted, validate_data

from metaopt._utils.arrays import Floats

_TINY = 1e-15  # keeps the logarithm of a probability finite


class _Blend(BaseEstimator):
    estimators: Sequence[Any]
    weights: Sequence[float] | None

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Fit a copy of each estimator on `X` and `y`, with the keywords `params`."""
        return self.with_fitted([clone(each).fit(X, y, **params) for each in self.estimators])

    def with_fitted(self, estimators: Sequence[Any]) -> Self:
        """Take `estimators` that are already fitted as `estimators_`, and return the blend."""
        self.estimators_ = list(estimators)
        for name in ("classes_", "n_features_in_", "feature_names_in_"):
            if hasattr(estimators[0], name):
                setattr(self, name, getattr(estimators[0], name))
        return self

    def __sklearn_tags__(self) -> Any:
        tags, first = super().__sklearn_tags__(), get_tags(self.estimators[0])
        tags.input_tags = first.input_tags
        tags.target_tags.multi_output = (
            first.target_tags.multi_output and first.estimator_type == "regressor"
        )
        return tags

    def _mean(self, X: Any) -> Floats:
        check_is_fitted(self)
        classes = getattr(self, "classes_", None)
        each = [predictions(estimator, X, classes) for estimator in self.estimators_]
        return np.asarray(np.average(each, axis=0, weights=self.weights))


class BlendRegressor(RegressorMixin, _Blend):
    """A weighted mean of the predictions of several regressors.

    Parameters
    ----------
    estimators : sequence of regressors
    weights : sequence of float, optional
        Equal by default.
    """

    def __init__(self, estimators: Sequence[Any], weights: Sequence[float] | None = None) -> None:
        self.estimators, self.weights = estimators, weights

    def predict(self, X: Any) -> Floats:
        """Return the mean prediction for each row of `X`."""
        return self._mean(X)


class BlendClassifier(ClassifierMixin, _Blend):
    """A weighted mean of the probabilities of one or more classifiers, with its own decision rule.

    A classifier without `predict_proba` gives the logistic function or the softmax of its margins.
    These are not calibrated.

    Parameters
    ----------
    estimators : sequence of classifiers
    weights : sequence of float, optional
        Equal by default.
    threshold : float, default=0.5
        With two classes, the second is predicted where its probability is above this.
    offsets : sequence of float, optional
        With more classes, what is added to each one's log probability before the largest wins.
    """

    def __init__(
        self,
        estimators: Sequence[Any],
        weights: Sequence[float] | None = None,
        threshold: float = 0.5,
        offsets: Sequence[float] | None = None,
    ) -> None:
        self.estimators, self.weights = estimators, weights
        self.threshold, self.offsets = threshold, offsets

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class of each row of `X`."""
        numbers = class_numbers(self._mean(X), self.threshold, self.offsets)
        return np.asarray(self.classes_[numbers])

    def predict_proba(self, X: Any) -> Floats:
        """Return the mean probabilities for `X`. The threshold and offsets do not change them."""
        return as_table(self._mean(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithm of `predict_proba(X)`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def decision_function(self, X: Any) -> Floats:
        """Return the log odds or log probabilities for `X`, shifted to agree with `predict`."""
        mean = self._mean(X).clip(_TINY, 1 - _TINY)
        if mean.ndim == 1:
            return np.asarray(logit(mean) - logit(self.threshold))
        return np.asarray(np.log(mean) + (0 if self.offsets is None else np.array(self.offsets)))


class ColumnSubset(TransformerMixin, BaseEstimator):
    """Keep some columns of an array, a sparse matrix or a data frame, which keeps its type.

    Parameters
    ----------
    columns : sequence of int
        Their positions.
    """

    def __init__(self, columns: Sequence[int]) -> None:
        self.columns = columns

    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the number and the names of the columns of `X`."""
        validate_data(self, X, skip_check_array=True)
        return self

    def transform(self, X: Any) -> Any:
        """Return the kept columns of `X`."""
        validate_data(self, X, skip_check_array=True, reset=False)
        table = X.tocsr() if hasattr(X, "tocsr") else X if hasattr(X, "shape") else np.asarray(X)
        return _safe_indexing(table, list(self.columns), axis=1)


def predictions(estimator: Any, X: Any, classes: NDArray[Any] | None) -> Floats:
    """A regressor's predictions, or the probabilities of the `classes`; of two, the second's."""
    if classes is None:
        return np.asarray(estimator.predict(X), float)
    known = _probabilities(estimator, X)
    table = np.zeros((len(known), len(classes)))  # a fold may lack a class
    table[:, [classes.tolist().index(each) for each in estimator.classes_]] = known
    return table[:, 1].copy() if len(classes) == 2 else table


def as_table(probabilities: Floats) -> Floats:
    is_table = probabilities.ndim == 2
    return probabilities if is_table else np.column_stack([1 - probabilities, probabilities])


def class_numbers(
    probabilities: Floats, threshold: float, offsets: Sequence[float] | None
) -> NDArray[np.intp]:
    if probabilities.ndim == 1:
        return (probabilities > threshold).astype(np.intp)
    return np.asarray((probabilities * (1 if offsets is None else np.exp(offsets))).argmax(axis=1))


def _probabilities(classifier: Any, X: Any) -> Any:
    if hasattr(classifier, "predict_proba"):
        return classifier.predict_proba(X)
    # An SVC may give a margin for each pair of classes, and three classes make three pairs.
    shapes = [v for k, v in classifier.get_params().items() if k.endswith("_function_shape")]
    by_class = "ovo" not in shapes or len(classifier.classes_) == 2
    if by_class and hasattr(classifier, "decision_function"):
        margins = np.asarray(classifier.decision_function(X), float)
        return as_table(expit(margins)) if margins.ndim == 1 else softmax(margins, axis=1)
    return np.reshape(classifier.predict(X), (-1, 1)) == classifier.classes_
