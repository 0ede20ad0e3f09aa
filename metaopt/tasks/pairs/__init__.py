"""A user's own pairs of items, judged on the clusters that their links make."""

from metaopt.tasks.pairs.reader import PairsReader
from metaopt.tasks.pairs.task import OwnPairs

__all__ = ["OwnPairs", "PairsReader"]
