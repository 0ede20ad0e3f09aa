"""The rows that a learner of classes or numbers trains on, and the loss that it minimises."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt._utils.clock import now
from metaopt.learners.predictor import Core, Matrix, probabilities

Rows = NDArray[np.intp]

_FEWEST_GROUPS = 4  # with fewer, too much of the data would be held out
_FEWEST_TO_HOLD_OUT = 50  # rows


@dataclass(frozen=True, eq=False)
class TrainingSet:
    X: Matrix
    nominal: NDArray[np.bool_]
    y: NDArray[Any]  # class numbers, or standardised numbers
    weights: Floats  # all positive
    groups: NDArray[Any] | None
    classes: int = 0  # 0 for numbers
    quantile: float | None = None  # to estimate, in place of the mean

    def take(self, rows: Rows) -> "TrainingSet":
        groups = None if self.groups is None else self.groups[rows]
        X, y, weights = self.X.take(rows, axis=0), self.y[rows], self.weights[rows]
        return replace(self, X=X, y=y, weights=weights, groups=groups)

    @cached_property
    def targets(self) -> NDArray[Any]:
        """By output and row: the numbers, or indicators of the classes; of two, the second's."""
        if not self.classes:
            return self.y[np.newaxis]
        labels = np.arange(self.classes) if self.classes > 2 else np.array([1])
        return np.asarray(self.y == labels[:, np.newaxis])

    @cached_property
    def loss(self) -> "Loss":
        if self.classes:
            return LogLoss()
        return SquaredLoss() if self.quantile is None else QuantileLoss(self.quantile)

    @cached_property
    def constant(self) -> Floats:
        """The best outputs for a model without features. Numbers are centred there already."""
        if not self.classes:
            return np.zeros(1)
        totals = np.bincount(self.y, self.weights, max(2, self.classes))
        logs = np.log(np.maximum(totals / totals.sum(), 1e-12))
        return np.asarray(logs if self.classes > 2 else logs[1:] - logs[0])

    @cached_property
    def rarity(self) -> Floats:
        """Shares of 1 for the rows, which are larger in rare classes and for extreme numbers."""
        rarity = 1 / np.bincount(self.y)[self.y] if self.classes else np.abs(self.y) + 0.1
        return np.asarray(rarity / rarity.sum())

    def sample(self, size: int, random: np.random.Generator) -> tuple[Rows, Floats]:
        """Rows in random order, rare ones by preference, and how many each of them stands for."""
        if len(self.y) <= size:
            return random.permutation(len(self.y)), np.ones(len(self.y))
        chances = np.minimum(1, size * (self.rarity + 1 / len(self.y)) / 2)
        rows = random.permutation(np.flatnonzero(random.random(len(chances)) < chances))
        return rows, 1 / chances[rows]

    def divided(self, share: float, random: np.random.Generator) -> tuple[Rows, Rows]:
        """Rows to train on and rows to hold out: whole groups, unless a class would suffer."""
        strata = self.y if self.classes else np.zeros(len(self.y), np.intp)
        counts = np.bincount(strata)
        held = self._whole_groups(share, random)
        if held is None or np.any(np.bincount(strata, held) > counts / 2):
            order = random.permutation(len(strata))
            small = strata.astype(np.min_scalar_type(len(counts)))  # these sort much faster
            order = order[np.argsort(small[order], kind="stable")]
            held = np.zeros(len(strata), np.bool_)
            held[order[:: round(1 / share)]] = True
            held &= counts[strata] > 1
        return np.flatnonzero(~held), np.flatnonzero(held)

    def _whole_groups(self, share: float, random: np.random.Generator) -> NDArray[np.bool_] | None:
        if self.groups is None:
            return None
        _, group, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        if not _FEWEST_GROUPS <= len(sizes) < len(group):
            return None
        order = random.permutation(len(sizes))
        count = 1 + np.abs(np.cumsum(sizes[order]) - share * len(group)).argmin()
        return np.isin(group, order[:count])


class Limits(NamedTuple):
    threads: int = 1
    deadline: float = math.inf  # by `now`

    @property
    def is_late(self) -> bool:
        return now() > self.deadline


class HeldOut(NamedTuple):
    """Outputs for some training rows, from a model that did not fit them closely."""

    rows: Rows
    outputs: NDArray[Any]
    weights: Floats


class Learned(NamedTuple):
    core: Core
    held_out: HeldOut | None = None
    is_cut_short: bool = False


class EarlyStopping:
    """Holds out some rows, and finds the round after which their loss was lowest."""

    def __init__(
        self, data: TrainingSet, is_on: bool, patience: int, random: np.random.Generator
    ) -> None:
        self.kept, self.held = np.arange(len(data.y)), np.arange(0)
        if is_on and len(data.y) >= _FEWEST_TO_HOLD_OUT:
            self.kept, self.held = data.divided(np.clip(3000 / len(data.y), 0.1, 0.2), random)
        self.best_round = 0
        self.held_out: HeldOut | None = None
        self._loss, self._targets = data.loss, data.targets[:, self.held]
        self._shares = data.weights[self.held] / data.weights[self.held].sum()
        self._is_on, self._patience, self._lowest = is_on, patience, np.inf
        self._last_gain = (np.inf, 0)  # the loss and the round of the last gain worth waiting for
        self._negligible = 1e-5 if data.classes else 1e-9

    def is_over(self, rounds: int, outputs: NDArray[Any]) -> bool:
        """Take the outputs for `held` after so many rounds."""
        if not len(self.held):
            self.best_round = rounds
            return self._is_on and rounds >= 5 * self._patience  # too few rows to tell
        loss = self._loss.values(outputs, self._targets) @ self._shares
        if loss < self._lowest or not self.best_round:
            self._lowest, self.best_round = loss, rounds
            self.held_out = HeldOut(self.held, outputs.copy(), self._shares)
        if loss < 0.9995 * self._last_gain[0] - self._negligible:
            self._last_gain = loss, rounds
        return rounds - self._last_gain[1] >= max(self._patience, rounds // 8)


class Loss:
    """Its methods take arrays by output and row, and keep the precision of `outputs`."""

    def values(self, outputs: NDArray[Any], targets: NDArray[Any]) -> NDArray[Any]:
        """Each row's loss."""
        raise NotImplementedError

    def slopes(self, outputs: NDArray[Any], targets: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        """The negative gradient, and the curvature by which a step divides it."""
        raise NotImplementedError


class LogLoss(Loss):
    def values(self, outputs: NDArray[Any], targets: NDArray[Any]) -> NDArray[Any]:
        if len(outputs) == 1:
            rest = np.log1p(np.exp(-np.abs(outputs))) + np.maximum(outputs, 0)
            return np.asarray((rest - outputs * targets)[0])
        below = outputs - outputs.max(axis=0)
        return np.asarray(np.log(np.exp(below).sum(axis=0)) - (below * targets).sum(axis=0))

    def slopes(self, outputs: NDArray[Any], targets: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        shares = probabilities(outputs)
        return targets - shares, shares * (1 - shares)


class SquaredLoss(Loss):
    def values(self, outputs: NDArray[Any], targets: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(np.square(targets - outputs)[0] / 2)

    def slopes(self, outputs: NDArray[Any], targets: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        return targets - outputs, np.ones_like(outputs)


@dataclass(frozen=True)
class QuantileLoss(Loss):
    """The pinball loss, rounded within `width` of 0. Its steps are reweighted least squares."""

    quantile: float
    width: float = 0.01

    def values(self, outputs: NDArray[Any], targets: NDArray[Any]) -> NDArray[Any]:
        side, size = self._parts(targets - outputs)
        return np.asarray((side * (size - self.width))[0])

    def slopes(self, outputs: NDArray[Any], targets: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        errors = targets - outputs
        side, size = self._parts(errors)
        return side / size * errors, side / size

    def _parts(self, errors: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        side = np.abs(np.subtract(self.quantile, errors < 0, dtype=errors.dtype))
        return 2 * side, np.sqrt(errors * errors + self.width**2)


def weighted_quantile(values: Floats, quantile: float, weights: Floats) -> float:
    return float(np.quantile(values, quantile, weights=weights, method="inverted_cdf"))


def typical_size(errors: NDArray[Any]) -> float:
    """The mean absolute value, with outliers counted as the largest of the others."""
    sizes = np.sort(np.abs(errors))
    return float(np.minimum(sizes, sizes[len(sizes) * 19 // 20] or np.inf).mean())
