"""The adapter for third-party classifiers and regressors.

Pickled models name this module, so it must keep its path.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt.learners.column import Column
from metaopt.learners.frames import ENCODERS, FrameInput, input_forms
from metaopt.learners.margins import probabilities_of
from metaopt.learners.onehot import OneHot
from metaopt.learners.parameters import (
    accepts,
    clone_with,
    final_step,
    parameters_of,
    parts_of,
    set_parameters,
)
from metaopt.learners.threads import thread_limit

_THREAD_PARAMETERS = ("n_jobs", "nthread", "num_threads", "thread_count")
_MAX_REPEATS = 10  # a resampled table has at most about this many times the original's rows
_KEEPS_NO_ROWS = re.compile(
    r"(lightgbm|xgboost|catboost)\.|sklearn\.(linear_model|tree|ensemble|naive_bayes|dummy|compose"
    r"|pipeline|preprocessing|impute|feature_selection|feature_extraction|discriminant_analysis"
    r"|multiclass|neural_network|svm\..*\.LinearSV[CR]|decomposition\..*\.(PCA|TruncatedSVD))\b"
)


class SklearnAdapter:
    """Passes the table, weights and groups to a classifier in the form that it accepts.

    The classifier runs on one thread, because few libraries give identical results on several.
    """

    first_new_group = 0  # one more than the largest group in training
    frame_input_: FrameInput | None = None  # set if the classifier takes the user's own columns

    def __init__(
        self, estimator: Any, columns: Sequence[Column], seed: int, is_regressor: bool
    ) -> None:
        self.is_regressor = is_regressor
        self.estimator = estimator
        self.columns = tuple(columns)
        self.seed = seed

    @property
    def may_hold_rows(self) -> bool:
        """False only if every part is of a kind that is known to keep none."""
        kinds = (type(part) for part in parts_of(self.estimator))
        names = [f"{kind.__module__}.{kind.__name__}" for kind in kinds]
        return not all(_KEEPS_NO_ROWS.match(name) and "KNN" not in name for name in names)

    def fit(
        self,
        X: NDArray[Any],
        y: NDArray[Any],
        sample_weight: NDArray[Any] | None = None,
        groups: NDArray[Any] | None = None,
        frame: Callable[[], pd.DataFrame] | None = None,
    ) -> None:
        """Train on the codes `X`, or on the user's own columns, whichever the classifier takes."""
        tables = {"numbers": lambda: X, "frame": frame or (lambda: X)}
        names = [column.name for column in self.columns]
        first, *others = input_forms(self.estimator, names) if frame else ("numbers",)
        spare = clone_with(self.estimator, {}) if others else None
        try:
            self._fit(tables[first](), y, sample_weight, groups)
        except Exception as error:  # a user's step may raise anything
            if not others:
                raise
            self.estimator, self.frame_input_ = spare, None
            try:
                self._fit(tables[others[0]](), y, sample_weight, groups)
            except Exception as second:
                # An array fails with another kind of error where a step asks for a column by name.
                wants_frame = first == "numbers" and not isinstance(error, ValueError | MemoryError)
                raise (second if wants_frame else error) from None

    def _fit(
        self,
        X: Any,
        y: NDArray[Any],
        sample_weight: NDArray[Any] | None,
        groups: NDArray[Any] | None,
    ) -> None:
        _use_one_thread(self.estimator)
        prefix, classifier = final_step(self.estimator)
        self.first_new_group = 0 if groups is None else int(groups.max()) + 1
        extras: dict[str, Any] = {}
        if sample_weight is not None and accepts(classifier.fit, "sample_weight"):
            extras[f"{prefix}sample_weight"] = sample_weight
        elif sample_weight is not None:
            rows = _resample(sample_weight, np.zeros(len(y)) if self.is_regressor else y, self.seed)
            X, y, groups = X.take(rows, axis=0), y[rows], None if groups is None else groups[rows]
        if groups is not None and accepts(classifier.fit, "groups"):
            extras[f"{prefix}groups"] = groups
        if isinstance(X, pd.DataFrame):
            self.frame_input_ = FrameInput.of(self.estimator, X, [c.name for c in self.columns])
        else:
            extras |= self._choose_encoding(X)
        y = y.astype(np.float64 if self.is_regressor else np.int64)
        if not self.is_regressor:
            self.classes_ = np.unique(y)
        with thread_limit(1):
            self.estimator.fit(self._encoded(X), y, **extras)

    def predict(self, X: NDArray[Any], groups: NDArray[Any] | None = None) -> Floats:
        return self._in_chunks("predict", X, groups, self.estimator.predict).reshape(len(X))

    def predict_proba(self, X: NDArray[Any], groups: NDArray[Any] | None = None) -> Floats:
        predict = partial(probabilities_of, self.estimator, classes=self.classes_)
        return self._in_chunks("predict_proba", X, groups, predict)

    def _in_chunks(
        self, method: str, X: NDArray[Any], groups: NDArray[Any] | None, predict: Callable[..., Any]
    ) -> Floats:
        """Call `predict`, and pass it the groups if the last step's `method` takes them."""
        own = getattr(final_step(self.estimator)[1], method, None)
        extras = {"groups": groups} if groups is not None and own and accepts(own, "groups") else {}
        with thread_limit(1):
            parts = [
                predict(self._encoded(X[rows]), **{name: a[rows] for name, a in extras.items()})
                for rows in (self.frame_input_ or self.one_hot_).chunks(X)
            ]
        return np.concatenate(parts, dtype=np.float64)

    def _choose_encoding(self, X: NDArray[Any]) -> dict[str, Any]:
        """Set `one_hot_`, and return the arguments of `fit` that declare the nominal columns."""
        nominal = np.array([column.nominal for column in self.columns])
        parts = {type(part).__name__ for part in parts_of(self.estimator)}
        self.as_frame_ = "ColumnTransformer" in parts  # which may ask for columns by name
        extras = {} if parts & ENCODERS else _declare_nominal(self.estimator, X, nominal)
        keep_missing = any(name.endswith("Imputer") for name in parts) or _takes_nan(self.estimator)
        if extras is None:
            self.one_hot_ = OneHot.of(X, nominal, keep_missing)
        else:
            self.one_hot_ = OneHot.of(X, np.zeros_like(nominal), keep_missing=True)
        return extras or {}

    def _encoded(self, X: NDArray[Any]) -> Any:
        if self.frame_input_:
            return self.frame_input_.apply(X)
        table = self.one_hot_.apply(X)
        if not self.as_frame_:
            return table
        return pd.DataFrame(table, columns=[column.name for column in self.columns], copy=False)


def _declare_nominal(
    estimator: Any, X: NDArray[Any], nominal: NDArray[np.bool_]
) -> dict[str, Any] | None:
    """Arguments for `fit` if the estimator supports category codes, and otherwise None."""
    settings = parameters_of(estimator)
    if _is_sklearn_tree(estimator) and settings.get("categorical_features") is None:
        return None  # since 1.10 they have the parameter, but only for few values and two classes
    if "categorical_features" in settings:  # histogram boosting, and subclasses of our own
        largest = np.fmax.reduce(X, axis=0)[nominal]
        if np.any(largest >= settings.get("max_bins", np.inf)):
            return None
        if isinstance(settings["categorical_features"], str | None):
            set_parameters(estimator, {"categorical_features": nominal})
        return {}
    if accepts(estimator.fit, "categorical_feature"):  # LightGBM
        return {"categorical_feature": np.flatnonzero(nominal).tolist()}
    if "min_categories" in settings and X.dtype == np.uint8:  # CategoricalNB fails on unseen codes
        if settings["min_categories"] is None:
            set_parameters(estimator, {"min_categories": 256})
        return {}
    return None


def _is_sklearn_tree(estimator: Any) -> bool:
    """Whether it is a tree or an ensemble of scikit-learn, other than histogram boosting."""
    modules = (kind.__module__ for kind in type(estimator).__mro__)
    is_tree = any(module.startswith(("sklearn.tree.", "sklearn.ensemble.")) for module in modules)
    return is_tree and "max_bins" not in parameters_of(estimator)


def _takes_nan(estimator: Any) -> bool:
    if steps := getattr(estimator, "steps", None):
        return all(_takes_nan(step) for _, step in steps)
    tags = getattr(estimator, "__sklearn_tags__", None)
    return bool(tags and tags().input_tags.allow_nan)


def _use_one_thread(estimator: Any) -> None:
    for part in parts_of(estimator):
        in_sklearn = type(part).__module__.startswith("sklearn.")  # only there does None mean 1
        for name, value in parameters_of(part).items():
            if name in _THREAD_PARAMETERS and not (value is None and in_sklearn):
                set_parameters(part, {name: 1})


def _resample(weights: NDArray[Any], y: NDArray[Any], seed: int) -> NDArray[np.intp]:
    """Repeat each row by its weight, rounding at random. Every class keeps at least one row."""
    total = weights.sum()
    wanted = min(max(total, np.count_nonzero(weights)), _MAX_REPEATS * len(weights))
    offsets = np.random.default_rng(seed).random(len(weights))
    repeats = np.floor(weights * (wanted / total) + offsets).astype(np.intp)
    for lost in np.setdiff1d(y[weights > 0], y[repeats > 0]):
        repeats[np.argmax(weights * (y == lost))] = 1
    return np.repeat(np.arange(len(weights)), repeats)
