"""Sample and weight the training rows, before a candidate's steps change the weights."""

from collections.abc import Callable

import numpy as np

from metaopt.space import Choice, Dimension, Real, Values
from metaopt.tasks.task import Mask, Scores, WeighableRows

_UNDERSAMPLING = ("random", "true-negatives", "ranking")


def dimensions(*own_schemes: str) -> dict[str, Dimension]:
    """Return the `sampling` dimensions: the general schemes and those that the task adds."""
    schemes = ["all", "random", "true-negatives", *own_schemes]
    condition = {"sampling.scheme": [scheme for scheme in schemes if scheme in _UNDERSAMPLING]}
    return {
        "sampling.scheme": Choice(schemes, default="all"),
        "sampling.negatives": Real(0.02, 1.0, default=0.5, when=condition),
    }


def sample(
    rows: WeighableRows, values: Values, seed: int, true_negatives: Callable[[], Mask]
) -> Mask | Scores | None:
    """Return each row's weight, or None if all weights are 1.

    With the same seed, a smaller share of negatives is a subset of a larger share.
    """
    scheme = str(values.get("sampling.scheme", "all"))
    if scheme == "all":
        return None
    if scheme not in _UNDERSAMPLING:
        return rows.weighted_by(scheme)
    share = values.number("sampling.negatives")
    drawn = np.random.default_rng(seed).random(len(rows.labels), np.float32) < share
    if scheme == "ranking":
        # Weight the drawn rows up, so that scores match those of training on all rows.
        weights = rows.weighted_by(scheme)
        return np.where(weights > 0, weights, drawn / (share or 1))
    droppable = true_negatives() if scheme == "true-negatives" else ~rows.labels
    return np.asarray(~droppable | drawn)
