"""The search core: a problem, its trials, and all that a strategy need not care about."""

from metaopt.search.combined import CombinedModel
from metaopt.search.ledger import Budget, BudgetSpent
from metaopt.search.listener import Listener
from metaopt.search.loading import load_model
from metaopt.search.lookup import STRATEGIES, get_strategy
from metaopt.search.model import Model
from metaopt.search.problem import Problem
from metaopt.search.result import Result
from metaopt.search.search import Search, SearchStrategy
from metaopt.search.splits import Split
from metaopt.search.trial import Trial

__all__ = [
    "STRATEGIES",
    "Budget",
    "BudgetSpent",
    "CombinedModel",
    "Listener",
    "Model",
    "Problem",
    "Result",
    "Search",
    "SearchStrategy",
    "Split",
    "Trial",
    "get_strategy",
    "load_model",
]
