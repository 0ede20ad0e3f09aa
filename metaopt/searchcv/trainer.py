"""The work of one trial of a `MetaSearchCV`: clone, set parameters, fit on raw rows, and score."""

import math
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context, get_config
from sklearn.exceptions import FitFailedWarning

from metaopt.learners import Fitted
from metaopt.learners.parameters import final_step
from metaopt.metrics import Decisions
from metaopt.metrics.pooling import Part
from metaopt.search import Split
from metaopt.search.jobs import UNHURRIED, Allowance, Job, SplitResult, format_error
from metaopt.search.trainer import Trainer
from metaopt.searchcv.callbacks import Callbacks
from metaopt.searchcv.data import Data, is_undecoded
from metaopt.searchcv.estimators import predictions
from metaopt.searchcv.fitting import Measured, Sample, fitted, measure
from metaopt.searchcv.model import EstimatorModel
from metaopt.searchcv.processes import Processes
from metaopt.searchcv.scoring import MeanScore
from metaopt.searchcv.spaces import EstimatorLearner
from metaopt.space import Candidate, Values
from metaopt.tasks import Units, decoding
from metaopt.tasks.decoding import Decoding
from metaopt.tasks.task import Scores, WeighableRows


@dataclass(frozen=True)
class Settings:
    """How trials run. Threads and processes do not inherit scikit-learn's `config`."""

    error_score: float | str
    refit: bool
    from_predictions: bool  # whether the model is chosen by predictions, which are then kept
    processes: Processes
    callbacks: Callbacks
    is_isolated: bool  # trials run in processes of their own, which an exception would end
    config: dict[str, Any] = field(default_factory=get_config)
    # The times of the fit and the scoring of each job that ran in this process.
    seconds: dict[tuple[str, str], tuple[float, float]] = field(default_factory=dict)


class EstimatorTrainer(Trainer):
    """The scorer is given the fitted estimator, as in `GridSearchCV`.

    Only for a blend or another decoding is it given predictions instead. Those are cached, and
    fitted estimators are not.
    """

    def __init__(
        self,
        data: Data,
        learner: EstimatorLearner,
        metric: MeanScore,
        settings: Settings,
        seed: int,
    ) -> None:
        super().__init__(seed)
        self._data, self._learner, self._metric, self._settings = data, learner, metric, settings

    def scores(self, candidate: Candidate, split: Split, allowed: Allowance = UNHURRIED) -> Scores:
        on_test = self._predictions(candidate, split)[0]
        return on_test.ravel() if self._data.classes is None else on_test

    def decisions(self, scores: Scores, candidate: Candidate, split: Split) -> Decisions:
        data, rows = self._data, list(split.test)
        weights = data.score_params.get("sample_weight")
        weights = None if weights is None else np.asarray(weights, float)[rows]
        if data.classes is None:
            truth, groups = np.asarray(data.y, float)[rows].ravel(), np.zeros(scores.size, np.intp)
            weights = None if weights is None else weights.repeat(scores.size // len(rows))
            return Decisions(truth, scores, groups, 1, has_positive=False, weights=weights)
        names, groups = tuple(map(str, data.classes)), np.zeros(len(rows), np.intp)
        sides = data.truth[rows], decoding.classes(scores, candidate.values)
        return Decisions(*sides, groups, 1, scores, names, len(names) == 2, weights)

    def parts(
        self, scores: Scores, candidate: Candidate, split: Split, decodings: Sequence[Decoding]
    ) -> list[Part]:
        with config_context(**self._settings.config):
            sides = [scores]
            if self._metric.with_training:
                sides.append(self._predictions(candidate, split)[1])
            by_side = [
                self._metric.of_predictions(side, sample, self._data.classes, decodings)
                for side, sample in zip(sides, self._scored(split), strict=True)
            ]
        return [Part(self._metric.row(results)) for results in zip(*by_side, strict=True)]

    def model(
        self, candidate: Candidate, train: Units, allowed: Allowance = UNHURRIED
    ) -> EstimatorModel:
        data, columns, began = self._data, self._kept(candidate), time.perf_counter()
        estimator, weights, decides_itself = None, None, is_undecoded(candidate.values)
        if self._settings.refit:
            with config_context(**self._settings.config):
                estimator, sample = self._inputs(candidate, train)
                with self._settings.callbacks.fitting("refit-with-best-params", sample, estimator):
                    estimator = fitted(estimator, columns, sample)
                weights = self.weights(candidate, train)
                decides_itself = decides_itself and self._agrees(estimator)
        return EstimatorModel(
            fitted=Fitted(estimator, (), np.empty(0)),
            values=candidate.values,
            columns=columns or (),
            metric=self._metric,
            classes=data.classes,
            decides_itself=decides_itself,
            sample_weight=weights,
            seconds=time.perf_counter() - began,
        )

    def weights(self, candidate: Candidate, train: Units) -> NDArray[np.float64] | None:
        is_plain = not candidate.steps and candidate.values.get("sampling.scheme", "all") == "all"
        return None if is_plain else super().weights(candidate, train)

    def _training_rows(self, values: Values, train: Units) -> WeighableRows:
        return self._data.rows(train)

    def _result(self, candidate: Candidate, job: Job, threads: int) -> SplitResult:
        with config_context(**self._settings.config):
            if job.output != "counts" or not is_undecoded(candidate.values):
                return super()._result(candidate, job, threads)
            predicts = self._settings.from_predictions or len(job.candidates) > 1
            measured = self._measure(candidate, job.split, scores=True, predicts=predicts)
        if predicts:
            self._scores.get((candidate.fit_digest, job.split), lambda: measured.predictions)
        return SplitResult([Part(self._metric.row(measured.scores))])

    def _failure(self, job: Job, cause: Exception) -> SplitResult:
        error, error_score = format_error(cause), self._settings.error_score
        if isinstance(error_score, str) and not self._settings.is_isolated:
            raise cause
        if isinstance(error_score, str) or job.output != "counts" or not math.isfinite(error_score):
            return SplitResult(error=error)
        warnings.warn(f"A fit failed, and scores {error_score}: {error}", FitFailedWarning, 1)
        return SplitResult([Part(np.array([[1.0] + [error_score] * (self._metric.width - 1)]))])

    def _predictions(self, candidate: Candidate, split: Split) -> tuple[Scores, ...]:
        sides = self._scores.get(
            (candidate.fit_digest, split),
            lambda: self._measure(candidate, split, scores=False, predicts=True).predictions,
        )
        if np.isnan(sides[0]).any():
            raise ArithmeticError("the estimator's predictions hold NaN")
        return sides

    def _measure(
        self, candidate: Candidate, split: Split, *, scores: bool, predicts: bool
    ) -> Measured:
        estimator, sample = self._inputs(candidate, split.train)
        scorer = self._metric.scorer if scores else None
        predict = partial(predictions, classes=self._data.classes) if predicts else None
        arguments = (
            estimator,
            self._kept(candidate),
            sample,
            self._scored(split, estimator),
            scorer,
            predict,
        )
        processes = self._settings.processes
        here = estimator if processes.count == 1 else None
        with self._settings.callbacks.fitting("candidate-split-evaluation", sample, here):
            measured = processes.run(partial(measure, *arguments))
        if isinstance(measured, Exception):
            raise measured
        self._settings.seconds[candidate.fit_digest, split.digest] = measured[2:]
        return measured

    def _inputs(self, candidate: Candidate, train: Units) -> tuple[Any, Sample]:
        """The unfitted estimator and its rows. A candidate's weights multiply the user's own."""
        estimator = self._learner.build(candidate.values, self._seed)
        sample = self._data.to_fit(train, estimator)
        if (weights := self.weights(candidate, train)) is not None:
            is_routed = self._settings.config["enable_metadata_routing"]
            name = f"{'' if is_routed else final_step(estimator)[0]}sample_weight"
            given = sample.params.get(name)
            sample.params[name] = weights if given is None else weights * np.asarray(given)
        return estimator, sample

    def _scored(self, split: Split, estimator: Any = None) -> list[Sample]:
        sides = [split.test, split.train] if self._metric.with_training else [split.test]
        return [self._data.to_score(units, split.train, estimator) for units in sides]

    def _kept(self, candidate: Candidate) -> tuple[int, ...] | None:
        """The places of the columns to learn from, or None for all of `X`."""
        used = candidate.values.group("features").values()
        return None if all(used) else tuple(place for place, each in enumerate(used) if each)

    def _agrees(self, estimator: Any) -> bool:
        """Whether the estimator's own `predict` is what was scored. Some ignore probabilities."""
        data = self._data
        if data.classes is None or not self._settings.from_predictions:
            return True
        if not hasattr(estimator, "predict_proba"):
            return False
        numbers = decoding.classes(predictions(estimator, data.X, data.classes), {})
        return np.array_equal(data.classes[numbers], estimator.predict(data.X))
