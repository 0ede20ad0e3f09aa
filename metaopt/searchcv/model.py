"""The model of a `MetaSearchCV`'s result, which is a scikit-learn estimator."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from numpy.typing import NDArray
from sklearn.base import clone

from metaopt._utils.arrays import Floats
from metaopt.errors import UserError
from metaopt.learners import Fitted
from metaopt.metrics import Metric
from metaopt.model.description import Described
from metaopt.searchcv.data import decision_rule
from metaopt.searchcv.estimators import BlendClassifier, BlendRegressor
from metaopt.space import Values
from metaopt.tasks import Applied


@dataclass(frozen=True, repr=False)
class EstimatorModel(Described):
    """It has no reader, since the estimator takes `X` as it is."""

    fitted: Fitted
    values: Values
    columns: tuple[int, ...]
    metric: Metric
    members: tuple[tuple["EstimatorModel", float], ...] = ()
    classes: NDArray[Any] | None = None
    decides_itself: bool = True  # whether its own `predict` is the rule that the search scored
    sample_weight: Floats | None = None
    seconds: float = 0.0

    @cached_property
    def estimator(self) -> Any:
        """The fitted estimator or blend, or None without a refit."""
        if self.fitted.estimator is None or (self.decides_itself and not self.members):
            return self.fitted.estimator
        members = [model.fitted.estimator for model, _ in self.members or [(self, 1.0)]]
        parts = [clone(each) for each in members], [w for _, w in self.members] or None
        if self.classes is None:
            return BlendRegressor(*parts).with_fitted(members)
        rule = decision_rule(self.values, len(self.classes))
        return BlendClassifier(*parts, **rule).with_fitted(members)

    def predict(self, X: Any) -> Any:
        return self.estimator.predict(X)

    def predict_proba(self, X: Any) -> Any:
        return self.estimator.predict_proba(X)

    def resolve(self, data: Any, **options: Any) -> Any:
        return self.predict_proba(data) if options.get("probabilities") else self.predict(data)

    def apply(self, data: Any) -> Applied:
        raise UserError("this model belongs to a MetaSearchCV. Call search.score(X, y).")

    def save(self, path: str | os.PathLike[str]) -> None:
        raise UserError(
            "this model belongs to a MetaSearchCV. Pickle that, or its best_estimator_."
        )

    @property
    def _summary(self) -> str:
        if self.members:
            return super()._summary
        return (
            "not refitted"
            if self.fitted.estimator is None
            else type(self.fitted.estimator).__name__
        )
