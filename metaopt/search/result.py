"""All that one search found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from metaopt.metrics import Comparison
from metaopt.search.model import Model
from metaopt.search.trial import Trial
from metaopt.space import Value


@dataclass(frozen=True)
class Tested:
    """The model on test data, which it met only after the search."""

    score: float  # in the metric that was optimised
    scores: dict[str, Any]
    comparison: Comparison = field(repr=False)
    response: Any = field(repr=False)


@dataclass(frozen=True)
class Weights:
    """How many training rows of each class have each weight. Rows sampled out are left out."""

    positive: Mapping[float, int]
    negative: Mapping[float, int]

    @property
    def positive_share(self) -> float:
        """Of all weight: a row of weight 2 counts as two rows."""
        positive, negative = (
            sum(weight * rows for weight, rows in side.items())
            for side in (self.positive, self.negative)
        )
        return positive / (positive + negative)


@dataclass(frozen=True, repr=False)
class Result:
    best: Trial
    trials: Sequence[Trial]
    model: Model  # the best candidate, fitted on all training data
    seconds: float  # of the search alone
    tables: Mapping[str, Sequence[Mapping[str, Value]]]  # what the strategy recorded
    # The best candidate's scores by kind. Those that it was chosen by are optimistic.
    scores: Mapping[str, float]
    test: Tested | None = None
    # Where the training score chose the winner, the same of the candidate that it set out from.
    start_scores: Mapping[str, float] = field(default_factory=dict)
    # Where the search tried weights, the best candidate's: without its steps, and with them.
    weights: tuple[Weights, Weights] | None = None
    run_id: str | None = None  # in MLflow

    def __repr__(self) -> str:
        return (
            f"<Result: {self.best.score:.4f} on {self.best.scored_on}, "
            f"the best of {len(self.trials)} trial(s) in {self.seconds:.1f} s>"
        )
