"""Fit the calibration of a learner's scores to their out-of-fold labels."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt.metrics import Decisions
from metaopt.metrics.decisions import weights_of
from metaopt.tasks.decoding import Decoding, numbered

_ROWS = 10_000  # that the fit reads, about
_BIAS_PENALTY = 4.0  # with many classes, each has few rows to estimate its bias
_STEPS = 30


class Calibration(NamedTuple):
    """The probabilities are the softmax of `slope * log(score + floor) + biases`."""

    slope: float
    biases: Floats
    floor: float  # a tree gives scores of 0, which only mean less than any other

    @classmethod
    def of(cls, rows: Decisions) -> "Calibration":
        chosen, weights = _sample(rows)
        table, labels = rows.probabilities[chosen], rows.labels[chosen].astype(np.intp)
        floor = float(np.clip(table[table > 0].min() / 2, 1e-12, 1e-3))
        # Platt's targets keep the slope finite if the scores separate the classes.
        sizes = np.bincount(labels, weights, table.shape[1])
        doubt = (1 / (sizes + 2))[labels, np.newaxis]
        targets = np.tile(doubt / (len(sizes) - 1), len(sizes))
        targets[np.arange(len(labels)), labels] = 1 - doubt[:, 0]
        found = _newton(np.log(table + floor), targets, weights, np.log(sizes + 0.5))
        return cls(float(found[0]), found[1:], floor)

    @property
    def decoding(self) -> Decoding:
        slope, floor = (float(f"{each:.6g}") for each in (self.slope, self.floor))
        biases = numbered("bias", self.biases[1:] - self.biases[0], 1)
        return {"decoding.slope": slope, "decoding.floor": floor, **biases}


def _sample(rows: Decisions) -> tuple[NDArray[Any], Floats]:
    """Rows that keep all of a rare class, and weights that make up for those left out."""
    weights = weights_of(rows)
    chances = np.ones(len(weights))
    if len(weights) > _ROWS:
        labels = rows.labels.astype(np.intp)
        chances = (_ROWS / rows.width / np.bincount(labels)[labels]).clip(max=1)
    chosen = np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)
    return chosen, weights[chosen] / chances[chosen] / weights.mean()


def _newton(logs: Floats, targets: Floats, weights: Floats, log_priors: Floats) -> Floats:
    """The slope and the biases of least log loss. From a slope of 0, the steps do not overshoot."""
    logs, targets = logs.T.copy(), targets.T.copy()  # sums over classes are then quick
    penalty = np.append(1e-9, np.full(len(logs), _BIAS_PENALTY if len(logs) > 2 else 1e-6))
    found = np.append(0.0, log_priors - log_priors.mean())
    for _ in range(_STEPS):
        sums = found[0] * logs + found[1:, np.newaxis]
        shares = np.exp(sums - sums.max(axis=0))
        shares /= shares.sum(axis=0)
        centred, masses = logs - (shares * logs).sum(axis=0), shares * weights
        errors = masses - targets * weights
        gradient = np.append((errors * centred).sum(), errors.sum(axis=1)) + penalty * found
        hessian = np.diag(np.append((masses * centred**2).sum(), masses.sum(axis=1)) + penalty)
        hessian[1:, 1:] -= masses @ shares.T
        hessian[0, 1:] = hessian[1:, 0] = (masses * centred).sum(axis=1)
        step = np.linalg.solve(hessian, gradient)
        # With a rare class, a full step could leap to where the loss is flat.
        gain = gradient @ step
        found -= step / max(1, np.abs(step[0] * centred + step[1:, np.newaxis]).mean() / 2)
        if gain < 1e-3:
            break
    return found
