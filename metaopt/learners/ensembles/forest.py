"""A random forest, grown by scikit-learn."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, cast

import numpy as np

from metaopt.learners.base import CategoricalFeatures
from metaopt.learners.bins import cuts_between
from metaopt.learners.encoding import Encoding, encode
from metaopt.learners.ensembles.trees import LEAF, NUMERIC, Nodes, Trees
from metaopt.learners.estimators import Classifier
from metaopt.learners.onehot import OneHot
from metaopt.learners.parameters import validate_parameters
from metaopt.learners.training import Learned, Limits, TrainingSet


@dataclass(eq=False, repr=False)
class Forest(Classifier):
    """The parameters mean what they do in `sklearn.ensemble.RandomForestClassifier`."""

    _link: ClassVar = "probabilities"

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
        super().check_parameters()
        validate_parameters(self._library_forest(threads=1))

    def _learn(self, data: TrainingSet, limits: Limits) -> Learned:
        one_hot = OneHot.of(data.X, data.nominal, keep_missing=True)
        # scikit-learn reads float32 and ignores small gaps, so it gets ranks in place of numbers.
        ranks, encoding = encode(data.X, np.zeros_like(data.nominal))
        inputs = one_hot.apply(data.X, np.float32)
        for i in np.flatnonzero(np.isnan(one_hot.code)):
            j = one_hot.source[i]
            inputs[:, i] = np.where(ranks[:, j] < encoding.sizes[j], ranks[:, j], np.nan)
        # Weights are bootstrap probabilities. A mean of 1 keeps the sample as large as the table.
        weights = data.weights / data.weights.mean()
        forest = self._library_forest(limits.threads)
        forest.fit(inputs, data.y, None if np.all(weights == 1) else weights)
        return Learned(_flatten(forest, one_hot, encoding, data.classes))

    def _upgrade(self, state: dict[str, Any]) -> Trees:
        return cast(Trees, state.pop("trees_"))

    def _library_forest(self, threads: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        settings = self.get_params()
        del settings["categorical_features"]
        return RandomForestClassifier(n_jobs=threads, **settings)


def _flatten(forest: Any, one_hot: OneHot, encoding: Encoding, classes: int) -> Trees:
    """Trees over the original columns: a test of an indicator becomes a subset of one code."""
    indicates = ~np.isnan(one_hot.code)
    subset_of = np.where(indicates, np.nan_to_num(one_hot.code), NUMERIC).astype(np.int32)
    outputs = np.eye(classes)[forest.classes_, 1 if classes == 2 else 0 :]
    numbers = np.append(encoding.values, 0)
    cuts = np.append(cuts_between(numbers[:-1], numbers[1:]), np.inf)  # above each value
    trees = []
    for tree in (member.tree_ for member in forest.estimators_):
        is_leaf, feature = tree.children_left < 0, np.maximum(tree.feature, 0)
        nominal = indicates[feature]
        children = np.column_stack([tree.children_left, tree.children_right]).astype(np.int32)
        children[nominal] = children[nominal, ::-1]  # an indicator of 1 went right
        column = one_hot.source[feature]
        is_cut = (tree.threshold >= 0) & (tree.threshold < encoding.sizes[column] - 1)
        cut = np.where(is_cut, encoding.starts[column] + tree.threshold, -1).astype(np.intp)
        nodes = Nodes(
            column=np.where(is_leaf, LEAF, column).astype(np.int32),
            threshold=cuts[cut],
            subset=subset_of[feature],
            missing_left=tree.missing_go_to_left.astype(np.bool_) & ~nominal,
            children=children,
            values=tree.value[:, 0] @ outputs,
        )
        trees.append(nodes)
    codes = subset_of.max() + 1
    return Trees.of(trees, np.eye(codes, max(codes, 1), dtype=np.bool_))
