"""The task of linking a user's own pairs of items, scored on the resulting clusters."""

from metaopt.tasks.pairs.reader import PairsReader
from metaopt.tasks.pairs.task import OwnPairs

__all__ = ["OwnPairs", "PairsReader"]
