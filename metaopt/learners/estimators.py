"""The classifier and the regressor that a learner gets by implementing `_learn`."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import brentq
from sklearn.base import RegressorMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from metaopt._utils.arrays import Floats
from metaopt._utils.clock import now
from metaopt.errors import UserError, unknown_name
from metaopt.learners.base import TableClassifier, TableEstimator, check_weights, code_labels
from metaopt.learners.encoding import Encoding, as_matrix, as_queries, encode, holds_codes
from metaopt.learners.parameters import clone_with, require_number
from metaopt.learners.predictor import TRANSFORMS, Core, Predictor, Scale
from metaopt.learners.training import (
    HeldOut,
    Learned,
    Limits,
    TrainingSet,
    typical_size,
    weighted_quantile,
)

LOSSES = ("squared", "absolute", "quantile", "log", "relative")


class Estimator(TableEstimator):
    """Fitting gives `predictor_`. Unless the table was an array of codes, also `encoding_`."""

    encoding_: Encoding | None
    predictor_: Predictor
    is_cut_short_ = False

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        threads: int = 1,
        max_seconds: float = math.inf,
    ) -> Self:
        """Train the model.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
        groups : array-like of shape (n_rows,), optional
            A learner that holds out some of its rows keeps each group together.
        threads : int, default=1
            The result does not depend on it.
        max_seconds : float, optional
            The time after which a learner that works in rounds stops with what it has.

        Returns
        -------
        self
        """
        self.check_parameters()
        table, nominal = self._training_table(X, y), self._declared_nominal()
        y = self._checked(y)
        check_consistent_length(table, y, groups)
        weights = check_weights(sample_weight, len(y))
        self.encoding_ = None
        if not holds_codes(table, nominal):
            self.encoding_ = encode(table, nominal)[1].without_numbers()
            nominal = self.encoding_.nominal
        groups = None if groups is None else np.asarray(groups)
        data = TrainingSet(self._matrix(table), nominal, y, weights, groups)
        data = data if weights.all() else data.take(np.flatnonzero(weights))
        self.predictor_, self.is_cut_short_ = self._predictor(
            data, Limits(threads, now() + max_seconds)
        )
        return self

    def check_parameters(self) -> None:
        """Raise `UserError` if a parameter is invalid."""

    def check_stored(self) -> None:
        """Raise `ValueError` if the arrays loaded from a model file are inconsistent."""
        if self.encoding_:
            self.encoding_.check(self.n_features_in_)
        self.predictor_.check(self.n_features_in_, len(getattr(self, "classes_", [0])))

    def _predictions(self, X: ArrayLike) -> Floats:
        matrix = self._matrix(self._query_table(X))
        return self.predictor_(matrix)

    def _matrix(self, table: Any) -> NDArray[Any]:
        return as_queries(table, self.encoding_) if self.encoding_ else as_matrix(table)

    def _checked(self, y: ArrayLike) -> NDArray[Any]:
        raise NotImplementedError

    def _predictor(self, data: TrainingSet, limits: Limits) -> tuple[Predictor, bool]:
        raise NotImplementedError

    def _learn(self, data: TrainingSet, limits: Limits) -> Learned:
        raise NotImplementedError


class Classifier(TableClassifier, Estimator):
    _link: ClassVar[str] = "logits"

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Predict the probability of each class.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes), in the order of `classes_`
        """
        shares = self._predictions(X)
        return shares if len(self.classes_) > 1 else np.ones((len(shares), 1))

    def _checked(self, y: ArrayLike) -> NDArray[Any]:
        self.classes_, labels = code_labels(y)
        return labels

    def _predictor(self, data: TrainingSet, limits: Limits) -> tuple[Predictor, bool]:
        learned = self._learn(replace(data, classes=max(2, len(self.classes_))), limits)
        return Predictor(learned.core, self._link), learned.is_cut_short

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Model files and pickles both arrive here, so this is where format 1 is upgraded."""
        if "encoding_" in state and "predictor_" not in state:
            state = state | {"encoding_": state["encoding_"].without_numbers()}
            state["predictor_"] = Predictor(self._upgrade(state), self._link)
        super().__setstate__(state)

    def _upgrade(self, state: dict[str, Any]) -> Core:
        """Take the model out of a state of format 1.

        Give each parameter that did not exist then the value that describes how it was trained.
        """
        raise NotImplementedError


@dataclass(eq=False, repr=False)
class Regressor(RegressorMixin, Estimator):
    """`loss` is what the predictions should minimise, whatever `target_transform` is.

    "log" is the squared error of log(1 + y), and "relative" is the absolute error divided by |y|.
    """

    _: KW_ONLY
    loss: str = "squared"
    quantile: float = 0.5
    target_transform: str = "none"

    def predict(self, X: ArrayLike) -> Floats:
        """Predict a number for each row of `X`."""
        return self._predictions(X)[:, 0]

    def check_parameters(self) -> None:
        """Raise `UserError` if a parameter is invalid."""
        super().check_parameters()
        for name, known in {"loss": LOSSES, "target_transform": TRANSFORMS}.items():
            if getattr(self, name) not in known:
                raise unknown_name(name, str(getattr(self, name)), known)
        require_number(self, "quantile", above=0, below=1)

    def _checked(self, y: ArrayLike) -> NDArray[Any]:
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=float, input_name="y")
        if self.loss == "log" and np.min(y) < 0:
            raise UserError(f"the loss 'log' needs numbers of 0 or more, not {np.min(y):g}.")
        return np.asarray(y)

    def _predictor(self, data: TrainingSet, limits: Limits) -> tuple[Predictor, bool]:
        y, weights = data.y, data.weights
        if self.loss == "relative" and y.any():
            weights = weights / np.abs(y).clip(min=np.abs(y[y != 0]).min())
            weights *= data.weights.sum() / weights.sum()
        quantile = {"absolute": 0.5, "relative": 0.5, "quantile": self.quantile}.get(self.loss)
        scale = _standardising(self._transform(y), y, weights, quantile)
        data = replace(data, y=scale.forward(y), weights=weights, quantile=quantile)
        core, held_out, is_cut_short = self._learn(data, limits)
        is_biased = quantile is not None or (self.loss == "squared" and scale.transform != "none")
        if is_biased and (held_out := held_out or self._pilot(data, limits)):
            rows, (outputs,), shares = held_out
            if quantile is None:
                shift = _shift_to_mean(scale, outputs.astype(float), y[rows], shares)
            else:
                shift = weighted_quantile(data.y[rows] - outputs, quantile, shares)
            scale = scale._replace(centre=scale.centre + shift * scale.spread)
        return Predictor(core, scale), is_cut_short

    def _transform(self, y: Floats) -> Scale:
        if self.loss == "log":
            return Scale("log")
        floor = min(0.0, float(y.min()))
        above = y[y > floor] - floor
        unit = float(np.quantile(above, 0.05)) if len(above) else 1.0
        return Scale(self.target_transform, floor, unit)

    def _pilot(self, data: TrainingSet, limits: Limits) -> HeldOut | None:
        """For a fit without held-out outputs of its own, those of a fit on most of the rows."""
        kept, held = data.divided(0.2, np.random.default_rng(self.random_state))
        if not len(held):
            return None
        core = clone_with(self, self._pilot_settings())._learn(data.take(kept), limits).core
        return HeldOut(held, core.outputs(data.X[held]), data.weights[held])

    def _pilot_settings(self) -> dict[str, Any]:
        return {}


def _standardising(scale: Scale, y: Floats, weights: Floats, quantile: float | None) -> Scale:
    """The scale on which the best constant is 0, and its typical error is 1."""
    z = scale.forward(y)
    if quantile is None:
        centre = float(np.average(z, weights=weights))
        largest = np.abs(z - centre).max() or 1.0  # dividing by it avoids overflow and underflow
        spread = float(largest * np.average(((z - centre) / largest) ** 2, weights=weights) ** 0.5)
    else:
        centre = weighted_quantile(z, quantile, weights)
        spread = typical_size(z - centre)
    spread = spread or 1.0
    return scale._replace(centre=centre, spread=spread, highest=float(z.max() + spread))


def _shift_to_mean(scale: Scale, outputs: Floats, y: Floats, weights: Floats) -> float:
    """The inverse of a mean of logarithms or roots is too low. This shift restores the mean."""

    def excess(shift: float) -> float:
        return float(weights @ (scale.inverse(outputs + shift) - y))

    return float(brentq(excess, -3, 3, xtol=1e-6)) if excess(-3) < 0 < excess(3) else 0.0
