"""Run the trials that a strategy asks for: splits, fits, caches, the budget and the journal."""

from metaopt.search.budget import Budget, BudgetSpent
from metaopt.search.expected import Expected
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
    "Expected",
    "Listener",
    "Problem",
    "Result",
    "Search",
    "SearchStrategy",
    "Split",
    "Trial",
    "get_strategy",
]
