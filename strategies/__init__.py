"""The built-in search strategies. Like a plug-in, they use only the public names of metaopt."""

from strategies.auto import Auto
from strategies.baselines import Default, Soon
from strategies.chain import Chain
from strategies.feature_selection import Backward, Bidirectional
from strategies.genetic import Genetic, Genetic2005
from strategies.grid import Grid
from strategies.mmst import MMST
from strategies.mmst_links import MMSTLinks
from strategies.optuna_search import OptunaSearch
from strategies.random_search import RandomSearch
from strategies.skew import Downsample, LossRatio
from strategies.threshold import Threshold

__all__ = [
    "MMST",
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
    "Soon",
    "Threshold",
]
