"""Any classifier behind one interface, with the space in which a search may move it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt.errors import UserError, notify, unknown_name
from metaopt.learners.builtin import ESTIMATORS, builtin_name
from metaopt.learners.column import Column
from metaopt.learners.constraints import check
from metaopt.learners.fitted import Fitted
from metaopt.learners.foreign import Foreign
from metaopt.learners.parameters import assign, configured, parameters_of, seed_parts
from metaopt.learners.routing import accepts, final_step
from metaopt.learners.spelling import spelled_out
from metaopt.space import Choice, Dimension, Integer, Real, Space
from metaopt.space.space import SpelledOut


@dataclass(frozen=True, repr=False, eq=False)
class Learner:
    """An unfitted estimator, which is never changed, and its `learner.*` dimensions."""

    name: str
    estimator: Any
    space: Space = field(default_factory=Space)
    _notices: dict[str, object] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if isinstance(self.estimator, str) and self.estimator in ESTIMATORS:
            raise UserError(
                f"a Learner takes a classifier, not the name {self.estimator!r}. Write "
                f"metaopt.get_learner({self.estimator!r}).estimator."
            )
        _check_classifier(self.estimator)
        object.__setattr__(self, "estimator", configured(self.estimator, {}))
        known = [f"learner.{name}" for name in parameters_of(self.estimator, deep=True)]
        for name in self.space:
            if name not in known:
                raise unknown_name(f"dimension of {self.name}", name, known)
        object.__setattr__(self, "space", Space(self.space))
        check(self.estimator)

    def __repr__(self) -> str:
        return f"Learner({self.name!r}, {spelled_out(self.estimator)}, {SpelledOut(self.space)!r})"

    def starting_at(self, parameters: Mapping[str, Any]) -> "Learner":
        """The same learner with other starting values. The space widens to hold them."""
        if not parameters:
            return self
        changed = replace(self, estimator=configured(self.estimator, parameters))
        starts = {f"learner.{name}": value for name, value in parameters.items()}
        moved = {n: _around(self.space[n], value) for n, value in starts.items() if n in self.space}
        return replace(changed, space=self.space | moved)

    def fit(
        self,
        parameters: Mapping[str, Any],
        X: NDArray[Any],
        y: NDArray[Any],
        *,
        columns: Sequence[Column],
        weights: NDArray[Any] | None = None,
        groups: NDArray[Any] | None = None,
        seed: int = 0,
        threads: int = 1,
    ) -> Fitted:
        """Train on a table of bytes or floats. The result depends on `seed`, not on `threads`."""
        estimator = configured(self.estimator, parameters)
        seed_parts(estimator, seed)
        if X.shape != (len(y), len(columns)):
            raise UserError(f"{len(y)} labels and {len(columns)} columns for a table of {X.shape}")
        y = y.view(np.uint8) if y.dtype == bool else y
        n_classes = max(2, int(y.max(initial=0)) + 1)
        shares = np.bincount(y, weights, minlength=n_classes).astype(float)
        classes = np.flatnonzero(shares)
        if len(classes) < 2 or not columns:  # nothing to tell apart, or nothing to tell it by
            prior = shares / shares.sum() if len(classes) else np.eye(n_classes)[0]
            return Fitted(None, tuple(columns), prior)

        extras: dict[str, Any] = {} if weights is None else {"sample_weight": weights}
        if builtin_name(estimator):
            assign(estimator, {"categorical_features": np.array([c.nominal for c in columns])})
            if accepts(estimator.fit, "threads"):
                extras["threads"] = threads
        else:
            self._warn_of_resampling(weights)
            estimator = Foreign(estimator, columns, seed)
        if groups is not None and accepts(estimator.fit, "groups"):
            extras["groups"] = groups
        estimator.fit(X, y, **extras)
        return Fitted(estimator, tuple(columns), shares / shares.sum())

    def _warn_of_resampling(self, weights: NDArray[Any] | None) -> None:
        _, classifier = final_step(self.estimator)
        if weights is None or accepts(classifier.fit, "sample_weight") or np.all(weights == 1):
            return
        mine = object()
        if self._notices.setdefault("resampling", mine) is mine:  # one thread wins
            notify(
                f"{self.name} takes no sample_weight, so it is given repeated or resampled rows."
            )


def _check_classifier(estimator: Any) -> None:
    from sklearn.base import ClusterMixin, RegressorMixin

    answers = ("predict_proba", "decision_function", "predict")
    _, last = final_step(estimator)
    can_answer = hasattr(last, "fit") and any(hasattr(type(last), name) for name in answers)
    if not can_answer or isinstance(last, RegressorMixin | ClusterMixin):
        raise UserError(
            f"{estimator!r} is not a classifier: a learner needs the methods fit and predict. "
            "Give a name such as 'c45', an import path, or a scikit-learn classifier."
        )


def _around(dimension: Dimension, value: Any) -> Dimension:
    """The dimension with `value` as its default, and wide enough to hold it."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(dimension, Choice):
        options = dimension.options if value in dimension else (*dimension.options, value)
        return replace(dimension, options=options, default=options[options.index(value)])
    if not isinstance(dimension, Integer | Real) or not isinstance(value, int | float):
        return Choice([value], default=value, when=dimension.when)
    whole = isinstance(dimension, Integer) and float(value).is_integer()
    kind, value = (Integer, int(value)) if whole else (Real, float(value))
    low, high = min(dimension.low, value), max(dimension.high, value)
    return kind(low, high, log=dimension.log and low > 0, default=value, when=dimension.when)
