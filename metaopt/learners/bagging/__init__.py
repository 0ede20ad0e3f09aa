"""A forest of randomised trees.

`classifier` defines the estimators. Each column has 64 bins, so that any test is a 64-bit mask.
`growth` grows a tree, using `splits` to choose tests. `trees` holds the fitted forest and predicts
with it.
"""
