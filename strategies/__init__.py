"""The built-in search strategies. Like a plug-in, they use only the public names of metaopt."""

from strategies.auto import Auto
from strategies.baselines import Default, Soon, Threshold
from strategies.chain import Chain
from strategies.feature_selection import Backward, Bidirectional
from strategies.genetic import Genetic, Genetic2005
from strategies.grid import Grid
from strategies.mmst import MMST, MMST2010, MMSTLinks
from strategies.optuna_search import OptunaSearch
from strategies.random_search import RandomSearch
from strategies.rules import Rules
from strategies.skew import Downsample, LossRatio

__all__ = [
    "MMST",
    "MMST2010",
    "Auto",
    "Backward",
    "Bidirectional",
    "Chain",
    "Default",
    "Downsample",
    "Genetic",
    "Genetic2005",
    "Grid",
    "LossRatio",
    "MMSTLinks",
    "OptunaSearch",
    "RandomSearch",
    "Rules",
    "Soon",
    "Threshold",
]
