"""The work of one trial of a `MetaSearchCV`: clone, set parameters, fit on raw rows, and score."""

import math
import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.exceptions import FitFailedWarning

from metaopt.learners import Fitted
from metaopt.learners.parameters import final_step
from metaopt.metrics.pooling import Part
from metaopt.search import Split
from metaopt.search.decoding_grid import Decoding
from metaopt.search.jobs import Job, SplitResult, format_error
from metaopt.search.trainer import Trainer
from metaopt.searchcv.data import is_undecoded
from metaopt.searchcv.estimators import class_numbers, predictions
from metaopt.searchcv.fitting import Measured, Sample, fitted, measure
from metaopt.searchcv.model import EstimatorModel
from metaopt.searchcv.problem import EstimatorProblem
from metaopt.searchcv.processes import in_process
from metaopt.space import Candidate, Values
from metaopt.tasks import Reader, Units
from metaopt.tasks.task import Scores


class EstimatorTrainer(Trainer):
    """The scorer is given the fitted estimator, as in `GridSearchCV`.

    Only for a blend or another decoding is it given predictions instead. Those are cached, and
    fitted estimators are not.
    """

    _problem: EstimatorProblem

    def run(self, job: Job, threads: int = 1) -> Iterator[SplitResult]:
        settings = self._problem.settings
        for candidate in job.candidates:
            began = time.perf_counter()
            try:
                with config_context(**settings.config):
                    result = self._result(candidate, job, threads)
            except Exception as cause:  # an estimator or a scorer may raise anything
                if isinstance(settings.error_score, str):
                    raise
                result = self._failure(job, format_error(cause), settings.error_score)
            yield replace(result, seconds=time.perf_counter() - began)

    def scores(self, candidate: Candidate, split: Split, threads: int = 1) -> Scores:
        on_test = self._predictions(candidate, split)[0]
        return on_test.ravel() if self._problem.task.classes is None else on_test

    def labels(self, values: Values, split: Split) -> NDArray[Any]:
        data, rows = self._problem.task, list(split.test)
        return np.asarray(data.y, float)[rows].ravel() if data.classes is None else data.truth[rows]

    def parts(
        self, scores: Scores, values: Values, split: Split, decodings: Sequence[Decoding]
    ) -> list[Part]:
        with config_context(**self._problem.settings.config):
            return self._parts([scores], values, split, decodings)

    def model(self, candidate: Candidate, threads: int = 1) -> EstimatorModel:
        problem, began = self._problem, time.perf_counter()
        data, columns = problem.task, self._kept(candidate)
        estimator, weights, decides_itself = None, None, is_undecoded(candidate.values)
        if problem.settings.refit:
            with config_context(**problem.settings.config):
                estimator, sample = self._inputs(candidate, data.training)
                estimator = fitted(estimator, columns, sample)
                weights = self.weights(candidate, data.training)
                decides_itself = decides_itself and self._agrees(estimator)
        return EstimatorModel(
            reader=cast(Reader, None),
            fitted=Fitted(estimator, (), np.empty(0)),
            values=candidate.values,
            columns=columns or (),
            metric=problem.metric,
            classes=data.classes,
            decides_itself=decides_itself,
            sample_weight=weights,
            seconds=time.perf_counter() - began,
        )

    def weights(self, candidate: Candidate, train: Units) -> NDArray[np.float64] | None:
        is_plain = not candidate.steps and candidate.values.get("sampling.scheme", "all") == "all"
        return None if is_plain else super().weights(candidate, train)

    def _result(self, candidate: Candidate, job: Job, threads: int) -> SplitResult:
        problem, split = self._problem, job.split
        if job.output == "scores":
            return SplitResult(scores=self.scores(candidate, split))
        if job.output == "counts" and is_undecoded(candidate.values):
            predicts = problem.settings.from_predictions or len(job.candidates) > 1
            measured = self._measure(candidate, split, scores=True, predicts=predicts)
            if predicts:
                self._scores.get((candidate.fit_digest, split), lambda: measured.predictions)
            return SplitResult([Part(problem.metric.row(measured.scores))])
        decodings = problem.decoding_grid.decodings if job.output == "grid" else [{}]
        sides = self._predictions(candidate, split)
        return SplitResult(self._parts(sides, candidate.values, split, decodings))

    def _failure(self, job: Job, error: str, error_score: float) -> SplitResult:
        if job.output == "scores" or not math.isfinite(error_score):
            return SplitResult(error=error)
        warnings.warn(f"A fit failed, and scores {error_score}: {error}", FitFailedWarning, 1)
        row = np.array([[1.0] + [error_score] * (self._problem.metric.width - 1)])
        size = len(self._problem.decoding_grid.decodings) if job.output == "grid" else 1
        return SplitResult([Part(row)] * size)

    def _parts(
        self, sides: Sequence[Scores], values: Values, split: Split, decodings: Sequence[Decoding]
    ) -> list[Part]:
        """`sides` are the predictions for the test rows, and perhaps for the training rows."""
        metric, classes = self._problem.metric, self._problem.task.classes
        rules = [{**values, **each} for each in decodings]
        by_side = [
            metric.of_predictions(side, sample, classes, rules)
            for side, sample in zip(sides, self._scored(split), strict=False)
        ]
        return [Part(metric.row(scores)) for scores in zip(*by_side, strict=True)]

    def _predictions(self, candidate: Candidate, split: Split) -> tuple[Scores, ...]:
        sides = self._scores.get(
            (candidate.fit_digest, split),
            lambda: self._measure(candidate, split, scores=False, predicts=True).predictions,
        )
        if np.isnan(sides[0]).any():
            raise ArithmeticError("the estimator's predictions hold NaN")
        return sides

    def _score(self, candidate: Candidate, train: Units, units: Units, threads: int = 1) -> Scores:
        return self.scores(candidate, Split(train, units, "train"))

    def _measure(
        self, candidate: Candidate, split: Split, *, scores: bool, predicts: bool
    ) -> Measured:
        problem = self._problem
        estimator, sample = self._inputs(candidate, split.train)
        scorer = problem.metric.scorer if scores else None
        predict = partial(predictions, classes=problem.task.classes) if predicts else None
        arguments = estimator, self._kept(candidate), sample, self._scored(split), scorer, predict
        measured = in_process(partial(measure, *arguments), problem.settings.processes)
        if isinstance(measured, Exception):
            raise measured
        problem.seconds[candidate.fit_digest, split.digest] = measured[2:]
        return measured

    def _inputs(self, candidate: Candidate, train: Units) -> tuple[Any, Sample]:
        """The unfitted estimator and its rows. A candidate's weights multiply the user's own."""
        problem = self._problem
        estimator = problem.learner.build(candidate.values, self._seed)
        sample = problem.task.to_fit(train)
        if (weights := self.weights(candidate, train)) is not None:
            is_routed = problem.settings.config["enable_metadata_routing"]
            name = f"{'' if is_routed else final_step(estimator)[0]}sample_weight"
            given = sample.params.get(name)
            sample.params[name] = weights if given is None else weights * np.asarray(given)
        return estimator, sample

    def _scored(self, split: Split) -> list[Sample]:
        sides = [split.test, split.train] if self._problem.metric.with_training else [split.test]
        return [self._problem.task.to_score(units, split.train) for units in sides]

    def _kept(self, candidate: Candidate) -> tuple[int, ...] | None:
        """The places of the columns to learn from, or None for all of `X`."""
        used = candidate.values.group("features").values()
        return None if all(used) else tuple(place for place, each in enumerate(used) if each)

    def _agrees(self, estimator: Any) -> bool:
        """Whether the estimator's own `predict` is what was scored. Some ignore probabilities."""
        data = self._problem.task
        if data.classes is None or not self._problem.settings.from_predictions:
            return True
        if not hasattr(estimator, "predict_proba"):
            return False
        numbers = class_numbers(predictions(estimator, data.X, data.classes), 0.5, None)
        return np.array_equal(data.classes[numbers], estimator.predict(data.X))
