"""The problem and the plan of a `MetaSearchCV`: the user's estimator, on the user's own splits."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse

from metaopt._utils.digests import digest
from metaopt.errors import UserError
from metaopt.search import Problem, Split
from metaopt.search.plan import Plan
from metaopt.search.problem import Facts
from metaopt.search.splits import Splits
from metaopt.searchcv.data import Data
from metaopt.searchcv.scoring import MeanScore
from metaopt.searchcv.spaces import EstimatorLearner
from metaopt.searchcv.trainer import EstimatorTrainer, Settings
from metaopt.tasks import TrainingData
from metaopt.tasks.splitters import GivenFolds


class EstimatorProblem(Problem):
    task: Data
    learner: EstimatorLearner
    metric: MeanScore

    def __init__(
        self,
        data: Data,
        learner: EstimatorLearner,
        metric: MeanScore,
        cv: tuple[Split, ...],
        space: Mapping[str, Any],
        settings: Settings,
    ) -> None:
        super().__init__(data, learner, metric, space=space, folds=max(len(cv), 2))
        self.cv, self.settings = cv, settings

    def splits(self, seed: int) -> Splits:
        given = GivenFolds("cv", tuple((split.train, split.test) for split in self.cv))
        return _GivenSplits(self.task, len(self.cv), seed, given=given, cv=self.cv)

    def trainer(self, seed: int) -> EstimatorTrainer:
        return EstimatorTrainer(self.task, self.learner, self.metric, self.settings, seed)

    def _learner_for(self, task: TrainingData, spec: EstimatorLearner) -> EstimatorLearner:
        return spec

    @property
    def validation(self) -> str:
        return f"{len(self.cv)} folds"

    @property
    def facts(self) -> Facts:
        """The size of a sparse matrix is that of its stored values."""
        data = self.task
        columns = math.ceil(data.X.nnz / data.n_rows) if issparse(data.X) else data.n_columns
        return super().facts._replace(columns=columns)

    def describe(self) -> dict[str, str]:
        config = [self.settings.config[k] for k in ("transform_output", "enable_metadata_routing")]
        return super().describe() | {
            "cv": digest(*(split.digest for split in self.cv)),
            "error_score": str(self.settings.error_score),
            "config": digest(config),
        }


@dataclass(frozen=True)
class EstimatorPlan(Plan):
    problem: EstimatorProblem

    @property
    def needs_evidence(self) -> bool:
        """The best row of `cv_results_` wins. A start in the user's space is no proven setting."""
        return False


@dataclass(frozen=True, kw_only=True)
class _GivenSplits(Splits):
    """Unlike those of a `Problem`, they may score the rows that they train on."""

    cv: tuple[Split, ...]

    @cached_property
    def can_validate(self) -> bool:
        return self.cv[0].scheme == "folds"

    @cached_property
    def folds(self) -> tuple[Split, ...]:
        return self.cv


def as_splits(pairs: Iterable[Sequence[Any]], data: Data) -> tuple[Split, ...]:
    """Rows keep the order that `cv` gives them, since a fit may depend on it."""
    units = np.array(data.training, object)  # so that all splits share their integers
    sides = [(tuple(units[train]), tuple(units[test])) for train, test in pairs]
    if not sides or not all(train and test for train, test in sides):
        raise UserError("cv must give at least one split, each with rows to train on and to score.")
    is_held_out = all(set(train).isdisjoint(test) for train, test in sides)
    return tuple(Split(*each, "folds" if is_held_out else "train", len(sides)) for each in sides)
