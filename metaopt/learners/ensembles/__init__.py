"""Boosted trees, and scikit-learn's random forest stored as flat arrays.

`boosting` defines the estimators, which call `growth` for each tree and `thinning` for its rows.
`moves` holds the boosted trees and predicts with them. `forest` and `trees` are the forest's.
"""
