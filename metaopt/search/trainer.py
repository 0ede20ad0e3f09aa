"""The hot path: train, decode, count. One trainer serves all threads of a process."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from metaopt.learners import Fitted
from metaopt.learners.builtin import builtin_name
from metaopt.metrics import Counts, counts_of
from metaopt.model.model import Model
from metaopt.search.problem import Problem
from metaopt.search.result import Weights
from metaopt.search.splits import Split
from metaopt.space import Candidate, Step, Values
from metaopt.tasks import Prepared, Rows, Units, sampling
from metaopt.tasks.task import Mask, Scores

_MB = 1 << 20
_INNER_FOLDS = 2


class Trainer:
    """Everything here follows from the problem and the seed, so any of it may be cached."""

    def __init__(self, problem: Problem, seed: int) -> None:
        self._problem, self._seed = problem, seed
        # Apart, so that a flood of large scores cannot wash out what is small and dear.
        self._preparations = Memo(64 * _MB)
        self._row_sets = Memo(384 * _MB)
        self._fits = Memo(192 * _MB)
        self._scores = Memo(192 * _MB)
        self._increments = Memo(128 * _MB)
        self._features = InUse()

    def counts(self, candidate: Candidate, split: Split, threads: int = 1) -> Counts:
        scores = self._score(candidate, split.train, split.test, threads)
        rows = self._rows(candidate.values, split.train, split.test)
        return counts_of(self._problem.metric, rows.compare(scores, candidate.values))

    def model(self, candidate: Candidate, threads: int = 1) -> Model:
        """The candidate, fitted on all training data."""
        train = self._problem.task.training
        return Model(
            reader=self._prepared(train).reader,
            fitted=self._fit(candidate, train, threads),
            values=candidate.values,
            columns=self._columns(candidate.values),
            metric=self._problem.metric,
        )

    def weights(self, candidate: Candidate, train: Units) -> NDArray[np.float64] | None:
        """One for each sampled row, plus the steps' increments; None where all are one."""
        rows = self._rows(candidate.values, train, train)
        sampled = sampling.sample(
            rows, candidate.values, self._seed, lambda: self._true_negatives(candidate, train)
        )
        if sampled is None and candidate.parent is None:
            return None
        weights = np.ones(len(rows.ids)) if sampled is None else sampled.astype(np.float64)
        for parent, step in candidate.lineage:
            ids, increments = self._step(parent, step, train)
            # An ancestor with another mention threshold had other rows.
            places = np.searchsorted(rows.ids, ids).clip(max=len(weights) - 1)
            mine = rows.ids[places] == ids
            np.add.at(weights, places[mine], increments[mine])
        return weights.clip(min=0)  # a step may take weight from a row that sampling left out

    def weight_counts(self, candidate: Candidate) -> Weights:
        """The weights of the candidate's fit on all training data.

        Of several classes, the commonest is the negative one.
        """
        train = self._problem.task.training
        labels = self._rows(candidate.values, train, train).labels.astype(bool)
        weights = self.weights(candidate, train)
        weights = np.ones(len(labels)) if weights is None else weights.round(9)  # 0.1 + 0.2 is 0.3

        def tally(rows: Mask) -> dict[float, int]:
            distinct, counts = np.unique(weights[rows & (weights > 0)], return_counts=True)
            return dict(zip(distinct.tolist(), counts.tolist(), strict=True))

        return Weights(tally(labels), tally(~labels))

    def _prepared(self, train: Units) -> Prepared:
        return self._preparations.get(train, lambda: self._problem.task.prepare(train, self._seed))

    def _rows(self, values: Values, train: Units, units: Units) -> Rows:
        key = (train, units, Values(values.group("mentions")))
        return self._row_sets.get(key, lambda: self._prepared(train).rows(units, values))

    def _columns(self, values: Values) -> tuple[int, ...]:
        columns = self._problem.task.columns
        return tuple(j for j, each in enumerate(columns) if values[f"features.{each.name}"])

    def _fit(self, candidate: Candidate, train: Units, threads: int = 1) -> Fitted:
        def fit() -> Fitted:
            rows = self._rows(candidate.values, train, train)
            return self._learn(candidate.values, rows, self.weights(candidate, train), threads)

        return self._fits.get((candidate.fit_digest, train), fit)

    def _learn(
        self, values: Values, rows: Rows, weights: NDArray[Any] | None, threads: int = 1
    ) -> Fitted:
        only = None
        labels, groups, columns = rows.labels, rows.groups, self._columns(values)
        if weights is not None and not weights.all():
            only = weights > 0
            labels, groups, weights = labels[only], groups[only], weights[only]
        # Fits that differ in weights alone share one copy; only our learners surely leave it be.
        if only is None and builtin_name(self._problem.learner.estimator):
            features = self._features.get((rows, columns), lambda: rows.features(columns))
        else:
            features = rows.features(columns, only)
        return self._problem.learner.fit(
            values.group("learner"),
            features,
            labels,
            columns=[self._problem.task.columns[j] for j in columns],
            weights=None if weights is None or np.all(weights == 1) else weights,
            groups=groups,
            seed=self._seed,
            threads=threads,
        )

    def _score(self, candidate: Candidate, train: Units, units: Units, threads: int = 1) -> Scores:
        def score() -> Scores:
            fitted = self._fit(candidate, train, threads)
            rows = self._rows(candidate.values, train, units)
            scores = rows.scored_by(fitted, self._columns(candidate.values))
            if np.isnan(scores).any():
                raise ArithmeticError("the learner's scores hold NaN")
            return scores

        return self._scores.get((candidate.fit_digest, train, units), score)

    def _step(self, parent: Candidate, step: Step, train: Units) -> tuple[NDArray[Any], ...]:
        """The table rows to which a step adds weight, and how much."""

        def take() -> tuple[NDArray[Any], ...]:
            rows = self._rows(parent.values, train, train)
            chosen, increments = step(
                rows.outcome(self._score(parent, train, train), parent.values)
            )
            ids = rows.ids[chosen]
            return ids, np.broadcast_to(np.asarray(increments, np.float64), ids.shape)

        return self._increments.get((parent.digest, step, train), take)

    def _true_negatives(self, candidate: Candidate, train: Units) -> Mask:
        """The negative rows that the starting learner gets right without training on them."""

        def find() -> Mask:
            start = self._problem.space.complete({})
            rows = self._rows(candidate.values, train, train)
            places = np.unique(rows.groups, return_inverse=True)[1] if len(train) > 1 else rows.ids
            right: Mask = ~rows.labels
            for fold in range(_INNER_FOLDS):
                held_out = places % _INNER_FOLDS == fold
                first_model = self._learn(start, rows, (~held_out).astype(np.float64))
                features = rows.features(self._columns(start), held_out)
                right[held_out] &= first_model.scores(features) <= 0.5
            return right

        key = ("true negatives", train, Values(candidate.values.group("mentions")))
        return self._increments.get(key, find)


# MERGED: Caches that threads share, bounded in bytes or in time.


T = TypeVar("T")
_MISSING = object()


class _KeyLocks:
    """A lock for each key, for as long as some thread wants it."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()

    def of(self, key: Hashable) -> threading.Lock:
        with self._lock:
            return self._locks.setdefault(key, threading.Lock())


class Memo:
    """Computes each value once, however many threads ask. A miss costs only time."""

    def __init__(self, max_bytes: int) -> None:
        self._values: LRUCache[Hashable, Any] = LRUCache(max_bytes, getsizeof=_size)
        self._lock = threading.Lock()  # even a read reorders the cache
        self._computing = _KeyLocks()

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._computing.of(key):
            with self._lock:
                value = self._values.get(key, _MISSING)
            if value is _MISSING:
                value = compute()
                if _size(value) <= self._values.maxsize:
                    with self._lock:
                        self._values[key] = value
            return cast(T, value)


class InUse:
    """Shares a value among the threads that need it at once, and keeps it no longer."""

    def __init__(self) -> None:
        self._values: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
        self._computing = _KeyLocks()

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._computing.of(key):
            if (value := self._values.get(key)) is None:
                self._values[key] = value = compute()
            return cast(T, value)


def _size(value: Any) -> int:
    parts = value if isinstance(value, tuple) else (value,)
    return 1024 + sum(int(getattr(part, "nbytes", 0)) for part in parts)
