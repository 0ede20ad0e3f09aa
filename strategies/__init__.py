"""Search strategies. They use only the public names of metaopt, as an outsider's would."""

from strategies.baselines import Default, Soon
from strategies.genetic import Genetic
from strategies.mmst import MMST
from strategies.optuna_search import OptunaSearch

__all__ = ["MMST", "Default", "Genetic", "OptunaSearch", "Soon"]
