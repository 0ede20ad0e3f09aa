"""Finding out at once, and not at its turn, that a strategy does not fit a problem."""

import warnings
from contextlib import suppress
from typing import NoReturn, cast

from metaopt.errors import Notice
from metaopt.search import Budget, BudgetSpent, Listener, Problem, SearchStrategy
from metaopt.search.ledger import Ledger
from metaopt.search.plan import Plan


class _NoTrials:
    def evaluate(self, *_: object) -> NoReturn:
        raise BudgetSpent


def rehearse(strategy: SearchStrategy, problem: Problem, seed: int) -> None:
    """Run it up to its first trial, by when it has looked at the space. So too a chain's steps."""
    with suppress(BudgetSpent), warnings.catch_warnings(action="ignore", category=Notice):
        Plan(problem, strategy, seed, Budget()).search(cast(Ledger, _NoTrials()), Listener())
    steps = getattr(strategy, "steps", ())
    for step in steps if isinstance(steps, tuple) else ():
        if isinstance(step, SearchStrategy):
            rehearse(step, problem, seed)
