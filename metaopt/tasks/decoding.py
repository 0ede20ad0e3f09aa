"""Turn a learner's scores into probabilities and classes, as the `decoding` values say.

Only the threshold and the decoder are dimensions. A search finds the other values by tuning, and
classes are known to them by number.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt.metrics.decisions import by_class
from metaopt.space import Real, Value, Values

Decoding = dict[str, Value]

THRESHOLD = "decoding.threshold"
THRESHOLDS = Real(0.02, 0.98, default=0.5)  # for a strategy that draws them; tuning goes beyond
TUNED_NAME = re.compile(r"decoding\.(slope|floor|(offset|bias|rank|cut|cost_\d+)_\d+)")


def numbered(kind: str, numbers: Iterable[float], first: int = 0) -> Decoding:
    """Name a number for each class, such as its offset."""
    return {f"decoding.{kind}_{k}": float(f"{n:.6g}") + 0.0 for k, n in enumerate(numbers, first)}


def calibrated(scores: Floats, values: Mapping[str, Any]) -> Floats:
    """Return probabilities in the shape of the scores. Without a slope, they are the scores."""
    if "decoding.slope" not in values:
        return scores
    table = by_class(scores)
    logs = values["decoding.slope"] * np.log(table + values["decoding.floor"])
    logs += _numbers(values, "bias", range(table.shape[1]))
    odds = np.exp(logs - logs.max(axis=1, keepdims=True))
    table = odds / odds.sum(axis=1, keepdims=True)
    return np.asarray(table[:, 1] if scores.ndim == 1 else table)


def decisions(scores: Floats, values: Values) -> NDArray[np.bool_]:
    """Return the rows predicted positive. A score equal to the threshold is negative."""
    return scores > values.number(THRESHOLD)


def classes(scores: Floats, values: Mapping[str, Any]) -> NDArray[np.intp]:
    """Return each row's class. A tie goes to the lower number.

    Two classes have a threshold. More have cut points on the expected rank, or costs whose
    expectation is to be least, or else an offset for each one's log probability.
    """
    if scores.ndim == 1:
        return np.asarray(scores > values.get(THRESHOLD, 0.5), np.intp)
    every = range(scores.shape[1])
    if "decoding.cut_1" in values:
        ranks, cuts = _numbers(values, "rank", every), _numbers(values, "cut", every[1:])
        return np.asarray(ranks.argsort()[np.searchsorted(cuts, scores @ ranks)])
    if "decoding.cost_0_1" in values:
        costs = np.array([_numbers(values, f"cost_{true}", every) for true in every])
        return np.asarray((scores @ costs).argmin(axis=1))
    return np.asarray((scores * np.exp(offsets(values, len(every)))).argmax(axis=1))


def offsets(values: Mapping[str, Any], count: int) -> Floats:
    return _numbers(values, "offset", range(count))


def _numbers(values: Mapping[str, Any], kind: str, of: range) -> Floats:
    return np.array([values.get(f"decoding.{kind}_{k}", 0.0) for k in of], float)
