"""Which training rows a learner gets. Every positive row that a scheme selects is kept."""

from collections.abc import Callable

import numpy as np

from metaopt.space import Choice, Dimension, Real, Values
from metaopt.tasks.task import Mask, Rows

_THINNING = ("random", "true-negatives")


def dimensions(*own_schemes: str) -> dict[str, Dimension]:
    return {
        "sampling.scheme": Choice(["all", *_THINNING, *own_schemes], default="all"),
        "sampling.negatives": Real(0.05, 1.0, default=0.5, when={"sampling.scheme": _THINNING}),
    }


def sample(
    rows: Rows, values: Values, seed: int, true_negatives: Callable[[], Mask]
) -> Mask | None:
    """The rows to train on, or None for all. A smaller share is a subset of a larger one."""
    scheme = str(values.get("sampling.scheme", "all"))
    if scheme == "all":
        return None
    if scheme not in _THINNING:
        return rows.selected_by(scheme)
    droppable = true_negatives() if scheme == "true-negatives" else ~rows.labels
    lots = np.random.default_rng(seed).random(len(rows.labels), np.float32)
    return np.asarray(~droppable | (lots < values.number("sampling.negatives")))
