"""All that is known of a search before it runs."""

from dataclasses import dataclass
from functools import cached_property

from metaopt.digests import code_digest, digest
from metaopt.errors import UserError
from metaopt.search.ledger import Budget
from metaopt.search.problem import Problem
from metaopt.search.provenance import libraries_digest, metaopt_digest, own_code_digest
from metaopt.search.search import SearchStrategy
from metaopt.search.splits import Splits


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

    @cached_property
    def splits(self) -> Splits:
        return Splits(self.problem.task, self.problem.folds, self.seed)

    @cached_property
    def identity(self) -> dict[str, str]:
        """What makes two runs the same search. A larger budget only extends it."""
        strategy = self.strategy
        built_in = type(strategy).__module__.startswith("strategies.")
        return {
            **self.problem.describe(),
            "strategy": strategy.name,
            "strategy_settings": digest(strategy.settings(), built_in or code_digest(strategy)),
            "metaopt_code": metaopt_digest(),
            "libraries": libraries_digest(),
            "own_code": own_code_digest(self.problem.metric, self.problem.learner, strategy),
            "seed": str(self.seed),
            "racing": str(self.racing),
            "max_trial_seconds": str(self.budget.max_trial_seconds),
        }
