"""Memory-based learning: TiMBL's IB1.

`weighting` and `metric` say how far apart two rows are, `tree` indexes the training rows,
`search` finds the nearest with the help of `bounds`, and `voting` turns them into a class.
"""

from metaopt.learners.memory.classifier import MemoryBased

__all__ = ["MemoryBased"]
