"""One fit of the user's estimator, and its scores. This part may run in another process."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from metaopt.searchcv.estimators import ColumnSubset


class Sample(NamedTuple):
    """Some rows of the user's data, with their keywords for `fit` or for the scorer."""

    X: Any
    y: Any
    params: dict[str, Any]

    @property
    def arguments(self) -> tuple[Any, ...]:
        return (self.X,) if self.y is None else (self.X, self.y)


class Measured(NamedTuple):
    """`scores` and `predictions` have an entry for each scored sample, if they were asked for."""

    scores: tuple[Any, ...]
    predictions: tuple[Any, ...]
    fit_seconds: float
    score_seconds: float


def fitted(estimator: Any, columns: Sequence[int] | None, train: Sample) -> Any:
    """Fit `estimator` in place. With `columns`, return a pipeline that first selects them."""
    if columns is None:
        estimator.fit(*train.arguments, **train.params)
        return estimator
    subset = ColumnSubset(list(columns)).fit(train.X)
    _renumber_columns(estimator, subset)
    fitted(estimator, None, train._replace(X=subset.transform(train.X)))
    return Pipeline([("columns", subset), ("estimator", estimator)])


def measure(
    estimator: Any,
    columns: Sequence[int] | None,
    train: Sample,
    scored: Sequence[Sample],
    scorer: Callable[..., Any] | None,
    predict: Callable[[Any, Any], Any] | None,
) -> Measured | Exception:
    """An error is returned, because joblib would answer it by killing the other jobs' workers."""
    try:
        began = time.perf_counter()
        model = fitted(estimator, columns, train)
        between = time.perf_counter()
        scores = tuple(scorer(model, *s.arguments, **s.params) for s in scored) if scorer else ()
        predictions = tuple(predict(model, each.X) for each in scored) if predict else ()
        return Measured(scores, predictions, between - began, time.perf_counter() - between)
    except Exception as cause:  # an estimator or a scorer may raise anything
        return cause


def first_step(estimator: Any) -> Any:
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[0][1]
    return estimator


def _renumber_columns(estimator: Any, subset: ColumnSubset) -> None:
    """Point a leading `ColumnTransformer` at the new places of its columns that are kept."""
    if not isinstance(estimator := first_step(estimator), ColumnTransformer):
        return
    new_place = {old: new for new, old in enumerate(subset.columns)}
    places = pd.Series(range(subset.n_features_in_), getattr(subset, "feature_names_in_", None))

    def renumbered(columns: Any) -> Any:
        if callable(columns):
            return columns
        ends = [columns.start, columns.stop] if isinstance(columns, slice) else np.ravel(columns)
        old = (places.loc if any(isinstance(end, str) for end in ends) else places.iloc)[columns]
        if np.ndim(old) == 0:  # one column, which the transformer gets as a vector
            return new_place.get(old, [])
        return [new_place[each] for each in old if each in new_place]

    estimator.transformers = [(*each[:2], renumbered(each[2])) for each in estimator.transformers]
