"""A search's settings, and the identity by which its journal is found again."""

from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version

import numpy as np

from metaopt._utils.digests import digest, package_digest
from metaopt.errors import UserError
from metaopt.own_code import code_digest
from metaopt.search.listener import Listener
from metaopt.search.problem import Problem
from metaopt.search.runner import Budget, TrialRunner
from metaopt.search.splits import Splits
from metaopt.search.strategy import Search, SearchStrategy
from metaopt.search.trial import Trial
from metaopt.space import Candidate


@dataclass(frozen=True)
class Plan:
    problem: Problem
    strategy: SearchStrategy
    seed: int
    budget: Budget
    racing: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.seed, int) or not 0 <= self.seed < 2**31:
            raise UserError(
                f"the seed must be a whole number from 0 to 2³¹ - 1, not {self.seed!r}."
            )

    def search(self, runner: TrialRunner, listener: Listener) -> Trial:
        """Run the strategy from its beginning."""
        space = self.problem.space
        start, rng = Candidate(space.complete({})), np.random.default_rng(self.seed)
        run = Search(space, start, rng, self.problem, self.splits, runner, listener)
        return self.strategy.search(run)

    @cached_property
    def splits(self) -> Splits:
        return Splits(self.problem.task, self.problem.folds, self.seed)

    @cached_property
    def identity(self) -> dict[str, str]:
        """Two runs with equal identities are the same search. The budget is not part of it."""
        problem, strategy = self.problem, self.strategy
        # Not `settings()`, which may give only the name of a nested strategy.
        public = {name: value for name, value in vars(strategy).items() if name[0] != "_"}
        return {
            **problem.describe(),
            "strategy": strategy.name,
            "strategy_settings": digest(strategy.settings()),
            "metaopt_code": metaopt_digest(),
            "libraries": libraries_digest(),
            "own_code": code_digest(problem.metric, problem.learner, type(strategy), public),
            "seed": str(self.seed),
            "racing": str(self.racing),
            "max_trial_seconds": str(self.budget.max_trial_seconds),
        }


def metaopt_digest() -> str:
    """A digest of the source that decides a trial's score. A change triggers a recheck."""
    parts = ("coreference", "corpus", "learners", "metrics", "space", "tasks", "search/trainer.py")
    return digest(*map(package_digest, (*parts, "../strategies")))  # for their weight steps


@cache
def libraries_digest() -> str:
    return digest(*map(version, ("numpy", "scipy", "scikit-learn", "lightgbm")))
