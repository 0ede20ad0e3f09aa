"""What boosting and the forest share once their trees are grown."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metaopt.learners.base import CodedClassifier
from metaopt.learners.ensembles.byte_trees import ByteTrees
from metaopt.learners.ensembles.trees import Trees


class TreeEnsemble(CodedClassifier):
    def _keep(self, trees: Trees) -> None:
        self.trees_ = trees
        self._byte_trees = ByteTrees(trees) if self.encoding_.from_bytes else None

    def _sums(self, X: ArrayLike) -> NDArray[np.float64]:
        queries: NDArray[Any] = self._queries(X)
        if self._byte_trees and queries.dtype == np.uint8:
            return self._byte_trees.sums(queries)
        return self.trees_.sums(queries)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_byte_trees"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "trees_" in state:
            self.trees_.check(self.n_features_in_)
            self._keep(self.trees_)
