"""A user's plain function as a metric."""

import hashlib
import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from metaopt.errors import UserError
from metaopt.metrics.base import Counts, Metric, ratio
from metaopt.metrics.comparison import Chains, Comparison
from metaopt.metrics.overlap import Floats

ScoreFunction = Callable[[Chains, Chains], float]


class FunctionMetric(Metric):
    """`function(key, response)` of a whole split. Over several splits, the mean of its values."""

    per_document = False

    def __init__(self, function: ScoreFunction, name: str | None = None) -> None:
        named = function.func if isinstance(function, partial) else function
        self.function = function
        self.name = name or str(getattr(named, "__name__", type(named).__name__)).strip("<>")
        self._description = _describe(function)  # now, before the source can change on disk
        try:
            inspect.signature(function).bind([], [])
        except (TypeError, ValueError) as error:
            raise UserError(
                f"the metric {self.name!r} must take two arguments, key and response: {error}."
            ) from error

    def counts(self, comparison: Comparison) -> Counts:
        value: Any = self.function(*comparison.chains())
        if not (isinstance(value, int | float | np.number) and math.isfinite(value)):
            raise UserError(f"the metric {self.name!r} must return a finite number, not {value!r}.")
        counts = np.zeros((comparison.n_groups, 2))
        counts[:1] = value, 1
        return counts

    def score(self, totals: Floats) -> float:
        return ratio(float(totals[0]), float(totals[1]))

    def __repr__(self) -> str:
        return f"FunctionMetric({self._description})"


def _describe(function: Any) -> str:
    """Name, source and settings, so that an edited function never reuses the old one's trials."""
    if isinstance(function, partial):
        return f"{_describe(function.func)} with {function.args!r}, {function.keywords!r}"
    if not inspect.isfunction(function):
        return repr(function)
    try:
        source = inspect.getsource(function)
    except OSError:  # typed at a prompt
        source = ""
    code = function.__code__
    captured = inspect.getclosurevars(function).nonlocals.values()
    values = [*code.co_consts, *(function.__defaults__ or ()), *captured]
    settings = [value for value in values if isinstance(value, int | float | str | Metric)]
    digest = hashlib.sha256(repr((source, code.co_code, code.co_names, settings)).encode())
    return f"{function.__module__}.{function.__qualname__} #{digest.hexdigest()[:12]}"
