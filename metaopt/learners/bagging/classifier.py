"""The forest as a scikit-learn classifier."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import pdtr

from metaopt.errors import UserError
from metaopt.learners.bagging.bins import Binning, Bytes
from metaopt.learners.bagging.growth import QUANTILES, Setup, grow
from metaopt.learners.bagging.splits import Features
from metaopt.learners.bagging.trees import BaggedTrees
from metaopt.learners.base import CategoricalFeatures, CodedClassifier, Training, ValueNames
from metaopt.learners.encoding import starts_of
from metaopt.learners.parameters import require_boolean, require_number

_SAMPLE_SIZE = 128


@dataclass(eq=False, repr=False)
class Bagging(CodedClassifier):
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
        How many rows with its parent's class probabilities are added to each node.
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

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, threads: int = 1
    ) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            Only the ratios of the weights matter.
        threads : int, default=1
            The result does not depend on it.

        Returns
        -------
        self
        """
        self.check_parameters()
        training = self._training(X, y, sample_weight)
        self.binning_ = Binning.of(training.codes, self.encoding_)
        binned = self._binned(X)
        work = partial(grow, self._features(binned), self._setup(binned, training))
        seeds = np.random.SeedSequence(self.random_state).generate_state(
            self.n_estimators, np.uint64
        )
        if threads > 1:
            with ThreadPoolExecutor(threads) as pool:
                shares = pool.map(work, np.array_split(seeds, threads))
                trees = [tree for share in shares for tree in share]
        else:
            trees = work(seeds)
        tests, leaves, gains = zip(*trees, strict=True)
        self.trees_ = BaggedTrees.of(tests, leaves)
        self.feature_importances_ = np.sum(gains, axis=0) / (np.sum(gains) or 1.0)
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Predict the mean class distribution of the leaves that each row reaches.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes), in the order of `classes_`
        """
        binned = self._binned(X)
        return self.trees_.probabilities(binned)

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
        trees, leaves = len(self.trees_.starts) - 1, len(self.trees_.leaves)
        ranked = np.argsort(-shares, kind="stable")
        lines = [f"{shares[j]:6.1%}  {names[j]}" for j in ranked if shares[j]]
        size = f"Trees: {trees:,}. Leaves: {leaves:,}."
        return "\n".join([size, "Share of the information gain:", *lines] if lines else [size])

    def check_parameters(self) -> None:
        """Raise `UserError` if a parameter is invalid."""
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

    def check_stored(self) -> None:
        """Raise `ValueError` if the arrays loaded from a model file are inconsistent."""
        super().check_stored()
        self.binning_.check(self.n_features_in_)
        self.trees_.check(len(self.binning_.marks), len(self.classes_))

    def _binned(self, X: ArrayLike) -> Bytes:
        queries = self._queries(X)
        return self.binning_.apply(queries, self.encoding_.nominal)

    def _features(self, binned: Bytes) -> Features:
        count, share = self.n_features_in_, self.max_features
        drawn = count**0.5 if isinstance(share, str) else count * share
        return Features(
            binned,
            self.binning_.starts,
            self.encoding_.nominal,
            drawn=max(1, round(drawn)),
            min_leaf=int(self.min_samples_leaf),
            random_cuts=bool(self.random_cuts),
        )

    def _setup(self, binned: Bytes, training: Training) -> Setup:
        _, labels, weights = training
        rows, classes = np.flatnonzero(weights), len(self.classes_)
        weights = weights / weights[rows].mean()
        small_labels = labels[rows].astype(np.min_scalar_type(classes))  # these sort much faster
        draws = np.ones(QUANTILES)
        if self.bootstrap:
            quantiles = (np.arange(QUANTILES) + 0.5) / QUANTILES
            draws *= np.searchsorted(pdtr(np.arange(12), self.max_samples), quantiles)
        return Setup(
            by_column=_transposed(binned),
            rows=rows[np.argsort(small_labels, kind="stable")].astype(np.uint32),
            class_starts=starts_of(np.bincount(small_labels, minlength=classes)),
            weights=weights,
            draws=draws,
            prior=np.bincount(labels, weights, classes) / len(rows),
            sample_size=max(_SAMPLE_SIZE, 32 * int(self.min_samples_leaf)),
            max_depth=int(self.max_depth or len(rows)),
            smoothing=float(self.smoothing),
        )


def _transposed(table: Bytes) -> Bytes:
    """Copy in blocks that fit in the cache, which is several times faster."""
    result = np.empty(table.shape[::-1], np.uint8)
    for start in range(0, len(table), 2048):
        result[:, start : start + 2048] = table[start : start + 2048].T
    return result
