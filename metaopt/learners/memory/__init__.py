"""Memory-based learning: TiMBL's IB1.

`weighting` and `metric` say how far apart two rows are. `store` holds the training rows as distinct
`points` in a `tree`. `search` finds the nearest with the help of `bounds`, and `voting` turns them
into a class.
"""

from metaopt.learners.memory.classifier import MemoryBased

__all__ = ["MemoryBased"]
