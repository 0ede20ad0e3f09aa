"""The state of one boosting fit: the binned rows, their sums so far, and the trees."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from metaopt.learners.bins import Binning, Bytes, transposed
from metaopt.learners.ensembles import growth, thinning
from metaopt.learners.ensembles.growth import CURVATURE, FEATURE, GRADIENT, LEAF, ROWS, Singles
from metaopt.learners.ensembles.moves import (
    BINS,
    FIRST,
    NEW,
    BoostedTrees,
    Tree,
    binned,
    find_leaves,
    leaf_numbers,
)
from metaopt.learners.training import Limits, QuantileLoss, Rows, TrainingSet, typical_size


class _Sample(NamedTuple):
    by_column: Bytes
    targets: Singles  # by output and row, like `sums`
    sums: Singles
    weights: Singles | None  # None if all are 1

    def take(self, rows: Rows, chances: NDArray[Any] | None = None) -> "_Sample":
        """With `chances`, the weights make sums over the rows unbiased."""
        weights = None if self.weights is None else self.weights[rows]
        if chances is not None:
            weights = (1 if weights is None else weights) / chances[rows]
        targets, sums = self.targets.take(rows, axis=1), self.sums.take(rows, axis=1)
        return _Sample(self.by_column.take(rows, axis=1), targets, sums, weights)


class Booster:
    def __init__(
        self, settings: Any, data: TrainingSet, rows: Rows, random: np.random.Generator
    ) -> None:
        """`settings` is the estimator. The trees are grown on `rows`."""
        self.trees: list[Tree] = []
        self._next_thinning = 0  # the number of trees from which it is worth trying again
        self._settings, self._data, self._random = settings, data, random
        # With few rows or very many columns, more bins would cost more time than the rows do.
        cuts = min(BINS - FIRST - 1, max(8, len(data.y) // 3), max(31, 20_000 // len(data.nominal)))
        codes = (BINS - FIRST) * min(max(2, len(data.y) // 10_000), 16)
        self._binning = Binning.of(data, BINS, cuts, codes)
        self._all = _Sample(
            binned(self._binning, data.X, data.nominal),
            data.targets.astype(np.float32),
            self.constant(len(data.y)),
            None if np.all(data.weights == 1) else data.weights.astype(np.float32),
        )
        self._training = self._all if len(rows) == len(data.y) else self._all.take(rows)
        self._by_row = transposed(self._training.by_column)

        nominal = data.nominal[self._binning.source]
        self._features = np.zeros(len(nominal), FEATURE)
        self._features["column"], self._features["nominal"] = np.arange(len(nominal)), nominal
        self._features["size"] = FIRST + np.isfinite(self._binning.marks).sum(axis=1) + ~nominal
        self._width = max(1, round(settings.colsample_bytree * len(nominal)))

        leaves = max(2, min(settings.num_leaves, len(rows) // settings.min_child_samples))
        cells = np.sort(self._features["size"])[-self._width :].sum()
        self._leaves = np.zeros(leaves, LEAF)
        self._histograms = np.empty((leaves, 4 * cells), np.float32)
        self._rows = np.zeros(2 * len(rows) + 64, np.uint32)  # `grow` looks a little ahead
        self._scratch = np.empty((3, BINS + 1), np.float32)
        self._moves = np.empty((leaves * BINS // 2, NEW + 1), np.uint32)
        self._cells = np.zeros((len(rows), 4), np.float32)
        self._cells[:, ROWS] = 1
        self._leaf_of = leaf_numbers(len(data.y), leaves)

    def bins_of(self, rows: Rows) -> Bytes:
        return self._all.by_column.take(rows, axis=1)

    def constant(self, rows: int) -> Singles:
        return np.repeat(self._data.constant.astype(np.float32)[:, np.newaxis], rows, axis=1)

    def joined(self, trees: Sequence[Tree]) -> BoostedTrees:
        return BoostedTrees.of(self._binning, self._data.nominal, self.constant(1)[:, 0], trees)

    def grow(self, count: int) -> list[Tree]:
        """Add trees that share a sample of the rows, and return them."""
        sample, by_row = self._training, self._by_row
        chances = self._chances()
        if chances is not None:
            rows = np.flatnonzero(self._random.random(len(chances), np.float32) < chances)
            sample, by_row = sample.take(rows, chances), by_row.take(rows, axis=0)
        trees = [self._tree(sample, by_row) for _ in range(count)]
        if chances is not None:
            self.joined(trees).add(self._training.by_column, self._training.sums)
        self.trees += trees
        return trees

    def refit(self, limits: Limits) -> bool:
        """Estimate the leaves again from all rows, the held-out ones included, if time allows."""
        trees = []
        for tree in self.trees:
            if limits.is_late:
                return False
            find_leaves(self._all.by_column, tree, self._leaf_of)
            values = self._step(self._all, self._slopes(self._all), tree.values.shape[1])
            trees.append(tree._replace(values=values))
        self.trees = trees
        return True

    def _chances(self) -> NDArray[Any] | None:
        """Each training row's chance of being in the next sample, or None if all are."""
        rows, share, chances = len(self._by_row), self._settings.subsample, None
        fewest = max(thinning.MIN_ROWS, (1 - self._settings.thinning) * rows)
        if fewest < rows and len(self.trees) >= self._next_thinning:
            gradients, curvatures = self._slopes(self._training._replace(weights=None))
            squares = gradients * gradients
            noise = curvatures * (1 if self._data.classes else squares.mean() / curvatures.mean())
            importance = np.sqrt((squares + noise).sum(axis=0) + np.float32(1e-12))
            importance *= 1 if self._training.weights is None else self._training.weights
            chances = thinning.chances(importance, fewest)
            if chances is None:
                self._next_thinning = 2 * len(self.trees)
        if share == 1:
            return chances
        return np.full(rows, share, np.float32) * (1 if chances is None else chances)

    def _slopes(self, sample: _Sample) -> tuple[Singles, ...]:
        loss, factor = self._data.loss, cast(Any, sample.weights)
        if isinstance(loss, QuantileLoss) and sample.sums.size:
            # Rounded on the scale of the present errors, it has curvatures near 1, as squares do.
            some = slice(None, None, 1 + sample.sums.size // 500)
            width = 0.7 * typical_size(sample.targets[0, some] - sample.sums[0, some]) + 1e-6
            loss, factor = replace(loss, width=width), width * (1 if factor is None else factor)
        slopes = loss.slopes(sample.sums, sample.targets)
        for each in () if factor is None else slopes:
            each *= factor
        return slopes

    def _tree(self, sample: _Sample, by_row: Bytes) -> Tree:
        settings, slopes = self._settings, self._slopes(sample)
        gradients, curvatures = self._sketch(*slopes)
        cells = self._cells[: len(by_row)]
        cells[:, CURVATURE] = curvatures
        for k, each in enumerate(gradients):
            cells[:, GRADIENT + k] = each
        features = self._features.take(self._random.permutation(len(self._features))[: self._width])
        features["start"] = np.cumsum(features["size"]) - features["size"]
        # By chance alone, each further value of a nominal feature would add about this to the gain.
        penalty = 0.5 * np.vdot(gradients, gradients) / (curvatures.sum() + 1e-30)
        rules = growth.Rules(
            np.float32(settings.min_child_samples),
            np.float32(settings.reg_lambda + 1e-6),
            np.float32(penalty),
            max_depth=int(settings.max_depth or -1),
            drawn=max(1, round(settings.colsample_bynode * self._width)),
        )
        n_moves, n_leaves = growth.grow(
            by_row,
            sample.by_column,
            cells,
            features,
            rules,
            self._random.integers(self._width, size=2 * len(self._leaves)),
            self._leaves[: self._capacity()],
            self._histograms,
            self._rows,
            self._scratch,
            self._moves,
            self._leaf_of,
        )
        return Tree(self._moves[:n_moves].copy(), self._step(sample, slopes, n_leaves))

    def _capacity(self) -> int:
        """Trees start small. They grow with the rows, and for as long as boosting goes on."""
        if not self._settings.early_stopping:
            return len(self._leaves)
        return int(12 + len(self.trees) * np.sqrt(len(self._by_row)) / 400)

    def _sketch(self, gradients: Singles, curvatures: Singles) -> tuple[Singles, Singles]:
        """Splits are chosen on two random directions among the classes, however many there are."""
        if len(gradients) == 1:
            return gradients, curvatures[0]
        directions = self._random.standard_normal((2, len(gradients)), np.float32)
        directions -= directions.mean(axis=1, keepdims=True)
        first, second = directions
        first /= np.sqrt(first @ first)
        second -= (second @ first) * first
        second /= np.sqrt(second @ second)
        return directions @ gradients, np.square(directions).mean(axis=0) @ curvatures

    def _step(self, sample: _Sample, slopes: tuple[Singles, ...], leaves: int) -> Singles:
        """Return the values of the leaves in `_leaf_of`, and add them to the sample's sums."""
        settings, (outputs, rows) = self._settings, sample.sums.shape
        values = np.empty((outputs, leaves), np.float32)
        growth.step(
            self._leaf_of[:rows],
            slopes[0],
            slopes[1],
            float(settings.reg_lambda + 1e-6),
            float(settings.max_delta_step or np.inf) if self._data.classes else np.inf,
            float(settings.learning_rate),
            np.zeros((outputs, leaves, 2)),
            values,
            sample.sums,
        )
        return values
