"""sklearn-genetic-opt as a strategy, with the same learner, space, folds and budget as ours."""

import random
import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn_genetic import GASearchCV
from sklearn_genetic.space import Categorical, Continuous

from metaopt import Choice, Search, SearchStrategy, Trial

# A search that the budget ends leaves its DEAP classes behind, and the next replaces them.
warnings.filterwarnings("ignore", "A class named .* has already been created")


@dataclass(frozen=True)
class SklearnGenetic(SearchStrategy):
    """`GASearchCV` from the same start, at its defaults but for the population, whose own is 50."""

    groups: tuple[str, ...]
    population: int

    def search(self, run: Search) -> Trial:
        grid, start, trials = {}, {}, []
        for name in run.space.names(*self.groups):
            dimension = run.space[name]
            if isinstance(dimension, Choice):
                grid[name], start[name] = Categorical(list(dimension.options)), dimension.default
            else:  # a position along the range, which keeps its log scale
                grid[name], start[name] = Continuous(0, 1), dimension.position(dimension.default)

        class Evaluator(ClassifierMixin, BaseEstimator):
            def __sklearn_clone__(self) -> Self:
                return self

            def set_params(self, **genes: Any) -> Self:
                self.genes = genes
                return self

            def fit(self, *_: Any) -> Self:
                return self

            def score(self, *_: Any) -> float:
                values = {
                    name: gene if isinstance(grid[name], Categorical) else run.space[name].at(gene)
                    for name, gene in self.genes.items()
                }
                candidate = run.start.replace(run.space.with_a_feature(values, run.rng))
                trials.extend(run.evaluate([candidate]))
                return trials[-1].score

        seed = int(run.rng.integers(2**32))
        random.seed(seed)  # it draws from both global generators
        np.random.seed(seed)
        GASearchCV(
            Evaluator(),
            cv=[([0], [1])],  # one call of `score` for each genome
            param_grid=grid,
            population_size=self.population,
            warm_start_configs=[start],
            error_score="raise",  # or it would swallow the end of the budget
            refit=False,
            verbose=False,
        ).fit(np.zeros((2, 1)), np.arange(2))
        return max(trials, key=lambda trial: trial.score)
