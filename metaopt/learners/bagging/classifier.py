"""The forest as a classifier and as a regressor."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar, cast

import numpy as np
from scipy.special import pdtr

from metaopt.errors import UserError
from metaopt.learners.arrays import starts_of
from metaopt.learners.bagging.growth import QUANTILES, Setup, grow
from metaopt.learners.bagging.splits import Features
from metaopt.learners.bagging.trees import BINS, BaggedTrees, BinnedForest
from metaopt.learners.base import CategoricalFeatures, ValueNames
from metaopt.learners.bins import Binning, Bytes, transposed
from metaopt.learners.estimators import Classifier, Estimator, Regressor
from metaopt.learners.parameters import require_boolean, require_number
from metaopt.learners.training import Learned, Limits, TrainingSet

_MOST_MARKS = 5 * (BINS - 2)  # of one feature; enough for every value of a byte
_SAMPLE_SIZE = 128


@dataclass(eq=False, repr=False)
class _Bagging(Estimator):
    n_estimators: int = 100
    _: KW_ONLY
    max_features: float | str = "sqrt"
    min_samples_leaf: int = 1
    max_depth: int | None = None
    random_cuts: bool = False
    bootstrap: bool = True
    max_samples: float = 1.0
    smoothing: float = 0.5
    categorical_features: CategoricalFeatures = None
    random_state: int = 0

    def _learn(self, data: TrainingSet, limits: Limits) -> Learned:
        binning = Binning.of(data, BINS, _MOST_MARKS, _MOST_MARKS)
        by_column = binning.apply(data.X, data.nominal)
        features = self._features(data, binning, by_column)
        work = partial(grow, features, self._setup(data, by_column), limits)
        seeds = np.random.SeedSequence(self.random_state).generate_state(
            self.n_estimators, np.uint64
        )
        if limits.threads > 1:
            with ThreadPoolExecutor(limits.threads) as pool:
                shares = pool.map(work, np.array_split(seeds, limits.threads))
                trees = [tree for share in shares for tree in share]
        else:
            trees = work(seeds)
        tests, leaves, gains = zip(*trees, strict=True)
        self.feature_importances_ = np.sum(gains, axis=0) / (np.sum(gains) or 1.0)
        forest = BinnedForest(binning, data.nominal, BaggedTrees.of(tests, leaves))
        return Learned(forest, is_cut_short=len(trees) < len(seeds))

    def to_text(
        self, feature_names: Sequence[str] | None = None, value_names: ValueNames | None = None
    ) -> str:
        """Summarise the forest: its size, and the features that it uses, by importance.

        Parameters
        ----------
        feature_names : sequence of str, optional
            By default, the data frame's column names, or x0, x1 and so on.
        value_names : sequence, optional
            Not used.

        Returns
        -------
        str
        """
        names, shares = self._feature_names(feature_names), self.feature_importances_
        forest = cast(BinnedForest, self.predictor_.core).trees
        trees, leaves = len(forest.starts) - 1, len(forest.leaves)
        ranked = np.argsort(-shares, kind="stable")
        lines = [f"{shares[j]:6.1%}  {names[j]}" for j in ranked if shares[j]]
        size = f"Trees: {trees:,}. Leaves: {leaves:,}."
        return "\n".join([size, "Share of the gain:", *lines] if lines else [size])

    def check_parameters(self) -> None:
        """Raise `UserError` if a parameter is invalid."""
        super().check_parameters()
        require_number(self, "n_estimators", "min_samples_leaf", whole=True, at_least=1)
        require_number(self, "random_state", whole=True, at_least=0)
        require_number(self, "max_samples", at_least=0.001, at_most=1)
        require_number(self, "smoothing", at_least=0)
        require_boolean(self, "random_cuts", "bootstrap")
        if self.max_depth is not None:
            require_number(self, "max_depth", whole=True, at_least=1)
        if not isinstance(self.max_features, str):
            require_number(self, "max_features", above=0, at_most=1)
        elif self.max_features != "sqrt":
            raise UserError(f"max_features must be a share or 'sqrt', not {self.max_features!r}.")

    def _features(self, data: TrainingSet, binning: Binning, by_column: Bytes) -> Features:
        count, share = len(data.nominal), self.max_features
        drawn = count**0.5 if isinstance(share, str) else count * share
        return Features(
            transposed(by_column),
            binning.starts,
            data.nominal,
            drawn=max(1, round(drawn)),
            min_leaf=int(self.min_samples_leaf),
            random_cuts=bool(self.random_cuts),
            numbers=np.empty(0) if data.classes else data.y,
        )

    def _setup(self, data: TrainingSet, by_column: Bytes) -> Setup:
        weights, rows = data.weights / data.weights.mean(), len(data.y)
        draws = np.ones(QUANTILES)
        if self.bootstrap:
            quantiles = (np.arange(QUANTILES) + 0.5) / QUANTILES
            draws *= np.searchsorted(pdtr(np.arange(12), self.max_samples), quantiles)
        if data.classes:
            keys = data.y.astype(np.min_scalar_type(data.classes))  # these sort much faster
            sizes = np.bincount(keys, minlength=data.classes)
            prior = np.bincount(keys, weights, data.classes) / rows
        else:
            keys, sizes, prior = data.y, np.array([rows, 0]), np.array([1.0, 0.0])
        return Setup(
            by_column,
            rows=np.argsort(keys, kind="stable").astype(np.uint32),
            class_starts=starts_of(sizes),
            weights=weights,
            draws=draws,
            prior=prior,
            sample_size=max(_SAMPLE_SIZE, 32 * int(self.min_samples_leaf))
            * (1 if data.classes else 4),
            max_depth=int(self.max_depth or rows),
            smoothing=float(self.smoothing),
        )


@dataclass(eq=False, repr=False)
class Bagging(_Bagging, Classifier):
    """A random forest, or extremely randomised trees, grown on histograms by information gain.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    max_features : float or "sqrt", default="sqrt"
        The share of the features that is drawn at each split, or the square root of their number.
    min_samples_leaf : int, default=1
        The fewest distinct rows in a leaf, whatever their weights.
    max_depth : int, optional
        The most tests on a path. By default, there is no limit.
    random_cuts : bool, default=False
        Try one random split of each drawn feature, instead of its best split.
    bootstrap : bool, default=True
        Multiply each row's weight by a Poisson number, anew for each tree.
    max_samples : float, default=1.0
        The mean of that number, at most 1. A lower value leaves out more rows, and is faster.
    smoothing : float, default=0.5
        How many rows with its parent's class probabilities are added to each node. It is multiplied
        by 1 + 16 r³, where r is the tree's splits over (5 + its rows outside the largest class).
    categorical_features : mask, indices or column names, default=None
        The nominal columns. Columns of strings or categories are always nominal.
    random_state : int, default=0
        The seed. The first trees of a larger forest are those of a smaller one.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the information gain of all splits.

    Examples
    --------
    >>> X, y = [["rain"], ["sun"]] * 5, ["in", "out"] * 5
    >>> Bagging().fit(X, y).predict([["sun"]]).tolist()
    ['out']
    """

    _link: ClassVar = "probabilities"

    def _upgrade(self, state: dict[str, Any]) -> BinnedForest:
        return BinnedForest(state.pop("binning_"), state["encoding_"].nominal, state.pop("trees_"))


@dataclass(eq=False, repr=False)
class BaggingRegressor(_Bagging, Regressor):
    """The forest for numbers, whose splits reduce the variance."""

    _: KW_ONLY
    max_features: float | str = 0.5
    min_samples_leaf: int = 2

    def _pilot_settings(self) -> dict[str, Any]:
        return {"n_estimators": min(self.n_estimators, 25)}
