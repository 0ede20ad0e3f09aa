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
from metaopt.learners.column import Column, origin_of
from metaopt.learners.frames import (
    FrameInput,
    UserData,
    column_settings,
    needs_names,
    one_for_each,
    reads_columns,
)
from metaopt.learners.margins import probabilities_of
from metaopt.learners.onehot import OneHot
from metaopt.learners.parameters import (
    accepts,
    estimator_type,
    final_step,
    library_of,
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
    places_: list[int] | None = None  # set if it takes one feature for each of those
    names_: Sequence[str] | None = None
    labels_: NDArray[Any] | None = None  # what it calls each of `classes_`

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
        """Train on the features `X`, or on the user's own columns if the estimator reads them."""
        data = frame if isinstance(frame, UserData) or not frame else UserData(frame, list(frame()))
        names = data.names if data else [column.name for column in self.columns]
        table = data() if data and reads_columns(self.estimator) else X
        _use_one_thread(self.estimator)
        prefix, classifier = final_step(self.estimator)
        self.first_new_group = 0 if groups is None else int(groups.max()) + 1
        extras: dict[str, Any] = {}
        keeps_rows = not any(hasattr(part, "fit_resample") for part in parts_of(self.estimator))
        if sample_weight is not None and keeps_rows and accepts(classifier.fit, "sample_weight"):
            extras[f"{prefix}sample_weight"] = sample_weight
        elif sample_weight is not None:
            rows = _resample(sample_weight, np.zeros(len(y)) if self.is_regressor else y, self.seed)
            table, y = table.take(rows, axis=0), y[rows]
            groups = None if groups is None else groups[rows]
        if groups is not None and accepts(classifier.fit, "groups"):
            extras[f"{prefix}groups"] = groups
        self.as_frame_ = needs_names(self.estimator, names)
        if data and isinstance(table, pd.DataFrame):
            used = list(dict.fromkeys(map(origin_of, self.columns)))
            as_array = data.is_array and not self.as_frame_
            self.frame_input_ = FrameInput.of(self.estimator, table, used, as_array=as_array)
        else:
            extras |= self._choose_encoding(table, names)
        y = (
            y.astype(np.float64)
            if self.is_regressor
            else self._labelled(y, data.classes if data else None)
        )
        with thread_limit(1):
            self.estimator.fit(self._encoded(table), y, **extras)

    def predict(self, X: NDArray[Any], groups: NDArray[Any] | None = None) -> Floats:
        return self._in_chunks("predict", X, groups, self.estimator.predict).reshape(len(X))

    def predict_proba(self, X: NDArray[Any], groups: NDArray[Any] | None = None) -> Floats:
        labels = self.classes_ if self.labels_ is None else self.labels_
        predict = partial(probabilities_of, self.estimator, classes=np.sort(labels))
        return self._in_chunks("predict_proba", X, groups, predict)[:, labels.argsort().argsort()]

    def _labelled(self, y: NDArray[Any], own: NDArray[Any] | None) -> NDArray[Any]:
        """Name the classes as the user does, or by rank for a classifier that cannot take that."""
        self.classes_, places = np.unique(y.astype(np.int64), return_inverse=True)
        if own is None or estimator_type(self.estimator) != "classifier":
            return np.asarray(self.classes_[places])
        labels = own[self.classes_]
        libraries = {
            k.__module__.partition(".")[0] for k in type(final_step(self.estimator)[1]).__mro__
        }
        if "xgboost" in libraries or (labels.dtype.kind == "f" and (labels % 1).any()):
            labels = labels.argsort().argsort()
        self.labels_ = labels
        return np.asarray(labels[places])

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

    def _choose_encoding(self, X: NDArray[Any], names: Sequence[str]) -> dict[str, Any]:
        """Set `one_hot_`, and return the arguments of `fit` that declare the nominal columns."""
        nominal = np.array([column.nominal for column in self.columns])
        if self.as_frame_ or column_settings(self.estimator) or reads_columns(self.estimator):
            self.places_, self.names_ = one_for_each(names, self.columns), names
            X, nominal = self._in_place(X), np.append(nominal, False)[self.places_]
        extras = _declare_nominal(self.estimator, X, nominal)
        has_imputer = any(type(p).__name__.endswith("Imputer") for p in parts_of(self.estimator))
        keep_missing = extras is not None or has_imputer or _takes_nan(self.estimator)
        indicated = nominal & (extras is None and self.places_ is None)
        one_hot = OneHot.of(X, indicated, keep_missing)
        if self.places_ is not None:  # an indicator of missing values would shift the columns
            plain = np.isnan(one_hot.code)
            one_hot = OneHot(one_hot.source[plain], one_hot.code[plain], one_hot.filler[plain])
        self.one_hot_ = one_hot
        return extras or {}

    def _in_place(self, X: NDArray[Any]) -> NDArray[Any]:
        return X if self.places_ is None else np.pad(X, [(0, 0), (0, 1)])[:, self.places_]

    def _encoded(self, X: Any) -> Any:
        if self.frame_input_:
            return self.frame_input_.apply(X)
        table = self.one_hot_.apply(self._in_place(X))
        if not self.as_frame_:
            return table
        names = self.names_ or [column.name for column in self.columns]
        return pd.DataFrame(table, columns=names, copy=False)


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
        is_given = "categorical_feature" in column_settings(estimator)
        return {} if is_given else {"categorical_feature": np.flatnonzero(nominal).tolist()}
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
        in_sklearn = library_of(part) == "sklearn"  # only there does None mean 1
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
