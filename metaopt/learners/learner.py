"""`Learner`: an estimator together with the search space of its parameters."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt._utils.memory import available, format_size
from metaopt.errors import UserError, notify, unknown_name
from metaopt.learners.builtin import ESTIMATORS, builtin_name
from metaopt.learners.column import Column
from metaopt.learners.fitted import Fitted
from metaopt.learners.foreign import SklearnAdapter
from metaopt.learners.parameters import (
    accepts,
    clone_with,
    estimator_type,
    final_step,
    full_repr,
    parameter_names,
    refuse_overridden,
    seed_parts,
    set_parameters,
    validate_parameters,
)
from metaopt.learners.spaces import with_default
from metaopt.space import Space

_MANY_VALUES = 100


@dataclass(frozen=True, repr=False, eq=False)
class Learner:
    """An unfitted estimator and the search space of its parameters.

    Parameters
    ----------
    name : str
        The name in results and reports.
    estimator : classifier or regressor
        A scikit-learn estimator or pipeline, or any object with `fit` and `predict`. It is copied,
        and never modified.
    space : Space, optional
        The dimensions to search, each named `learner.` followed by a parameter's name.
    predicts_numbers : bool, default=False
        Whether it is a regressor. One of scikit-learn's kind is recognised without this.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from metaopt import Integer
    >>> space = Space({"learner.max_depth": Integer(1, 9, default=3)})
    >>> learner = Learner("tree", DecisionTreeClassifier(), space)
    >>> X, y = np.array([[1.0], [2.0], [8.0], [9.0]]), np.array([0, 0, 1, 1])
    >>> learner.fit({"max_depth": 1}, X, y, columns=[Column("size", False)]).scores(X).tolist()
    [0.0, 0.0, 1.0, 1.0]
    """

    name: str
    estimator: Any
    space: Space = field(default_factory=Space)
    predicts_numbers: bool = field(default=False, kw_only=True)
    _notices: dict[str, object] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if isinstance(self.estimator, str) and self.estimator in ESTIMATORS:
            raise UserError(
                f"a Learner takes a classifier, not the name {self.estimator!r}. Write "
                f"metaopt.get_learner({self.estimator!r}).estimator."
            )
        _check_estimator(self.estimator)
        if estimator_type(self.estimator) == "regressor":
            object.__setattr__(self, "predicts_numbers", True)
        object.__setattr__(self, "estimator", clone_with(self.estimator, {}))
        known = [f"learner.{name}" for name in parameter_names(self.estimator)]
        for name in self.space:
            if name not in known:
                raise unknown_name(f"dimension of {self.name}", name, known)
        object.__setattr__(self, "space", Space(self.space))
        refuse_overridden(self.estimator, [name.removeprefix("learner.") for name in self.space])
        validate_parameters(self.estimator)

    def __repr__(self) -> str:
        return f"Learner({self.name!r}, {full_repr(self.estimator)}, {dict(self.space)!r})"

    def starting_at(self, parameters: Mapping[str, Any]) -> "Learner":
        """Make a copy with other starting values, widening the space to include them.

        Parameters
        ----------
        parameters : mapping
            Estimator parameters, without the `learner.` prefix.

        Returns
        -------
        Learner
        """
        if not parameters:
            return self
        refuse_overridden(self.estimator, parameters)
        changed = replace(self, estimator=clone_with(self.estimator, parameters))
        starts = {f"learner.{name}": value for name, value in parameters.items()}
        moved = {
            n: with_default(self.space[n], value) for n, value in starts.items() if n in self.space
        }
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
        frame: Callable[[], Any] | None = None,
        max_seconds: float = math.inf,
    ) -> Fitted:
        """Train a copy of the estimator.

        Parameters
        ----------
        parameters : mapping
            Estimator parameters for this fit, without the `learner.` prefix.
        X : ndarray of uint8 or float, of shape (n_rows, n_columns)
        y : ndarray of shape (n_rows,)
            Booleans, class numbers from 0, or the numbers to predict.
        columns : sequence of Column
        weights : ndarray of shape (n_rows,), optional
            Instance weights. A classifier without `sample_weight` gets resampled rows instead.
        groups : ndarray of int of shape (n_rows,), optional
            Each row's group, for classifiers whose `fit` takes `groups`.
        seed : int, default=0
            Used for every `random_state` that is None or at its default.
        threads : int, default=1
            Threads for the built-in forests. The result does not depend on it.
        frame : callable, optional
            Returns the same rows as a data frame of the user's own values, for a pipeline that
            selects or encodes columns. Its columns that are not in `columns` are made constant.
        max_seconds : float, optional
            The time after which `boosting`, `bagging` and `network` stop with what they have. See
            `Fitted.is_cut_short`.

        Returns
        -------
        Fitted
        """
        estimator = clone_with(self.estimator, parameters)
        seed_parts(estimator, seed)
        if X.shape != (len(y), len(columns)):
            raise UserError(f"{len(y)} labels and {len(columns)} columns for a table of {X.shape}")
        y = y.view(np.uint8) if y.dtype == bool else y
        prior, is_constant = (_mean if self.predicts_numbers else _shares)(y, weights)
        if is_constant or not columns:  # nothing can be learned
            return Fitted(None, tuple(columns), prior)

        extras: dict[str, Any] = {} if weights is None else {"sample_weight": weights}
        if builtin_name(estimator):
            set_parameters(
                estimator, {"categorical_features": np.array([c.nominal for c in columns])}
            )
            if accepts(estimator.fit, "threads"):
                extras |= {"threads": threads, "max_seconds": max_seconds}
        else:
            self._warn_of_resampling(weights)
            estimator = SklearnAdapter(estimator, columns, seed, self.predicts_numbers)
            extras["frame"] = frame
        if groups is not None and accepts(estimator.fit, "groups"):
            extras["groups"] = groups
        try:
            estimator.fit(X, y, **extras)
        except MemoryError as error:
            raise MemoryError(_memory_advice(self.name, columns, len(prior), error)) from error
        return Fitted(estimator, tuple(columns), prior)

    def _warn_of_resampling(self, weights: NDArray[Any] | None) -> None:
        _, classifier = final_step(self.estimator)
        if weights is None or accepts(classifier.fit, "sample_weight") or np.all(weights == 1):
            return
        token = object()
        if self._notices.setdefault("resampling", token) is token:  # only one thread warns
            notify(
                f"{self.name} takes no sample_weight, so it is given repeated or resampled rows."
            )


def _shares(y: NDArray[Any], weights: NDArray[Any] | None) -> tuple[Floats, bool]:
    """Each class's share of the weight, and whether fewer than two classes have any."""
    totals = np.bincount(y, weights, minlength=2).astype(float)
    shares = totals / totals.sum() if totals.any() else np.eye(len(totals))[0]
    return shares, bool(np.count_nonzero(shares) < 2)


def _mean(y: NDArray[Any], weights: NDArray[Any] | None) -> tuple[Floats, bool]:
    """The mean as an array of one number, and whether all rows with a weight have that value."""
    seen = y if weights is None else y[weights > 0]
    if not len(seen) or seen.min() == seen.max():
        return np.resize(seen.astype(float), 1), True
    return np.array([np.average(y, weights=weights)], float), False


def _memory_advice(name: str, columns: Sequence[Column], classes: int, error: MemoryError) -> str:
    """Name what a fit's memory grows with: the classes, or the nominal column with most values."""
    widest = max(columns, key=lambda column: len(column.values or ()))
    values, advice = len(widest.values or ()), "Use fewer rows or features"
    if values > max(classes, _MANY_VALUES):
        advice = (
            f"The column {widest.name!r} has {values:,} distinct values. Merge the rare ones, list "
            "it under ignore, or use a learner without indicators, such as boosting"
        )
    elif classes > _MANY_VALUES:
        advice = f"The label column has {classes:,} classes. Merge the rare ones"
    limit = format_size(available())
    return f"{name} needs more memory than the limit, the {limit} that is free ({error}). {advice}."


def _check_estimator(estimator: Any) -> None:
    methods = ("predict_proba", "decision_function", "predict")
    _, last = final_step(estimator)
    can_predict = hasattr(last, "fit") and any(hasattr(type(last), name) for name in methods)
    if not can_predict or estimator_type(last) == "clusterer":
        raise UserError(
            f"{estimator!r} is not a classifier or regressor: a learner needs the methods fit and "
            "predict. Give a name such as 'c45', an import path, or a scikit-learn estimator."
        )
