"""The search core: a problem, its trials, and all that a strategy need not care about."""

from metaopt.search.ledger import Budget, BudgetSpent
from metaopt.search.listener import Listener
from metaopt.search.problem import Problem
from metaopt.search.result import Result
from metaopt.search.splits import Split
from metaopt.search.strategy import STRATEGIES, Search, SearchStrategy, get_strategy
from metaopt.search.trial import Trial

__all__ = [
    "STRATEGIES",
    "Budget",
    "BudgetSpent",
    "Listener",
    "Problem",
    "Result",
    "Search",
    "SearchStrategy",
    "Split",
    "Trial",
    "get_strategy",
]
