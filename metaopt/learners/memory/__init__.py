"""Memory-based learning: TiMBL's IB1.

`classifier` defines the estimator and the voting, and `metric` the distance. `store` holds the
distinct training rows, indexed by a `tree`. `search` finds the nearest neighbours, using the lower
`bounds` of their distances.
"""

from metaopt.learners.memory.classifier import MemoryBased

__all__ = ["MemoryBased"]
