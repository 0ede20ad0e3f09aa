"""`scoring` as a metric, and its scores for predictions that are already made."""

import math
import warnings
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt.errors import UserError
from metaopt.learners.parameters import full_repr
from metaopt.metrics import Comparison, Counts
from metaopt.metrics.decisions import by_class
from metaopt.metrics.scorer import KnownClasses, KnownNumbers, ScorerFacts
from metaopt.searchcv.fitting import Sample
from metaopt.space import Value
from metaopt.tasks import decoding


class MeanScore(ScorerFacts):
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
            predicted = KnownNumbers(sample.X, predictions.reshape(np.shape(sample.y)))
            return [self.scorer(predicted, *sample.arguments, **sample.params)] * len(decodings)
        results = []
        for each in decodings:
            scores = decoding.calibrated(predictions, each)
            known = KnownClasses(
                sample.X, classes, decoding.classes(scores, each), by_class(scores)
            )
            results.append(self.scorer(known, *sample.arguments, **sample.params))
        return results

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
