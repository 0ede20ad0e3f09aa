"""The user's `X`, `y` and fit parameters as a task. Its units are the rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import joblib
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing, get_tags, indexable  # all are public
from sklearn.utils.multiclass import type_of_target

from metaopt.errors import UserError
from metaopt.learners.parameters import final_step
from metaopt.metrics.decisions import by_class
from metaopt.searchcv.fitting import Sample
from metaopt.space import Outcome, Space, Value, Values
from metaopt.tasks import TrainingData, Units, decoding
from metaopt.tasks.task import Scores, WeighableRows


class Data(TrainingData):
    """`classes` is None unless the estimator is a classifier, and `y` one column of its classes."""

    unit_name = "row"
    dev = ()
    columns = ()  # a text has none, and a sparse matrix too many to list

    def __init__(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        fit_params: Mapping[str, Any],
        score_params: Mapping[str, Any],
    ) -> None:
        self.X, self.y = indexable(X, y)
        self.fit_params, self.score_params = dict(fit_params), dict(score_params)
        self.is_pairwise = _is_pairwise(estimator)
        self.n_rows = _length(self.X) or 0
        shape = getattr(self.X, "shape", ())
        if self.is_pairwise and tuple(shape) != (self.n_rows, self.n_rows):
            raise UserError("X should be a square kernel matrix, as an array or a sparse matrix.")
        self.training, self.space = tuple(range(self.n_rows)), Space()
        self.classes: NDArray[Any] | None = None
        self.positive_share = 0.5
        if (
            is_classifier(estimator)
            and y is not None
            and type_of_target(y) in ("binary", "multiclass")
            and not _has_unlabelled_rows(estimator, y)
        ):
            self.classes, self.truth, sizes = np.unique(
                np.ravel(self.y), return_inverse=True, return_counts=True
            )
            self.strata, self.positive_share = self.truth, 1 - sizes.max() / sizes.sum()
            self.class_shares = tuple((sizes / sizes.sum()).tolist()) if len(sizes) > 2 else ()
            self._rarity = np.argsort(np.argsort(-sizes, kind="stable"))
        self.target = "numbers" if self.classes is None else "classes"

    def __repr__(self) -> str:
        return f"<Data: {self.n_rows:,} rows>"

    @cached_property
    def n_columns(self) -> int:
        """0 unless `X` is a table."""
        shape = (
            self.X.shape
            if hasattr(self.X, "shape")
            else (0, *np.shape(np.array(self.X[0], object)))
        )
        return int(shape[1]) if len(shape) == 2 else 0

    def column_names(self) -> list[str]:
        if not self.n_columns or self.is_pairwise:
            raise UserError("columns can be chosen only if X is a table of features.")
        names = list(map(str, getattr(self.X, "columns", ())))
        return (
            names if len(set(names)) == self.n_columns else [f"x{j}" for j in range(self.n_columns)]
        )

    def to_fit(self, train: Units, estimator: Any) -> Sample:
        if train == self.training:
            return Sample(self.X, self.y, dict(self.fit_params))
        return self._sample(train, train, self.fit_params, estimator)

    def to_score(self, units: Units, train: Units, estimator: Any) -> Sample:
        return self._sample(units, train, self.score_params, estimator)

    def rows(self, units: Units) -> WeighableRows:
        if self.classes is None:
            return _NumberRows(np.ravel(self.y).astype(float)[list(units)])
        return _ClassRows(self._rarity[self.truth[list(units)]], self._rarity)

    def describe(self) -> dict[str, str]:
        return {"task": "scikit-learn", "data": self._digest, "rows": str(self.n_rows)}

    @cached_property
    def _digest(self) -> str:
        params = [
            {k: _content(v) for k, v in p.items()} for p in (self.fit_params, self.score_params)
        ]
        return str(
            joblib.hash(
                [_content(self.X), _content(self.y), params, self.classes, self.is_pairwise]
            )
        )

    def _sample(
        self, units: Units, train: Units, params: Mapping[str, Any], estimator: Any
    ) -> Sample:
        """It depends on a candidate's `estimator` whether `X` is a kernel."""
        rows = np.array(units)
        X = _safe_indexing(self.X, rows)
        X = X[:, np.array(train)] if estimator is not None and _is_pairwise(estimator) else X
        by_row = {
            name: _safe_indexing(indexable(value)[0], rows)
            for name, value in params.items()
            if _length(value) == self.n_rows
        }
        return Sample(
            X, None if self.y is None else _safe_indexing(self.y, rows), {**params, **by_row}
        )


@dataclass(eq=False)
class _ClassRows(WeighableRows):
    """What steps and sampling see. Classes are ranked from the most frequent, which is negative."""

    truth: NDArray[np.intp]
    rarity: NDArray[np.intp]  # the rank of each class

    def __post_init__(self) -> None:
        self.ids = self.groups = np.arange(len(self.truth), dtype=np.int32)
        self.labels = self.truth > 0

    def outcome(self, scores: Scores, values: Values) -> Outcome:
        positive = 1 - by_class(scores)[:, self.rarity.argmin()]
        return Outcome.of_classes(
            self.truth, self.rarity[decoding.classes(scores, values)], positive
        )


@dataclass(eq=False)
class _NumberRows(WeighableRows):
    labels: Scores

    def __post_init__(self) -> None:
        self.ids = self.groups = np.arange(len(self.labels), dtype=np.int32)

    def outcome(self, scores: Scores, values: Values) -> Outcome:
        return Outcome.of_numbers(self.labels, scores)


def decision_rule(values: Mapping[str, Any], classes: int) -> dict[str, Any]:
    """The decoding as the parameters of a `BlendClassifier`."""
    own = {k: v for k, v in values.items() if k.startswith("decoding.") and "offset" not in k}
    offsets = decoding.offsets(values, classes).tolist()
    threshold = own.pop(decoding.THRESHOLD, 0.5)
    return {
        "threshold": threshold,
        "offsets": offsets if any(offsets) else None,
        "rule": own or None,
    }


def is_undecoded(values: Mapping[str, Value]) -> bool:
    """Whether the estimator's own `predict` decides."""
    own = {name: value for name, value in values.items() if name.startswith("decoding.")}
    return own.pop("decoding.threshold", 0.5) == 0.5 and not any(own.values())


def _is_pairwise(estimator: Any) -> bool:
    return bool(get_tags(estimator).input_tags.pairwise)


def _has_unlabelled_rows(estimator: Any, y: Any) -> bool:
    """To a semi-supervised classifier, -1 is no class."""
    modules = (kind.__module__ for kind in type(final_step(estimator)[1]).__mro__)
    is_semi_supervised = any(name.startswith("sklearn.semi_supervised") for name in modules)
    return is_semi_supervised and -1 in np.ravel(y).tolist()


def _length(value: Any) -> int | None:
    if shape := getattr(value, "shape", None):
        return int(shape[0])
    if hasattr(value, "shape") or isinstance(value, str | Mapping) or not hasattr(value, "__len__"):
        return None
    return len(value)


def _content(value: Any) -> Any:
    """The values alone. The pickle of a frame or a sparse matrix also depends on its history."""
    if isinstance(value, pd.DataFrame):
        return [(name, _content(column)) for name, column in value.items()]
    if isinstance(value, pd.Series):
        return repr(value.dtype), np.array(value), np.array(value.index)
    if issparse(value):
        ordered = value.tocsr().sorted_indices()
        return value.shape, ordered.data, ordered.indices, ordered.indptr
    return value
