"""A forest of randomised trees.

`classifier` defines the estimator. `bins` reduces each column to 64 bins, so that any test is a
64-bit mask. `growth` grows a tree, using `splits` to choose tests. `trees` holds the fitted forest
and predicts with it.
"""

from metaopt.learners.bagging.classifier import Bagging

__all__ = ["Bagging"]
