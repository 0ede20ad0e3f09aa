"""Linear models on indicators and standardised numbers."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from metaopt.errors import UserError
from metaopt.learners.base import CategoricalFeatures
from metaopt.learners.dense import Layers
from metaopt.learners.estimators import Classifier, Estimator, Regressor
from metaopt.learners.inputs import Inputs
from metaopt.learners.parameters import require_number
from metaopt.learners.preconditioned import Design, solve
from metaopt.learners.threads import thread_limit
from metaopt.learners.training import HeldOut, Learned, Limits, TrainingSet


@dataclass(eq=False, repr=False)
class _Linear(Estimator):
    """The parameters mean what they do in `sklearn.linear_model.LogisticRegression`."""

    _: KW_ONLY
    C: float = 1.0
    max_iter: int = 1000
    tol: float = 1e-5
    categorical_features: CategoricalFeatures = None

    def check_parameters(self) -> None:
        super().check_parameters()
        if np.inf != self.C:  # infinity turns the penalty off
            require_number(self, "C", above=0)
        require_number(self, "max_iter", whole=True, at_least=0)
        require_number(self, "tol", at_least=0)

    def _learn(self, data: TrainingSet, limits: Limits) -> Learned:
        inputs = Inputs.of(data.X, data.nominal, bend=0.0)
        with thread_limit(1):  # BLAS sums in another order on more
            design = Design.of(data.X, inputs)
            found, steps = solve(design, data, self.C, self.tol, self.max_iter)
        self.n_iter_ = np.array([steps])
        core = Layers(inputs, [found[:, :-1].copy()], [found[:, -1].copy()])
        return Learned(core, HeldOut(np.arange(len(data.y)), design.times(found), data.weights))


@dataclass(eq=False, repr=False)
class Logistic(_Linear, Classifier):
    """Logistic regression."""

    _: KW_ONLY
    class_weight: str | dict[int, float] | None = None

    def check_parameters(self) -> None:
        super().check_parameters()
        if not isinstance(self.class_weight, dict) and self.class_weight not in (None, "balanced"):
            raise UserError(
                f"class_weight must be 'balanced' or a dict, not {self.class_weight!r}."
            )

    def _learn(self, data: TrainingSet, limits: Limits) -> Learned:
        if self.class_weight is not None:
            seen, places = np.unique(data.y, return_inverse=True)
            by_class = compute_class_weight(
                self.class_weight,
                classes=self.classes_[seen],
                y=self.classes_[data.y],
                sample_weight=data.weights,
            )
            data = replace(data, weights=data.weights * by_class[places])
        return super()._learn(data, limits)

    def _upgrade(self, state: dict[str, Any]) -> Layers:
        state.pop("solver", None)
        inputs = Inputs.plain(state.pop("one_hot_"), state["n_features_in_"])
        return Layers(inputs, [state.pop("coef_")], [state.pop("intercept_")])


@dataclass(eq=False, repr=False)
class Linear(_Linear, Regressor):
    """Ridge regression with the penalty 1 / `C`, or quantile regression if the loss needs it."""
