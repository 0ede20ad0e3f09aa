"""C4.5 as a scikit-learn classifier."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metaopt.learners.arrays import are_starts, check_arrays, within
from metaopt.learners.base import CategoricalFeatures, CodedClassifier, ValueNames
from metaopt.learners.c45.growth import PruningOptions, learn
from metaopt.learners.c45.splits import SplitOptions
from metaopt.learners.c45.tree import NODE, TOLERANCE, Node, probabilities
from metaopt.learners.parameters import require_boolean, require_number


@dataclass(eq=False, repr=False)
class C45(CodedClassifier):
    """Quinlan's C4.5 decision tree (release 8), as Weka's J48 grows and prunes it.

    Parameters
    ----------
    confidence : float between 0 and 1, default=0.25
        The confidence level of the error estimates in pruning. Lower values prune more.
    min_leaf_weight : float, default=2.0
        The weight that at least two branches of every split must have.
    prune : bool, default=True
        Whether to prune the tree.
    subtree_raising : bool, default=True
        Whether pruning may replace a node by its largest branch.
    binary_splits : bool, default=False
        Split a nominal column into one value and the rest, not into all its values.
    laplace : bool, default=False
        Add one to each class's weight in a leaf's probabilities.
    categorical_features : mask, indices or column names, default=None
        The nominal columns. Columns of strings or categories are always nominal.

    Examples
    --------
    >>> tree = C45().fit([["rain"], ["rain"], ["sun"], ["sun"]], ["in", "in", "out", "out"])
    >>> print(tree.to_text(["sky"]))
    sky = rain: in (2.0)
    sky = sun: out (2.0)
    """

    confidence: float = 0.25
    min_leaf_weight: float = 2.0
    prune: bool = True
    subtree_raising: bool = True
    binary_splits: bool = False
    laplace: bool = False
    categorical_features: CategoricalFeatures = None

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the tree.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            A weight of 1 counts as one row, so the scale of the weights matters.

        Returns
        -------
        self
        """
        self.check_parameters()
        training = self._training(X, y, sample_weight)
        options = SplitOptions(float(self.min_leaf_weight), bool(self.binary_splits))
        confidence = float(self.confidence)
        deviations = -NormalDist().inv_cdf(confidence)
        pruning = PruningOptions(
            bool(self.prune), bool(self.subtree_raising), confidence, deviations
        )
        self.tree_ = learn(training, self.encoding_, len(self.classes_), options, pruning)
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Predict the class distribution of the leaf that each row reaches.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes), in the order of `classes_`
        """
        queries = self._queries(X)
        return probabilities(self.tree_, self.encoding_, queries, bool(self.laplace))

    def to_text(
        self, feature_names: Sequence[str] | None = None, value_names: ValueNames | None = None
    ) -> str:
        """Format the tree as J48 prints it.

        Parameters
        ----------
        feature_names : sequence of str, optional
            By default, the data frame's column names, or x0, x1 and so on.
        value_names : sequence, optional
            Item `j` holds the names of the codes of column `j`, or None.

        Returns
        -------
        str
            Each leaf shows its class, its training weight and the weight of its errors.
        """
        names = self._feature_names(feature_names)
        nodes = self.tree_.nodes
        classes = self.classes_[self.tree_.distributions(laplace=False).argmax(axis=1)]
        lines = []
        stack = [(0, -1, "")]
        while stack:
            node_id, depth, test = stack.pop()
            node = nodes[node_id]
            if node["high"]:
                tests = enumerate(self._tests(node, value_names), node["first"])
                name = names[node["column"]]
                stack += reversed([(child, depth + 1, f"{name} {t}") for child, t in tests])
            else:
                test += f": {classes[node_id]} {_coverage(self.tree_.weights[node_id])}"
            if test:
                lines.append("|   " * depth + test)
        return "\n".join(lines)

    def _tests(self, node: Node, value_names: ValueNames | None) -> Iterator[str]:
        column = node["column"]
        if not self.encoding_.nominal[column]:
            tests = [("<=", node["low"]), (">", node["low"])]
        elif node["high"] == 1:
            tests = [("=", node["flip"]), ("!=", node["flip"])]
        else:
            tests = [("=", code) for code in range(node["high"])]
        return (f"{sign} {self._value_name(column, code, value_names)}" for sign, code in tests)

    def check_parameters(self) -> None:
        """Raise `UserError` if a parameter is invalid."""
        require_number(self, "confidence", above=0, below=1)
        require_number(self, "min_leaf_weight", above=0)
        require_boolean(self, "prune", "subtree_raising", "binary_splits", "laplace")

    def check_stored(self) -> None:
        """Raise `ValueError` if the arrays loaded from a model file are inconsistent."""
        super().check_stored()
        tests, parents, weights = self.tree_
        nodes, size = self.tree_.nodes, len(tests)
        first, inner, node_ids = nodes["first"], nodes["high"] != 0, np.arange(size)
        check_arrays(
            "tree",
            tests.dtype == np.int32 and tests.nbytes == size * NODE.itemsize,
            (parents.shape, weights.shape) == ((size,), (size, len(self.classes_))),
            within(parents, size),
            within(nodes["column"], self.n_features_in_),
            within(nodes["high"], size),
            np.where(inner, first > node_ids, first == node_ids),
            are_starts(np.append(first[inner], size) - 1, nodes["high"][inner] + 1),
        )


def _coverage(weights: NDArray[np.float64]) -> str:
    total, errors = float(weights.sum()), float(weights.sum() - weights.max())
    return (
        f"({round(total, 2)}/{round(errors, 2)})" if errors > TOLERANCE else f"({round(total, 2)})"
    )
