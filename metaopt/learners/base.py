"""The base classes of the built-in estimators, which validate their input."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from metaopt.errors import UserError, unknown_name
from metaopt.learners.encoding import Codes, Queries, Table, as_queries, encode, is_bytes

CategoricalFeatures = ArrayLike | None
ValueNames = Sequence[Sequence[str] | None]

_FEW_CLASSES = 1000


class Training(NamedTuple):
    """A training set as kernels read it: every array is C-contiguous."""

    codes: Codes  # read-only; `Encoding` maps them to values
    labels: NDArray[np.int32]  # indices into `classes_`
    weights: NDArray[np.float64]  # finite and not negative; some may be zero, but not all


class TableEstimator(BaseEstimator):
    """A scikit-learn estimator for tables with nominal columns and missing values.

    A subclass stores `categorical_features`: a mask, indices or column names.
    """

    categorical_features: CategoricalFeatures

    def _training_table(self, X: ArrayLike, y: ArrayLike) -> Table:
        table = self._table(X)
        validate_data(self, table, y, skip_check_array=True)
        return table

    def _query_table(self, X: ArrayLike) -> Table:
        check_is_fitted(self)
        table = self._table(X)
        validate_data(self, table, reset=False, skip_check_array=True)
        return table

    def _feature_names(self, given: Sequence[str] | None) -> list[str]:
        """Names to print: those given, else the data frame's, else x0, x1 and so on."""
        check_is_fitted(self)
        count = self.n_features_in_
        if given is None:
            given = getattr(self, "feature_names_in_", [f"x{j}" for j in range(count)])
        if len(given) != count:
            raise UserError(f"got {len(given)} feature names. Give {count}, one for each column.")
        return list(given)

    def _table(self, X: Any) -> Table:
        is_floats = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2
        if (is_floats or is_bytes(X) or isinstance(X, pd.DataFrame)) and 0 not in X.shape:
            return X
        if isinstance(X, list | tuple):
            X = np.array(X, dtype=object)  # or one string would turn every number into text
        return check_array(X, dtype=None, ensure_all_finite=False, estimator=self)

    def _declared_nominal(self) -> NDArray[np.bool_]:
        count = self.n_features_in_
        mask = np.zeros(count, np.bool_)
        chosen = np.ravel([] if self.categorical_features is None else self.categorical_features)
        if chosen.size == 0:
            return mask
        if chosen.dtype.kind in "OU":
            names = self._feature_names(None)
            for name in chosen:
                if name not in names:
                    raise unknown_name("categorical feature", str(name), names)
            return np.isin(names, chosen)
        if chosen.dtype != bool and len(set(chosen)) < len(chosen):
            raise UserError(
                f"categorical_features={self.categorical_features!r} repeats a column index. If "
                "it is a mask, write it with True and False."
            )
        try:
            mask[chosen] = True
        except IndexError:
            raise UserError(
                f"categorical_features={self.categorical_features!r} does not fit a table of "
                f"{count} columns. Give a mask of that length, column indices or column names."
            ) from None
        return mask

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags


class TableClassifier(ClassifierMixin, TableEstimator):
    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        raise NotImplementedError

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Predict the most probable class. A tie goes to the first in `classes_`.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


class CodedClassifier(TableClassifier):
    """A classifier that learns from integer codes, and keeps the value of each code.

    A subclass starts `fit` with `_training`, and `predict_proba` with `_queries`.
    """

    def check_stored(self) -> None:
        """Raise `ValueError` if the arrays loaded from a model file are inconsistent."""
        self.encoding_.check(self.n_features_in_)

    def _training(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Training:
        """Validate and encode the arguments of `fit`. Sets `classes_` and `encoding_`."""
        table = self._training_table(X, y)
        self.classes_, labels = code_labels(y)
        check_consistent_length(table, labels)
        weights = check_weights(sample_weight, len(labels))
        codes, self.encoding_ = encode(table, self._declared_nominal())
        return Training(codes, labels, weights)

    def _queries(self, X: ArrayLike) -> Queries:
        """Validate the rows to predict, and convert them with `as_queries`."""
        return as_queries(self._query_table(X), self.encoding_)

    def _value_name(self, column: int, code: int, given: ValueNames | None) -> str:
        """A code as text. `given[column]`, if there is one, names the column's codes."""
        names = given[column] if given is not None and column < len(given) else None
        if names is not None and code < len(names):
            return names[code]
        if self.encoding_.nominal[column]:
            return str(self.encoding_.names_of(column)[code])
        return f"{self.encoding_.values_of(column)[code]:.15g}"


def code_labels(y: Any) -> tuple[NDArray[Any], NDArray[np.int32]]:
    is_whole = isinstance(y, np.ndarray) and y.ndim == 1 and y.size and y.dtype.kind in "biu"
    if is_whole and y.min() >= 0 and y.max() < _FEW_CLASSES:  # avoids sorting the labels twice
        seen = np.bincount(y.astype(np.intp)) > 0
        return np.flatnonzero(seen).astype(y.dtype), (np.cumsum(seen, dtype=np.int32) - 1).take(y)
    y = column_or_1d(y, warn=True)
    if pd.isna(y).any():
        row = int(pd.isna(y).argmax())
        raise UserError(f"y is missing (NaN) at row {row}. Label that row or leave it out.")
    check_classification_targets(y)
    classes, labels = np.unique(y, return_inverse=True)
    return classes, labels.astype(np.int32)


def check_weights(sample_weight: ArrayLike | None, rows: int) -> NDArray[np.float64]:
    if sample_weight is None:
        return np.ones(rows)
    weights = np.require(np.asarray(sample_weight), np.float64, ["C", "W"])
    if weights.shape != (rows,):
        raise UserError(
            f"sample_weight has shape {weights.shape}. Give {rows} weights, one per row."
        )
    total = weights.sum()
    if not (weights.min() >= 0 and total < np.inf):
        raise UserError(
            "sample_weight holds a negative, infinite or missing weight. Give finite weights of 0 "
            "or more."
        )
    if total == 0:
        raise UserError("every sample_weight is zero. Give at least one row a positive weight.")
    return weights
