"""Weight the finalists of a search by their out-of-fold predictions.

The weights lower the squared error of the mean score. That loss is smooth, so on little data it
chooses more reliably than the metric does.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt.tasks.task import Scores

_STEPS = 20
_RIDGE = 0.4  # favours even weights, which vary less with the validation data


def error_products(scores: Sequence[Sequence[Scores]], labels: Sequence[NDArray[Any]]) -> Floats:
    """Return the matrix P for which `w @ P @ w` is the squared error of the blend with weights w.

    `scores` has a list for each candidate, with an array for each split.
    """
    products = np.zeros((len(scores), len(scores)))
    for place, truth in enumerate(labels):
        errors = np.array([_errors(each[place], truth) for each in scores])
        products += errors @ errors.T
    return products


def member_weights(products: Floats, max_members: int) -> Floats:
    """Select greedily with replacement (Caruana et al., 2004). Ties go to the first candidate."""
    own = products.diagonal()
    # Among candidates that all err alike, a penalty on the whole error would admit poor ones.
    reducible = min(own.min(), np.median(own[:, np.newaxis] + own - 2 * products))
    products = products + _RIDGE * reducible * np.eye(len(own))
    picks = np.zeros(len(own))
    for _ in range(max(_STEPS, max_members)):
        losses = 2 * products @ picks + products.diagonal()
        if np.count_nonzero(picks) == max_members:
            losses[picks == 0] = np.inf
        picks[losses.argmin()] += 1
    return np.asarray(picks / picks.sum())


def _errors(scores: Scores, labels: NDArray[Any]) -> NDArray[np.float32]:
    truth = labels if scores.ndim == 1 else labels[:, np.newaxis] == np.arange(scores.shape[1])
    return np.asarray(scores - truth, np.float32).ravel()
