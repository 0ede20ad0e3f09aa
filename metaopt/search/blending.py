"""Weight the finalists of a search by their out-of-fold predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt.tasks.task import Scores

_STEPS = 20


def member_weights(
    scores: Sequence[Sequence[Scores]], labels: Sequence[NDArray[Any]], size: int
) -> NDArray[np.float64]:
    products = np.zeros((len(scores), len(scores)))
    for place, truth in enumerate(labels):
        errors = np.array([_errors(each[place], truth) for each in scores])
        products += errors @ errors.T
    counts = np.zeros(len(scores))
    for _ in range(_STEPS):
        losses = 2 * products @ counts + products.diagonal()
        if np.count_nonzero(counts) == size:
            losses[counts == 0] = np.inf
        counts[losses.argmin()] += 1
    return counts / _STEPS


def _errors(scores: Scores, labels: NDArray[Any]) -> NDArray[np.float32]:
    truth = labels if scores.ndim == 1 else labels[:, np.newaxis] == np.arange(scores.shape[1])
    return np.asarray(scores - truth, np.float32).ravel()
