"""A user's plain function as a metric."""

import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from metaopt.errors import UserError
from metaopt.metrics.base import WholeSplit
from metaopt.metrics.comparison import Chains, Comparison
from metaopt.metrics.decisions import class_values
from metaopt.own_code import code_digest

ScoreFunction = Callable[[Chains, Chains], float]


class FunctionMetric(WholeSplit):
    """`function(key, response)` of a whole split."""

    def __init__(self, function: ScoreFunction) -> None:
        named = function.func if isinstance(function, partial) else function
        self.function = function
        self.name = str(getattr(named, "__name__", type(named).__name__)).strip("<>")
        try:
            inspect.signature(function).bind([], [])
        except (TypeError, ValueError) as error:
            raise UserError(
                f"the metric {self.name!r} must take two arguments, key and response: {error}."
            ) from error

    def _value(self, comparison: Comparison) -> float:
        value: Any = self.function(*_key_and_response(comparison))
        if not (isinstance(value, int | float | np.number) and math.isfinite(value)):
            raise UserError(f"the metric {self.name!r} must return a finite number, not {value!r}.")
        return float(value)

    def __repr__(self) -> str:
        return f"FunctionMetric({self.name} #{code_digest(self.function)[:12]})"


def _key_and_response(comparison: Comparison) -> tuple[Any, Any]:
    """Chains, or for a table each row's true and predicted class."""
    if comparison.key is not None or (rows := comparison.decisions) is None or not rows.classes:
        return comparison.chains()
    classes = class_values(rows.classes)
    return classes[rows.labels], classes[rows.predicted]
