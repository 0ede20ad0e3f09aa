"""The estimators that a search may return in place of the user's own.

Pickled searches name this module and its classes, so they must keep their paths.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin, clone
from sklearn.utils import _safe_indexing, get_tags  # both are public
from sklearn.utils.validation import check_is_fitted, validate_data

from metaopt._utils.arrays import Floats
from metaopt.learners.margins import margins_from_scores, probabilities_of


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

    Parameters
    ----------
    estimators : sequence of classifiers
    weights : sequence of float, optional
        Equal by default.
    threshold : float, default=0.5
        With two classes, the second is predicted where its probability is above this.
    offsets : sequence of float, optional
        With more classes, what is added to each one's log probability before the largest wins.
    rule : mapping, optional
        Further values of the group `decoding` that a search found: a calibration of the
        probabilities, cut points for ordered classes, or costs.
    """

    rule: Mapping[str, float] | None = None  # which a pickle may lack

    def __init__(
        self,
        estimators: Sequence[Any],
        weights: Sequence[float] | None = None,
        threshold: float = 0.5,
        offsets: Sequence[float] | None = None,
        rule: Mapping[str, float] | None = None,
    ) -> None:
        self.estimators, self.weights = estimators, weights
        self.threshold, self.offsets, self.rule = threshold, offsets, rule

    def __getattr__(self, name: str) -> Any:
        """With one member, its fitted attributes and its `named_steps` are the blend's."""
        members = vars(self).get("estimators_", ())
        if len(members) == 1 and name[0] != "_" and (name[-1] == "_" or name == "named_steps"):
            return getattr(members[0], name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class of each row of `X`."""
        from metaopt.tasks import decoding

        offsets = decoding.numbered("offset", () if self.offsets is None else self.offsets)
        values = {decoding.THRESHOLD: self.threshold, **offsets, **(self.rule or {})}
        numbers = decoding.classes(self._scores(X), values)
        return np.asarray(self.classes_[numbers])

    def predict_proba(self, X: Any) -> Floats:
        """Return the mean probabilities for `X`. The threshold and offsets do not change them."""
        scores = self._scores(X)
        return np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores

    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithm of `predict_proba(X)`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def decision_function(self, X: Any) -> Floats:
        """Return the margins or log probabilities for `X`, moved by the threshold or offsets."""
        margins = margins_from_scores(self._scores(X))
        if margins.ndim == 1:
            return margins - margins_from_scores(self.threshold)
        return np.asarray(margins + (0 if self.offsets is None else np.array(self.offsets)))

    def _scores(self, X: Any) -> Floats:
        from metaopt.tasks.decoding import calibrated  # a worker process only fits, and needs none

        return calibrated(self._mean(X), self.rule or {})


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
    known = probabilities_of(estimator, X, estimator.classes_)
    table = np.zeros((len(known), len(classes)))  # a fold may lack a class
    table[:, [classes.tolist().index(each) for each in estimator.classes_]] = known
    return table[:, 1].copy() if len(classes) == 2 else table
