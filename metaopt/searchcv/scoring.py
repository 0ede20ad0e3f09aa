"""`scoring` as a metric, and its scores for predictions that are already made."""

import math
import warnings
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from metaopt._utils.arrays import Floats
from metaopt.errors import UserError
from metaopt.learners.parameters import full_repr
from metaopt.metrics import Comparison, Counts, Metric
from metaopt.searchcv.data import decision_rule
from metaopt.searchcv.estimators import as_table, class_numbers
from metaopt.searchcv.fitting import Sample
from metaopt.space import Value

_OF_CONFUSION = ("accuracy", "balanced_accuracy", "f1", "f1_macro", "f1_weighted")


class MeanScore(Metric):
    """The mean of a scorer over the splits, as scikit-learn's searches take it.

    A split has one row of counts: a 1, the test score for each of `keys`, and then any training
    scores. The first key is the one to maximise. A single score has no keys.
    """

    per_document = False

    def __init__(self, scorer: Any, name: str, keys: Sequence[str], with_training: bool) -> None:
        self.scorer, self.name, self.keys, self.with_training = (
            scorer,
            name,
            tuple(keys),
            with_training,
        )

    def __repr__(self) -> str:
        return f"MeanScore{full_repr([self.scorer, self.name, self.keys, self.with_training])}"

    @property
    def width(self) -> int:
        return 1 + max(len(self.keys), 1) * (1 + self.with_training)

    def counts(self, comparison: Comparison) -> Counts:
        raise UserError("the scorer of a MetaSearchCV needs an estimator. Call search.score(X, y).")

    def score(self, totals: Floats) -> float:
        return float(totals[1] / totals[0])

    def row(self, scores: Sequence[Any]) -> Counts:
        """The counts for the scorer's result on the test rows, and perhaps on the training rows."""
        numbers = [1.0, *(number for each in scores for number in self._numbers(each))]
        return np.array([numbers + [0.0] * (self.width - len(numbers))])

    def of_predictions(
        self,
        predictions: Floats,
        sample: Sample,
        classes: NDArray[Any] | None,
        decodings: Sequence[Mapping[str, Value]],
    ) -> list[Any]:
        """The scorer's result under each decoding, with no call of the user's estimator."""
        if classes is None:
            predicted = _KnownRegression(sample.X, predictions.reshape(np.shape(sample.y)))
            return [self.scorer(predicted, *sample.arguments, **sample.params)] * len(decodings)
        decided = [class_numbers(predictions, *decision_rule(d, len(classes))) for d in decodings]
        if self._needs_only_confusion(classes) and not sample.params:
            truth = np.searchsorted(classes, np.ravel(sample.y))
            return [_of_confusion(self.name, truth, each, len(classes)) for each in decided]
        known: dict[bytes, Any] = {}
        for numbers in decided:
            if (key := numbers.tobytes()) not in known:
                classifier = _KnownClasses(sample.X, classes, numbers, as_table(predictions))
                known[key] = self.scorer(classifier, *sample.arguments, **sample.params)
                if not classifier.has_decided:  # as with AUC, so the decoding changes nothing
                    return [known[key]] * len(decided)
        return [known[numbers.tobytes()] for numbers in decided]

    def _needs_only_confusion(self, classes: NDArray[Any]) -> bool:
        """A scorer takes milliseconds to check its input, which at each threshold exceeds a fit."""
        is_defined = self.name != "f1" or classes.tolist()[1:] == [1]
        return not self.keys and self.name in _OF_CONFUSION and is_defined

    def _numbers(self, result: Any) -> list[float]:
        scores = [result[key] for key in self.keys] if self.keys else [result]
        if isinstance(scores[0], str):  # the traceback of one scorer among several
            raise UserError(f"scoring failed: {scores[0].strip().splitlines()[-1]}")
        for place in (place for place, each in enumerate(scores) if isinstance(each, str)):
            warnings.warn(
                f"Scoring failed, so {self.keys[place]} is nan: {scores[place]}", stacklevel=1
            )
            scores[place] = math.nan
        if not all(isinstance(each, Real) or getattr(each, "size", 0) == 1 for each in scores):
            raise UserError(
                f"scoring must return a number, not {result!r:.60}. If it returns a dict, give the "
                "key to maximise as refit."
            )
        return [float(np.ravel(each)[0]) for each in scores]


def _of_confusion(
    name: str, truth: NDArray[np.intp], decided: NDArray[np.intp], size: int
) -> float:
    correct, actual, predicted = (
        np.bincount(each, minlength=size) for each in (truth[truth == decided], truth, decided)
    )
    if name == "accuracy":
        return float(correct.sum() / len(truth))
    if name == "balanced_accuracy":
        return float(np.mean(correct[actual > 0] / actual[actual > 0]))
    f1 = 2 * correct / np.maximum(actual + predicted, 1)
    weights = actual if name == "f1_weighted" else actual + predicted > 0
    return float(f1[1] if name == "f1" else np.average(f1, weights=weights))


def _require_same(X: Any, known: Any) -> None:
    if X is not known:
        raise UserError(
            "the scorer asks for predictions on other rows than its X, so it cannot score a blend "
            'or a threshold. Set select="best" and tune_decoding=False.'
        )


class _KnownRegression(RegressorMixin, BaseEstimator):
    def __init__(self, X: Any, predictions: Floats) -> None:
        self.X, self.predictions = X, predictions

    def predict(self, X: Any) -> Floats:
        _require_same(X, self.X)
        return self.predictions


class _KnownClasses(ClassifierMixin, BaseEstimator):
    has_decided = False

    def __init__(
        self, X: Any, classes: NDArray[Any], numbers: NDArray[np.intp], table: Floats
    ) -> None:
        self.X, self.classes, self.numbers, self.table = X, classes, numbers, table
        self.classes_ = classes

    def predict(self, X: Any) -> NDArray[Any]:
        _require_same(X, self.X)
        self.has_decided = True
        return self.classes[self.numbers]

    def predict_proba(self, X: Any) -> Floats:
        _require_same(X, self.X)
        return self.table
