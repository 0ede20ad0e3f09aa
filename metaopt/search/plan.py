"""All that is known of a search before it runs."""

from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version

import numpy as np

from metaopt._utils.digests import digest, package_digest
from metaopt.errors import UserError
from metaopt.own_code import code_digest
from metaopt.search.ledger import Budget, Ledger
from metaopt.search.listener import Listener
from metaopt.search.problem import Problem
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

    def search(self, ledger: Ledger, listener: Listener) -> Trial:
        """Run the strategy from its beginning."""
        space = self.problem.space
        start, rng = Candidate(space.complete({})), np.random.default_rng(self.seed)
        run = Search(space, start, rng, self.problem, self.splits, ledger, listener)
        return self.strategy.search(run)

    @cached_property
    def splits(self) -> Splits:
        return Splits(self.problem.task, self.problem.folds, self.seed)

    @cached_property
    def identity(self) -> dict[str, str]:
        """What makes two runs the same search. A larger budget only extends it."""
        problem, strategy = self.problem, self.strategy
        # Not `settings()`, which may tell of a strategy inside this one by its name alone.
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


# MERGED: Which code gave a trial its score: after a change to any of it, a journal is checked.


def metaopt_digest() -> str:
    parts = ("coreference", "corpus", "learners", "metrics", "space", "tasks", "search/trainer.py")
    return digest(*map(package_digest, (*parts, "../strategies")))  # for their steps of weights


@cache
def libraries_digest() -> str:
    return digest(*map(version, ("numpy", "scipy", "scikit-learn", "lightgbm")))
