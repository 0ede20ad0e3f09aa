"""Fit a learner on a `Task`'s rows, and decode and count its scores."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.clock import now
from metaopt.learners import Fitted, Learner
from metaopt.learners.builtin import builtin_name
from metaopt.learners.choice import LearnerChoice, chosen
from metaopt.metrics import Comparison, Decisions, Metric
from metaopt.metrics.pooling import Part, part_of
from metaopt.model.model import Model
from metaopt.search.jobs import UNHURRIED, Allowance
from metaopt.search.splits import Split
from metaopt.search.trainer import Memo, Trainer
from metaopt.space import Candidate, Space, Values
from metaopt.tasks import Prepared, Rows, Task, Units
from metaopt.tasks.decoding import Decoding, calibrated
from metaopt.tasks.task import Mask, Scores

_INNER_FOLDS = 2


class TaskTrainer(Trainer):
    """`metrics` are the problem's metric, and then those of its further objectives."""

    def __init__(
        self,
        task: Task,
        learner: Learner | LearnerChoice,
        metrics: Sequence[Metric],
        space: Space,
        seed: int,
    ) -> None:
        super().__init__(seed)
        self._task, self._learner, self._metrics, self._space = task, learner, metrics, space
        # Separate caches, so that large score arrays cannot evict expensive fits.
        self._preparations = Memo.of_megabytes(256)
        self._row_sets = Memo.of_megabytes(384)
        self._fits = Memo.of_megabytes(384)
        self._features = Memo(WeakValueDictionary())  # kept only while a fit uses them

    def scores(self, candidate: Candidate, split: Split, allowed: Allowance = UNHURRIED) -> Scores:
        def score() -> Scores:
            fitted = self._fit(candidate, split.train, allowed)
            rows = self._rows(candidate.values, split.train, split.test)
            scores = rows.scored_by(fitted, self._columns(candidate.values))
            if np.isnan(scores).any():
                raise ArithmeticError("the learner's scores hold NaN")
            return scores

        return self._scores.get((candidate.fit_digest, split.train, split.test), score)

    def parts(
        self, scores: Scores, candidate: Candidate, split: Split, decodings: Sequence[Decoding]
    ) -> list[Part]:
        rows = self._rows(candidate.values, split.train, split.test)
        every = (candidate.with_decoding(each).values for each in decodings)
        return [self._part(rows.compare(calibrated(scores, each), each)) for each in every]

    def decisions(self, scores: Scores, candidate: Candidate, split: Split) -> Decisions:
        rows = self._rows(candidate.values, split.train, split.test)
        return rows.compare(scores, candidate.values).rows("decoding")

    def model(self, candidate: Candidate, train: Units, allowed: Allowance = UNHURRIED) -> Model:
        return Model(
            reader=self._prepared(train).reader,
            fitted=self._fit(candidate, train, allowed),
            values=candidate.values,
            columns=self._columns(candidate.values),
            metric=self._metrics[0],
            objectives=tuple(self._metrics[1:]),
        )

    def get_ready(self, train: Units) -> None:
        self._prepared(train)

    def has_model(self, candidate: Candidate, train: Units) -> bool:
        return (candidate.fit_digest, train) in self._fits

    def rows(self, values: Values, split: Split) -> Rows:
        """The rows that a fit on this split scores."""
        return self._rows(values, split.train, split.test)

    def _part(self, comparison: Comparison) -> Part:
        own, *further = (part_of(each, comparison) for each in self._metrics)
        return own._replace(further=tuple(further))

    def _training_rows(self, values: Values, train: Units) -> Rows:
        return self._rows(values, train, train)

    def _prepared(self, train: Units) -> Prepared:
        return self._preparations.get(train, lambda: self._task.prepare(train, self._seed))

    def _rows(self, values: Values, train: Units, units: Units) -> Rows:
        key = (train, units, Values(values.group("mentions")))
        return self._row_sets.get(key, lambda: self._prepared(train).rows(units, values))

    def _columns(self, values: Values) -> tuple[int, ...]:
        return self._task.switched_on(values)

    def _fit(self, candidate: Candidate, train: Units, allowed: Allowance) -> Fitted:
        key = candidate.fit_digest, train

        def fit() -> Fitted:
            began, rows = now(), self._rows(candidate.values, train, train)
            weights = self.weights(candidate, train)
            left = max(allowed.seconds - (now() - began), allowed.seconds / 2)
            fitted = self._learn(candidate.values, rows, weights, allowed._replace(seconds=left))
            if fitted.is_cut_short:
                self._cut_short.add(key)
            return fitted

        return self._fits.get(key, fit)

    def _learn(
        self, values: Values, rows: Rows, weights: NDArray[Any] | None, allowed: Allowance
    ) -> Fitted:
        learner, parameters = chosen(self._learner, values.group("learner"))
        only = None
        labels, groups, columns = rows.labels, rows.groups, self._columns(values)
        if weights is not None and not weights.all():
            only = weights > 0
            labels, groups, weights = labels[only], groups[only], weights[only]
        if weights is not None and not builtin_name(learner.estimator):
            weights = weights * self._task.weight_unit
        # Fits share one copy of the features, unless a user's learner might write to it.
        if only is None and builtin_name(learner.estimator):
            features = self._features.get((rows, columns), lambda: rows.features(columns))
        else:
            features = rows.features(columns, only)
        return learner.fit(
            parameters,
            features,
            labels,
            columns=[self._task.columns[j] for j in columns],
            weights=None if weights is None or np.all(weights == 1) else weights,
            groups=groups,
            seed=self._seed,
            threads=allowed.threads,
            max_seconds=allowed.seconds,
            frame=self._task.user_data(
                lambda: rows.frame(dict(enumerate(self._task.columns)), only)
            ),
        )

    def _true_negatives(self, candidate: Candidate, train: Units) -> Mask:
        """The negative rows that the learner at its start values gets right out of fold."""

        def find() -> Mask:
            start = self._space.complete({})
            rows = self._rows(candidate.values, train, train)
            places = np.unique(rows.groups, return_inverse=True)[1] if len(train) > 1 else rows.ids
            right: Mask = ~rows.labels
            for fold in range(_INNER_FOLDS):
                held_out = places % _INNER_FOLDS == fold
                first_model = self._learn(start, rows, (~held_out).astype(np.float64), UNHURRIED)
                features = rows.input_for(first_model, self._columns(start), held_out)
                right[held_out] &= first_model.scores(features) <= 0.5
            return right

        key = ("true negatives", train, Values(candidate.values.group("mentions")))
        return self._increments.get(key, find)
