"""The work of one trial: sample, weight, fit, score, decode and count."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator, MutableMapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from metaopt.learners import Fitted
from metaopt.learners.builtin import builtin_name
from metaopt.learners.choice import chosen
from metaopt.metrics import Comparison
from metaopt.metrics.pooling import Part, part_of
from metaopt.model.model import Model
from metaopt.search.decoding_grid import Decoding
from metaopt.search.jobs import Job, SplitResult, format_error
from metaopt.search.problem import Problem
from metaopt.search.result import Weights
from metaopt.search.splits import Split
from metaopt.space import Candidate, Step, Values
from metaopt.tasks import Prepared, Rows, Units, sampling
from metaopt.tasks.task import Mask, Scores

T = TypeVar("T")

_INNER_FOLDS = 2


class Trainer:
    """A `Worker` that all threads of a process share.

    Its results depend only on the problem and the seed, so any of them may be cached.
    """

    def __init__(self, problem: Problem, seed: int) -> None:
        self._problem, self._seed = problem, seed
        # Separate caches, so that large score arrays cannot evict expensive fits.
        self._preparations = Memo.of_megabytes(64)
        self._row_sets = Memo.of_megabytes(384)
        self._fits = Memo.of_megabytes(192)
        self._scores = Memo.of_megabytes(192)
        self._increments = Memo.of_megabytes(128)
        self._features = Memo(WeakValueDictionary())  # kept only while a fit uses them

    def run(self, job: Job, threads: int = 1) -> Iterator[SplitResult]:
        for candidate in job.candidates:
            began = time.perf_counter()
            try:
                result = self._result(candidate, job, threads)
            except Exception as cause:  # a learner or a metric may raise anything
                result = SplitResult(error=format_error(cause))
            yield replace(result, seconds=time.perf_counter() - began)

    def _result(self, candidate: Candidate, job: Job, threads: int) -> SplitResult:
        scores = self.scores(candidate, job.split, threads)
        if job.output == "scores":
            return SplitResult(scores=scores)
        decodings = self._problem.decoding_grid.decodings if job.output == "grid" else [{}]
        return SplitResult(self.parts(scores, candidate.values, job.split, decodings))

    def scores(self, candidate: Candidate, split: Split, threads: int = 1) -> Scores:
        return self._score(candidate, split.train, split.test, threads)

    def parts(
        self, scores: Scores, values: Values, split: Split, decodings: Sequence[Decoding]
    ) -> list[Part]:
        """Decode and count the scores of a split's rows, in each of the given ways."""
        rows = self._rows(values, split.train, split.test)
        decoded = (Values({**values, **each}) if each else values for each in decodings)
        return [self._part(rows.compare(scores, each)) for each in decoded]

    def _part(self, comparison: Comparison) -> Part:
        further = (part_of(each, comparison) for each in self._problem.objectives.metrics.values())
        return part_of(self._problem.metric, comparison)._replace(further=tuple(further))

    def labels(self, values: Values, split: Split) -> NDArray[Any]:
        """The label of each row that the split scores."""
        return self._rows(values, split.train, split.test).labels

    def training_rows(self, values: Values) -> Rows:
        train = self._problem.task.training
        return self._rows(values, train, train)

    def model(self, candidate: Candidate, threads: int = 1) -> Model:
        """The candidate, fitted on all training data."""
        train = self._problem.task.training
        return Model(
            reader=self.prepared(train).reader,
            fitted=self._fit(candidate, train, threads),
            values=candidate.values,
            columns=self._columns(candidate.values),
            metric=self._problem.metric,
        )

    def weights(self, candidate: Candidate, train: Units) -> NDArray[np.float64] | None:
        """Each training row's sampling weight plus the steps' increments; None if all are 1."""
        rows = self._rows(candidate.values, train, train)
        sampled = sampling.sample(
            rows, candidate.values, self._seed, lambda: self._true_negatives(candidate, train)
        )
        if sampled is None and candidate.parent is None:
            return rows.weights
        weights = np.ones(len(rows.ids)) if sampled is None else sampled.astype(np.float64)
        for parent, step in candidate.lineage:
            ids, increments = self._step(parent, step, train)
            # An ancestor with another mention threshold may have rows that this one lacks.
            places = np.searchsorted(rows.ids, ids).clip(max=len(weights) - 1)
            shared = rows.ids[places] == ids
            np.add.at(weights, places[shared], increments[shared])
        weights = weights.clip(min=0)  # a step may take weight from a row that sampling left out
        return weights if rows.weights is None else weights * rows.weights

    def weight_counts(self, candidate: Candidate) -> Weights:
        """The weights of the candidate's fit on all training data.

        With several classes, the most frequent one counts as negative.
        """
        train = self._problem.task.training
        labels = self._rows(candidate.values, train, train).labels.astype(bool)
        weights = self.weights(candidate, train)
        weights = np.ones(len(labels)) if weights is None else weights.round(9)  # 0.1 + 0.2 is 0.3

        def tally(rows: Mask) -> dict[float, int]:
            distinct, counts = np.unique(weights[rows & (weights > 0)], return_counts=True)
            return dict(zip(distinct.tolist(), counts.tolist(), strict=True))

        return Weights(tally(labels), tally(~labels))

    def prepared(self, train: Units) -> Prepared:
        return self._preparations.get(train, lambda: self._problem.task.prepare(train, self._seed))

    def _rows(self, values: Values, train: Units, units: Units) -> Rows:
        key = (train, units, Values(values.group("mentions")))
        return self._row_sets.get(key, lambda: self.prepared(train).rows(units, values))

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
        learner, parameters = chosen(self._problem.learner, values.group("learner"))
        only = None
        labels, groups, columns = rows.labels, rows.groups, self._columns(values)
        if weights is not None and not weights.all():
            only = weights > 0
            labels, groups, weights = labels[only], groups[only], weights[only]
        # Fits share one copy of the features, unless a user's learner might write to it.
        if only is None and builtin_name(learner.estimator):
            features = self._features.get((rows, columns), lambda: rows.features(columns))
        else:
            features = rows.features(columns, only)
        return learner.fit(
            parameters,
            features,
            labels,
            columns=[self._problem.task.columns[j] for j in columns],
            weights=None if weights is None or np.all(weights == 1) else weights,
            groups=groups,
            seed=self._seed,
            threads=threads,
            frame=lambda: rows.frame(dict(enumerate(self._problem.task.columns)), only),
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
            changed, increments = step(
                rows.outcome(self._score(parent, train, train), parent.values)
            )
            ids = rows.ids[changed]
            return ids, np.broadcast_to(np.asarray(increments, np.float64), ids.shape)

        return self._increments.get((parent.digest, step, train), take)

    def _true_negatives(self, candidate: Candidate, train: Units) -> Mask:
        """The negative rows that the learner at its start values gets right out of fold."""

        def find() -> Mask:
            start = self._problem.space.complete({})
            rows = self._rows(candidate.values, train, train)
            places = np.unique(rows.groups, return_inverse=True)[1] if len(train) > 1 else rows.ids
            right: Mask = ~rows.labels
            for fold in range(_INNER_FOLDS):
                held_out = places % _INNER_FOLDS == fold
                first_model = self._learn(start, rows, (~held_out).astype(np.float64))
                features = rows.input_for(first_model, self._columns(start), held_out)
                right[held_out] &= first_model.scores(features) <= 0.5
            return right

        key = ("true negatives", train, Values(candidate.values.group("mentions")))
        return self._increments.get(key, find)


def trainer_for(problem: Problem, seed: int) -> Trainer:
    kind: type[Trainer] = problem.own_trainer or Trainer
    return kind(problem, seed)


class Memo:
    """Computes each value once, however many threads ask for it, while `cache` keeps it."""

    def __init__(self, cache: MutableMapping[Any, Any]) -> None:
        once = cached(cache, key=lambda key, _: key, condition=threading.Condition())
        self._get = once(lambda _, compute: compute())

    @classmethod
    def of_megabytes(cls, size: int) -> "Memo":
        return cls(LRUCache(size << 20, getsizeof=_size))

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        return cast(T, self._get(key, compute))


def _size(value: Any) -> int:
    parts = value if isinstance(value, tuple) else (value,)
    return 1024 + sum(int(getattr(part, "nbytes", 0)) for part in parts)
