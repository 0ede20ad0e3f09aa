"""A user's plain function as a metric."""

import inspect
import math
from collections.abc import Callable, Iterator
from functools import partial
from types import CodeType
from typing import Any

import numpy as np

from metaopt.digests import digest
from metaopt.errors import UserError
from metaopt.metrics.base import Counts, Metric, ratio
from metaopt.metrics.comparison import Chains, Comparison, class_values
from metaopt.metrics.overlap import Floats

ScoreFunction = Callable[[Chains, Chains], float]


class FunctionMetric(Metric):
    """`function(key, response)` of a whole split. Over several splits, the mean of its values."""

    per_document = False

    def __init__(self, function: ScoreFunction) -> None:
        named = function.func if isinstance(function, partial) else function
        self.function = function
        self.name = str(getattr(named, "__name__", type(named).__name__)).strip("<>")
        self._description = _describe(function)  # now: calls may change what it refers to
        try:
            inspect.signature(function).bind([], [])
        except (TypeError, ValueError) as error:
            raise UserError(
                f"the metric {self.name!r} must take two arguments, key and response: {error}."
            ) from error

    def counts(self, comparison: Comparison) -> Counts:
        value: Any = self.function(*_key_and_response(comparison))
        if not (isinstance(value, int | float | np.number) and math.isfinite(value)):
            raise UserError(f"the metric {self.name!r} must return a finite number, not {value!r}.")
        counts = np.zeros((comparison.n_groups, 2))
        counts[:1] = value, 1
        return counts

    def score(self, totals: Floats) -> float:
        return ratio(float(totals[0]), float(totals[1]))

    def __repr__(self) -> str:
        return f"FunctionMetric({self._description})"


def _key_and_response(comparison: Comparison) -> tuple[Any, Any]:
    """Chains, or for a table each row's true and predicted class."""
    if comparison.key is not None or (rows := comparison.decisions) is None or not rows.classes:
        return comparison.chains()
    classes = class_values(rows.classes)
    return classes[rows.labels], classes[rows.predicted]


def _describe(function: Any, within: tuple[Any, ...] = ()) -> str:
    """Name, code and settings, so that an edited function never reuses the old one's trials.

    The settings include the plain values and the functions of its own module that it refers to.
    """
    if isinstance(function, partial):
        return f"{_describe(function.func, within)} with {function.args!r}, {function.keywords!r}"
    if not inspect.isfunction(function):
        return repr(function)
    codes = list(_nested(function.__code__))
    names = [name for code in codes for name in code.co_names]
    values = [
        *(constant for code in codes for constant in code.co_consts),
        *(function.__defaults__ or ()),
        *(function.__kwdefaults__ or {}).values(),
        *inspect.getclosurevars(function).nonlocals.values(),
        *map(function.__globals__.get, names),
    ]
    within = (*within, function)
    helpers = [
        _describe(value, within)
        for value in values
        if inspect.isfunction(value) and value.__module__ == function.__module__
        if value not in within
    ]
    body = digest([code.co_code for code in codes], names, [*map(_setting, values)], helpers)
    return f"{function.__module__}.{function.__qualname__} #{body[:12]}"


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _setting(value: Any) -> Any:
    """The value as it reads in every process, or None if it is no plain value."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(repr(_setting(item)) for item in value)
    if isinstance(value, list | tuple | dict):
        return [*map(_setting, value.items() if isinstance(value, dict) else value)]
    return value if isinstance(value, int | float | str | Metric) else None
