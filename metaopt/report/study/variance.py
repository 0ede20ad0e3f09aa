"""Estimate how much of the variance among random trials is due to each group of dimensions.

A score is modelled as the sum of one smooth function for each group and a residual. The variance
components are fitted by restricted maximum likelihood. Unlike a regression's R², this does not
favour a group because it has many dimensions.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import helmert

from metaopt._utils.arrays import Floats

BETWEEN, REST = "between learners", "rest"
FEWEST_TRIALS, MOST_TRIALS = 50, 200  # of each learner
_BLOCKS, _ITERATIONS, _FURTHER_ITERATIONS = 8, 80, 20


@dataclass(frozen=True)
class Sample:
    """One learner's random trials."""

    values: Sequence[Mapping[str, Any]]
    scores: Floats


@dataclass(frozen=True)
class Share:
    share: float
    error: float  # one standard error, by the jackknife


def variance_shares(samples: Sequence[Sample]) -> dict[str, Share]:
    """Return each group's share, and `BETWEEN` for several learners, which count equally."""
    models = [_Model(sample) for sample in samples]
    whole = _shares(models, None)
    parts = [_shares(models, block) for block in range(_BLOCKS)]
    return {
        name: Share(share, float(np.std([part[name] for part in parts]) * (_BLOCKS - 1) ** 0.5))
        for name, share in whole.items()
    }


def _shares(models: Sequence["_Model"], left_out: int | None) -> dict[str, float]:
    variances: dict[str, float] = {}
    scores = [model.scores[model.without(left_out)] for model in models]
    if len(models) > 1:
        chance = np.mean([each.var(ddof=1) / len(each) for each in scores]) * (1 - 1 / len(models))
        variances[BETWEEN] = max(float(np.var([each.mean() for each in scores]) - chance), 0.0)
    for model, own in zip(models, scores, strict=True):
        for group, share in model.shares(left_out).items():
            variances[group] = variances.get(group, 0.0) + share * own.var(ddof=1) / len(models)
    variances[REST] = variances.pop(REST)
    total = sum(variances.values())
    return {name: float(each / total) if total else 0.0 for name, each in variances.items()}


class _Model:
    def __init__(self, sample: Sample) -> None:
        values, self.scores = sample.values[:MOST_TRIALS], sample.scores[:MOST_TRIALS]
        self._kernels = [*_kernels(values), (REST, np.eye(len(values)))]
        self._weights = np.full(len(self._kernels), 1 / len(self._kernels))

    def without(self, block: int | None) -> NDArray[np.intp]:
        return np.flatnonzero(np.arange(len(self.scores)) % _BLOCKS != block)

    def shares(self, left_out: int | None) -> dict[str, float]:
        """Call this with None first: each jackknife fit starts from the fit on all trials."""
        rows, shares = self.without(left_out), {group: 0.0 for group, _ in self._kernels}
        if np.ptp(self.scores[rows]) == 0:
            return shares
        contrasts = helmert(len(rows))  # these remove the mean
        y = contrasts @ self.scores[rows] / self.scores[rows].std(ddof=1)
        kernels = np.array([contrasts @ k[rows][:, rows] @ contrasts.T for _, k in self._kernels])
        if left_out is None:
            weights = self._weights = _fitted(kernels, y, self._weights, _ITERATIONS)
        else:  # a weight at zero could never grow again
            weights = _fitted(kernels, y, self._weights + 0.01, _FURTHER_ITERATIONS)
        precision = np.linalg.inv(np.tensordot(weights, kernels, 1))
        for group in shares:
            own = np.tensordot(weights * [name == group for name, _ in self._kernels], kernels, 1)
            # The expected sum of squares of the group's function, given the scores.
            smoother = own @ precision
            shares[group] = np.sum((smoother @ y) ** 2) + np.trace(own) - np.sum(smoother * own)
        return {group: share / sum(shares.values()) for group, share in shares.items()}


def _fitted(kernels: Floats, y: Floats, weights: Floats, iterations: int) -> Floats:
    """The minorise-maximise algorithm of Zhou et al. (2019) for variance components."""
    flat = kernels.reshape(len(kernels), -1)
    for _ in range(iterations):
        precision = np.linalg.inv(np.tensordot(weights, kernels, 1))
        residual = precision @ y
        seen, expected = flat @ np.outer(residual, residual).ravel(), flat @ precision.ravel()
        weights = weights * np.sqrt(np.maximum(seen, 0) / np.maximum(expected, 1e-12))
        weights[-1] = max(weights[-1], 1e-4)  # a positive residual keeps the matrix invertible
    return weights


def _kernels(values: Sequence[Mapping[str, Any]]) -> list[tuple[str, Floats]]:
    """Return, for each group that varies, an additive kernel and one for its interactions."""
    distances: dict[str, list[Floats]] = {}
    for name in dict.fromkeys(name for each in values for name in each):
        if (distance := _distance([each.get(name) for each in values])).any():
            distances.setdefault(name.partition(".")[0], []).append(distance)
    kernels = []
    for group, own in distances.items():
        kernels.append((group, np.mean([np.exp(-4 * each) for each in own], axis=0)))
        # Features are too numerous for their interactions to be separated from the residual.
        if len(own) > 1 and group != "features":
            kernels.append((group, np.exp(-2 * np.mean(own, axis=0))))
    return [(group, kernel / (1 - kernel.mean())) for group, kernel in kernels]


def _distance(column: Sequence[Any]) -> Floats:
    """Return squared distances from 0 to 1 between the values of one dimension.

    Numbers are compared by rank, which also suits log scales. None means an inactive dimension.
    """
    is_number = np.array([type(value) in (int, float) for value in column])
    names = np.array([repr(value) for value in column])
    unequal: Floats = (names[:, None] != names).astype(float)
    numbers = np.array(
        [value if number else 0 for value, number in zip(column, is_number, strict=True)]
    )
    levels = np.unique(numbers[is_number])
    if len(levels) < 3:
        return unequal
    ranks = np.searchsorted(levels, numbers) / (len(levels) - 1)
    # Numbers lie on a quarter circle, so that all are equally far from a non-numeric value.
    apart = 1 - np.cos((ranks[:, None] - ranks) * np.pi / 2)
    return np.asarray(np.where(is_number[:, None] & is_number, apart, unequal), float)
