"""A random forest, grown by scikit-learn."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metaopt.learners.base import CategoricalFeatures
from metaopt.learners.ensembles.trees import LEAF, NUMERIC, Nodes, TreeEnsemble, Trees
from metaopt.learners.onehot import OneHot
from metaopt.learners.parameters import validate_parameters


@dataclass(eq=False, repr=False)
class Forest(TreeEnsemble):
    """The parameters mean what they do in `sklearn.ensemble.RandomForestClassifier`."""

    _: KW_ONLY
    n_estimators: int = 100
    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_leaf: int = 3
    max_features: str | float | None = "sqrt"
    max_samples: float | None = None
    class_weight: str | None = None
    categorical_features: CategoricalFeatures = None
    random_state: int = 0

    def check_parameters(self) -> None:
        validate_parameters(self._library_forest(threads=1))

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, threads: int = 1
    ) -> Self:
        _, labels, weights = self._training(X, y, sample_weight)
        table = self._queries(X)
        one_hot = OneHot.of(table, self.encoding_.nominal, keep_missing=True)
        forest = self._library_forest(threads)
        # Weights are bootstrap probabilities. A mean of 1 keeps the sample as large as the table.
        scaled = None if sample_weight is None else weights / weights.mean()
        inputs, largest = one_hot.apply(table, np.float32), np.finfo(np.float32).max
        forest.fit(inputs.clip(-largest, largest, out=inputs), labels, scaled)
        self._keep(_flatten(forest, one_hot))
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        means = self._sums(X) / (len(self.trees_.starts) - 1)
        return np.column_stack([1 - means, means]) if len(self.classes_) == 2 else means

    def _library_forest(self, threads: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        settings = self.get_params()
        del settings["categorical_features"]
        return RandomForestClassifier(n_jobs=threads, **settings)


def _flatten(forest: Any, one_hot: OneHot) -> Trees:
    """Trees over the original columns: a test of an indicator becomes a subset of one code."""
    indicates = ~np.isnan(one_hot.code)
    subset_of = np.where(indicates, np.nan_to_num(one_hot.code), NUMERIC).astype(np.int32)
    outputs = slice(1, 2) if forest.n_classes_ == 2 else slice(None)
    trees = []
    for tree in (member.tree_ for member in forest.estimators_):
        is_leaf, feature = tree.children_left < 0, np.maximum(tree.feature, 0)
        nominal = indicates[feature]
        children = np.column_stack([tree.children_left, tree.children_right]).astype(np.int32)
        children[nominal] = children[nominal, ::-1]  # an indicator of 1 went right
        nodes = Nodes(
            column=np.where(is_leaf, LEAF, one_hot.source[feature]).astype(np.int32),
            threshold=_float64_thresholds(tree.threshold),
            subset=subset_of[feature],
            missing_left=tree.missing_go_to_left.astype(np.bool_) & ~nominal,
            children=children,
            values=tree.value[:, 0, outputs].copy(),
        )
        trees.append(nodes)
    return Trees.of(trees, [[code] for code in range(subset_of.max() + 1)])


def _float64_thresholds(thresholds: NDArray[np.float64]) -> NDArray[np.float64]:
    """The largest float64 values that go left, given that scikit-learn rounds to float32."""
    below = thresholds.astype(np.float32)
    below = np.where(below > thresholds, np.nextafter(below, np.float32(-np.inf)), below)
    halfway = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
    return np.where(
        halfway.astype(np.float32) > thresholds, np.nextafter(halfway, -np.inf), halfway
    )
