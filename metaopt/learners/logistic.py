"""Logistic regression, fitted by scikit-learn on indicators and standardised numbers."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, softmax

from metaopt.learners.base import CategoricalFeatures, CodedClassifier, check_arrays, within
from metaopt.learners.onehot import OneHot
from metaopt.learners.parameters import validate_parameters
from metaopt.learners.threads import thread_limit


@dataclass(eq=False, repr=False)
class Logistic(CodedClassifier):
    """The parameters mean what they do in `sklearn.linear_model.LogisticRegression`."""

    _: KW_ONLY
    C: float = 1.0
    class_weight: str | None = None
    max_iter: int = 1000
    tol: float = 1e-5
    categorical_features: CategoricalFeatures = None

    def check_parameters(self) -> None:
        validate_parameters(self._library_model())

    def check_stored(self) -> None:
        super().check_stored()
        check_arrays(
            "coefficients",
            [array.shape == self.coef_.shape[1:] for array in self.one_hot_],
            within(self.one_hot_.source, self.n_features_in_),
        )

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        _, labels, weights = self._training(X, y, sample_weight)
        table = self._queries(X)
        self.one_hot_ = one_hot = OneHot.of(table, self.encoding_.nominal)
        chunks = one_hot.chunks(table)
        totals = [one_hot.apply(table[rows]).sum(axis=0) for rows in chunks]
        centre = np.sum(totals, axis=0) / len(table)
        standard = np.empty((len(table), len(centre)), np.float32)
        for rows in chunks:
            standard[rows] = one_hot.apply(table[rows]) - centre
        spread = np.sqrt(np.einsum("ij,ij->j", standard, standard, dtype=np.float64) / len(table))
        scale = np.where(np.isnan(one_hot.code) & (spread > 0), spread, 1.0)
        standard /= scale
        model = self._library_model()
        with thread_limit(1):  # BLAS sums in another order on more
            model.fit(standard, labels, weights)
        self.n_iter_ = model.n_iter_
        self.coef_ = model.coef_ / scale
        self.intercept_ = model.intercept_ - (self.coef_ * centre).sum(axis=1)
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        table = self._queries(X)
        sums = np.empty((len(table), len(self.coef_)))
        for rows in self.one_hot_.chunks(table):
            sums[rows] = np.einsum("ij,kj->ik", self.one_hot_.apply(table[rows]), self.coef_)
        sums += self.intercept_
        return np.asarray(expit(sums * [-1, 1]) if sums.shape[1] == 1 else softmax(sums, axis=1))

    def _library_model(self) -> Any:
        from sklearn.linear_model import LogisticRegression

        settings = self.get_params()
        del settings["categorical_features"]
        return LogisticRegression(**settings)
