"""Which training rows a learner gets, and with what weight, before any step of a search."""

from collections.abc import Callable

import numpy as np

from metaopt.space import Choice, Dimension, Real, Values
from metaopt.tasks.task import Mask, Rows, Scores

_THINNING = ("random", "true-negatives", "ranking")


def dimensions(*own_schemes: str) -> dict[str, Dimension]:
    schemes = ["all", "random", "true-negatives", *own_schemes]
    thinning = {"sampling.scheme": [scheme for scheme in schemes if scheme in _THINNING]}
    return {
        "sampling.scheme": Choice(schemes, default="all"),
        "sampling.negatives": Real(0.02, 1.0, default=0.5, when=thinning),
    }


def sample(
    rows: Rows, values: Values, seed: int, true_negatives: Callable[[], Mask]
) -> Mask | Scores | None:
    """Each row's weight, or None where all are one. A smaller share is a subset of a larger one."""
    scheme = str(values.get("sampling.scheme", "all"))
    if scheme == "all":
        return None
    if scheme not in _THINNING:
        return rows.weighted_by(scheme)
    share = values.number("sampling.negatives")
    drawn = np.random.default_rng(seed).random(len(rows.labels), np.float32) < share
    if scheme == "ranking":
        # Those drawn stand in for the rest, so that scores stay what all rows would give.
        weights = rows.weighted_by(scheme)
        return np.where(weights > 0, weights, drawn / (share or 1))
    droppable = true_negatives() if scheme == "true-negatives" else ~rows.labels
    return np.asarray(~droppable | drawn)
