"""Somebody else's classifier, given the table, weights and groups in the form that it takes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt.errors import notify
from metaopt.learners.onehot import OneHot
from metaopt.learners.parameters import assign, parameters_of, parts_of
from metaopt.learners.routing import accepts, final_step
from metaopt.learners.threads import one_thread

_THREAD_PARAMETERS = ("n_jobs", "nthread", "num_threads", "thread_count")
_MOST_REPEATS = 10  # times the table's size; heavier weights are resampled
_CHUNK_CELLS = 1 << 22


class Foreign:
    """Runs on one thread, since few libraries give the same numbers on several."""

    def __init__(self, estimator: Any, nominal: NDArray[np.bool_], seed: int) -> None:
        self.estimator = estimator
        self.nominal = nominal
        self.seed = seed

    def fit(
        self,
        X: NDArray[Any],
        y: NDArray[Any],
        sample_weight: NDArray[Any] | None = None,
        groups: NDArray[Any] | None = None,
    ) -> None:
        _forbid_threads(self.estimator)
        prefix, classifier = final_step(self.estimator)
        extras: dict[str, Any] = {}
        if sample_weight is not None and accepts(classifier.fit, "sample_weight"):
            extras[f"{prefix}sample_weight"] = sample_weight
        elif sample_weight is not None and np.ptp(sample_weight) > 0:
            notify(
                f"{type(classifier).__name__} takes no sample_weight, so weights are given to it "
                "as repeated or resampled rows."
            )
            rows = _rows_for(sample_weight, self.seed)
            X, y, groups = X[rows], y[rows], None if groups is None else groups[rows]
        if groups is not None and accepts(classifier.fit, "groups"):
            extras[f"{prefix}groups"] = groups
        self.one_hot_ = OneHot.of(X, self.nominal)
        self.classes_ = np.unique(y).astype(np.int64)
        with one_thread():
            self.estimator.fit(self.one_hot_.apply(X), y.astype(np.int64), **extras)

    def predict_proba(self, X: NDArray[Any], groups: NDArray[Any] | None = None) -> NDArray[Any]:
        with one_thread():
            return np.asarray(self.estimator.predict_proba(self.one_hot_.apply(X)))


def _forbid_threads(estimator: Any) -> None:
    for part in parts_of(estimator):
        in_sklearn = type(part).__module__.startswith("sklearn.")  # only there does None mean 1
        for name, value in parameters_of(part).items():
            if name in _THREAD_PARAMETERS and not (value is None and in_sklearn):
                assign(part, {name: 1})


def _rows_for(weights: NDArray[Any], seed: int) -> NDArray[np.intp]:
    """Each row as often as its weight says, exactly where the weights are small whole numbers."""
    total = weights.sum()
    wanted = min(max(total, np.count_nonzero(weights)), _MOST_REPEATS * len(weights))
    expected = weights * (wanted / total)
    repeats = np.floor(expected + np.random.default_rng(seed).random(len(weights)))
    return np.repeat(np.arange(len(weights)), repeats.astype(np.intp))
