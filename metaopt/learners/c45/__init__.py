"""C4.5 decision trees.

`classifier` defines the estimator. `growth` builds and prunes the tree, using `splits` to choose
tests and `rows` to partition the data. `tree` holds the fitted tree and predicts with it.
"""

from metaopt.learners.c45.classifier import C45

__all__ = ["C45"]
