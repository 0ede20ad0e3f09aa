"""Gradient-boosted trees, as a classifier and as a regressor."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from metaopt.learners.base import CategoricalFeatures
from metaopt.learners.ensembles.booster import Booster
from metaopt.learners.ensembles.migration import as_moves
from metaopt.learners.estimators import Classifier, Estimator, Regressor
from metaopt.learners.parameters import require_boolean, require_number
from metaopt.learners.predictor import Core
from metaopt.learners.threads import thread_limit
from metaopt.learners.training import EarlyStopping, Learned, Limits, TrainingSet

_STAGE = 4  # trees between two samples, and between two looks at the held-out rows
_PATIENCE = 20  # trees


@dataclass(eq=False, repr=False)
class _Boosting(Estimator):
    """The parameters that LightGBM also has mean what they do there.

    `reg_lambda` and `max_delta_step` bound a leaf's value. Without them, a few rare positives in
    a leaf with almost no curvature get a huge step, from which the model may never recover.

    `thinning` is the largest share of the rows, all easy ones, that a tree is grown without.
    """

    _: KW_ONLY
    n_estimators: int = 600
    early_stopping: bool = True
    learning_rate: float = 0.1
    num_leaves: int = 255
    max_depth: int = -1
    min_child_samples: int = 10
    reg_lambda: float = 2.0
    max_delta_step: float = 5.0
    subsample: float = 1.0
    colsample_bytree: float = 1.0
    colsample_bynode: float = 0.5
    thinning: float = 0.95
    categorical_features: CategoricalFeatures = None
    random_state: int = 0

    def check_parameters(self) -> None:
        super().check_parameters()
        require_number(self, "n_estimators", "min_child_samples", whole=True, at_least=1)
        require_number(self, "num_leaves", whole=True, at_least=2, at_most=131_072)
        require_number(self, "max_depth", whole=True, at_least=-1)
        require_number(self, "random_state", whole=True, at_least=0)
        require_number(self, "learning_rate", above=0)
        require_number(self, "reg_lambda", "max_delta_step", at_least=0)
        shares = "subsample", "colsample_bytree", "colsample_bynode"
        require_number(self, *shares, above=0, at_most=1)
        require_number(self, "thinning", at_least=0, below=1)
        require_boolean(self, "early_stopping")

    def _learn(self, data: TrainingSet, limits: Limits) -> Learned:
        random = np.random.default_rng(self.random_state)
        stopping = EarlyStopping(data, self.early_stopping, _PATIENCE, random)
        with thread_limit(1):  # BLAS sums in another order on more
            booster = Booster(self, data, stopping.kept, random)
            held_bins, sums = booster.bins_of(stopping.held), booster.constant(len(stopping.held))
            is_done = False
            while not (is_done or (booster.trees and limits.is_late)):
                trees = booster.grow(min(_STAGE, self.n_estimators - len(booster.trees)))
                booster.joined(trees).add(held_bins, sums)
                is_done = stopping.is_over(len(booster.trees), sums)
                is_done |= len(booster.trees) == self.n_estimators
            del booster.trees[stopping.best_round :]
            if stopping.held_out and is_done:
                is_done = booster.refit(limits)
        return Learned(booster.joined(booster.trees), stopping.held_out, not is_done)


@dataclass(eq=False, repr=False)
class Boosting(_Boosting, Classifier):
    """Boosted trees for classes. With more than two, each leaf has a value for every class."""

    def _upgrade(self, state: dict[str, Any]) -> Core:
        state.setdefault("thinning", 0.0)
        state |= {"early_stopping": False, "colsample_bynode": 1.0}
        return as_moves(state.pop("trees_"), state["encoding_"].nominal)


@dataclass(eq=False, repr=False)
class BoostingRegressor(_Boosting, Regressor):
    """Boosted trees for numbers."""
