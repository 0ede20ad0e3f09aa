"""Turn the scores of rows into decisions."""

import numpy as np
from numpy.typing import NDArray

from metaopt.space import Choice, Dimension, Real, Values
from metaopt.tasks.linking import DECODERS
from metaopt.tasks.task import Mask, Scores, Task

DIMENSIONS: dict[str, Dimension] = {
    "decoding.decoder": Choice(["closure", "closest-first", "best-first"], default="closure"),
    "decoding.threshold": Real(0.02, 0.98, default=0.5),
}


def optional_dimensions(task: Task) -> dict[str, Dimension]:
    """Return the decoding dimensions that a task accepts beyond its default space."""
    if (decoder := task.space.get("decoding.decoder")) == DIMENSIONS["decoding.decoder"]:
        return {"decoding.decoder": Choice(list(DECODERS), default=decoder.default)}
    return {offset_name(k): Real(-5, 5, default=0.0) for k in range(1, len(task.class_shares))}


def offset_name(class_number: int) -> str:
    return f"decoding.offset_{class_number}"


def likeliest_classes(probabilities: Scores, values: Values) -> NDArray[np.intp]:
    """Return each row's class, after adding each class's offset to its log probability."""
    offsets = [values.get(offset_name(k), 0.0) for k in range(probabilities.shape[1])]
    return np.asarray((probabilities * np.exp(np.array(offsets, float))).argmax(axis=1))


def decisions(scores: Scores, values: Values) -> Mask:
    """Return the rows predicted positive. A score equal to the threshold is negative."""
    return scores > values.number("decoding.threshold")
