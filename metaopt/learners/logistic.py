"""Logistic regression on indicators and standardised numbers."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, softmax
from sklearn.utils.class_weight import compute_class_weight

from metaopt._utils.arrays import Floats
from metaopt.errors import unknown_name
from metaopt.learners.base import CategoricalFeatures, CodedClassifier, check_arrays, within
from metaopt.learners.encoding import Codes
from metaopt.learners.onehot import OneHot
from metaopt.learners.parameters import require_number, validate_parameters
from metaopt.learners.preconditioned import Design, solve, sum_by_row
from metaopt.learners.threads import thread_limit

_SOLVERS = ("lbfgs", "preconditioned")


@dataclass(eq=False, repr=False)
class Logistic(CodedClassifier):
    """The parameters mean what they do in `sklearn.linear_model.LogisticRegression`.

    The solver "lbfgs" is scikit-learn's. "preconditioned" minimises the same loss, and is much
    faster on large tables.
    """

    _: KW_ONLY
    C: float = 1.0
    class_weight: str | None = None
    max_iter: int = 1000
    tol: float = 1e-5
    solver: str = "preconditioned"
    categorical_features: CategoricalFeatures = None

    def check_parameters(self) -> None:
        if self.solver not in _SOLVERS:
            raise unknown_name("solver", str(self.solver), _SOLVERS)
        if np.inf != self.C:  # infinity turns the penalty off
            require_number(self, "C", above=0)
        validate_parameters(self._library_model())

    def check_stored(self) -> None:
        super().check_stored()
        check_arrays(
            "coefficients",
            [array.shape == self.coef_.shape[1:] for array in self.one_hot_],
            within(self.one_hot_.source, self.n_features_in_),
        )

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        self.check_parameters()
        codes, labels, weights = self._training(X, y, sample_weight)
        table = self._queries(X)
        by_library = self.solver == "lbfgs" or len(self.classes_) < 2  # it refuses one class
        self.one_hot_ = OneHot.of(table, self.encoding_.nominal, dense=by_library)
        if by_library:
            self._fit_by_library(table, labels, weights)
        else:
            self._fit_preconditioned(codes, labels, weights)
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        table: NDArray[Any] = self._queries(X)
        sums = np.empty((len(table), len(self.coef_)))
        if table.dtype == np.uint8:
            starts = 256 * np.arange(table.shape[1] + 1)
            for output, terms in enumerate(self._terms_of_bytes()):
                sums[:, output] = sum_by_row(table, starts, terms.ravel())
        else:
            for rows in self.one_hot_.chunks(table):
                sums[rows] = np.einsum("ij,kj->ik", self.one_hot_.apply(table[rows]), self.coef_)
        sums += self.intercept_
        return np.asarray(expit(sums * [-1, 1]) if sums.shape[1] == 1 else softmax(sums, axis=1))

    def _terms_of_bytes(self) -> Floats:
        """What each byte adds to a sum, by output, column and byte."""
        every_byte = np.tile(np.arange(256.0)[:, np.newaxis], self.n_features_in_)
        inputs = self.one_hot_.apply(every_byte).T
        terms = np.zeros((len(self.coef_), self.n_features_in_, 256))
        for of_output, coefficients in zip(terms, self.coef_, strict=True):
            np.add.at(of_output, self.one_hot_.source, coefficients[:, np.newaxis] * inputs)
        return terms

    def _fit_by_library(self, table: NDArray[Any], labels: NDArray[Any], weights: Floats) -> None:
        one_hot = self.one_hot_
        chunks = one_hot.chunks(table)
        totals = [one_hot.apply(table[rows]).sum(axis=0) for rows in chunks]
        centre = np.sum(totals, axis=0) / len(table)
        # Dividing by a power of two is exact, and brings any number into the range of float32.
        largest = np.fmax.reduce(np.abs([np.fmin.reduce(table), np.fmax.reduce(table)]), initial=0)
        powers = np.ldexp(0.5, np.frexp(largest.astype(np.float64))[1])
        unit = np.where(np.isnan(one_hot.code), powers[one_hot.source], 1.0)
        standard = np.empty((len(table), len(centre)), np.float32)
        for rows in chunks:
            standard[rows] = (one_hot.apply(table[rows]) - centre) / unit
        spread = np.sqrt(np.einsum("ij,ij->j", standard, standard, dtype=np.float64) / len(table))
        scale = np.where(np.isnan(one_hot.code) & (spread > 0), spread, 1.0)
        standard /= scale
        model = self._library_model()
        with thread_limit(1):  # BLAS sums in another order on more
            model.fit(standard, labels, weights)
        self.n_iter_ = model.n_iter_
        self._keep(model.coef_ / scale / unit, model.intercept_, centre)

    def _fit_preconditioned(self, codes: Codes, labels: NDArray[Any], weights: Floats) -> None:
        if self.class_weight is not None:
            classes = np.arange(len(self.classes_))
            by_class = compute_class_weight(
                self.class_weight, classes=classes, y=labels, sample_weight=weights
            )
            weights = np.where(weights > 0, by_class[labels], 0) * weights
        with thread_limit(1):
            design = Design(codes, self.encoding_, self.one_hot_)
            found, steps = solve(design, labels, weights, self.C, self.tol, self.max_iter)
        self.n_iter_ = np.array([steps])
        self._keep(found[:, :-1] / design.scale, found[:, -1], design.centre)

    def _keep(self, coefficients: Floats, intercept_at_centre: Floats, centre: Floats) -> None:
        self.coef_ = coefficients
        self.intercept_ = intercept_at_centre - (coefficients * centre).sum(axis=1)

    def _library_model(self) -> Any:
        from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(
            solver="lbfgs", class_weight=self.class_weight, max_iter=self.max_iter, tol=self.tol
        )
        # scikit-learn 1.10 deprecates C for its inverse.
        penalty = {"alpha": 1 / self.C} if hasattr(model, "alpha") else {"C": self.C}
        return model.set_params(**penalty)
