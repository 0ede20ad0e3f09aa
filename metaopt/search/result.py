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
    run_id: str | None = None  # in MLflow

    def __repr__(self) -> str:
        return (
            f"<Result: {self.best.score:.4f} on {self.best.scored_on}, "
            f"the best of {len(self.trials)} trial(s) in {self.seconds:.1f} s>"
        )
