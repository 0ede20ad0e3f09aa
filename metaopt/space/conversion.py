"""Lists, SciPy distributions and Optuna distributions as dimensions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from metaopt._utils.digests import digest
from metaopt.errors import UserError
from metaopt.space.dimensions import Choice, Dimension, Integer, Range, Real

_TAIL = 1e-3  # the probability that is cut from an open end of a distribution


def as_dimension(values: Any, name: str = "the dimension") -> Dimension:
    """Turn a list or a distribution into a dimension without a default.

    Parameters
    ----------
    values : Dimension, list, array, range, or a distribution of SciPy or Optuna
        A dimension is returned as it is, and a list becomes a `Choice`. A distribution becomes an
        `Integer` or `Real` whose scale is its quantiles, so that draws keep its shape.
    name : str
        What to call it in an error.

    Returns
    -------
    Dimension

    Examples
    --------
    >>> from scipy.stats import expon, loguniform
    >>> print(as_dimension([1, 3]), as_dimension(loguniform(0.1, 10)), sep="; ")
    1 | 3; 0.1 to 10.0, log scale
    >>> round(as_dimension(expon(scale=10)).at(0.5), 2)
    6.93
    """
    if isinstance(values, Dimension):
        return values
    try:
        if isinstance(values, Sequence | np.ndarray) and not isinstance(values, str | bytes):
            return Choice([v.item() if isinstance(v, np.generic) else v for v in values])
        if any(kind.__module__ == "optuna.distributions" for kind in type(values).__mro__):
            return _from_optuna(values)
        if hasattr(values, "ppf") or hasattr(values, "icdf"):
            return _from_scipy(values)
    except (TypeError, ValueError) as error:
        raise UserError(f"{name} cannot be searched: {error}") from error
    raise UserError(
        f"{name} is {values!r}, which is no dimension. Write a list of values, a distribution of "
        "SciPy or Optuna, or a metaopt.Choice, Integer or Real."
    )


@dataclass(frozen=True, kw_only=True)
class _Shaped(Range):
    """A range whose scale is the quantiles of a distribution."""

    has_own_scale: ClassVar[bool] = True

    shape: str  # names the distribution, also in a journal's identity
    quantile: Callable[[float], float] = field(repr=False, compare=False)
    rank: Callable[[float], float] = field(repr=False, compare=False)
    count: int = field(default=0, repr=False)  # of its values, if they are evenly spaced

    @property
    def values(self) -> Sequence[float]:
        return [self.at((k + 0.5) / self.count) for k in range(self.count)] * (self.count > 1)

    def position(self, value: float) -> float:
        below = value - 1 if isinstance(self, Integer) else value  # the middle of its share
        return float(self.rank(below) + self.rank(value)) / 2

    def __str__(self) -> str:
        return f"{self.low:.4g} to {self.high:.4g}, {self.shape.partition('#')[0]}"

    def _unrounded_at(self, position: float) -> float:
        value = float(self.quantile(min(max(position, 0.0), 1.0)))
        return min(max(value, self.low), self.high)


@dataclass(frozen=True)
class ShapedInteger(_Shaped, Integer):
    """Whole numbers that follow a distribution."""


@dataclass(frozen=True)
class ShapedReal(_Shaped, Real):
    """Real numbers that follow a distribution."""


@dataclass(frozen=True)
class _Steps:
    """The uniform distribution over `count` numbers, from `low` on, that are `step` apart."""

    low: float
    step: float
    count: int

    def quantile(self, position: float) -> float:
        index = min(int(position * self.count), self.count - 1)
        return float(f"{self.low + index * self.step:.15g}")  # 0.3, not 0.30000000000000004

    def rank(self, value: float) -> float:
        return min(max(((value - self.low) / self.step + 0.5) / self.count, 0.0), 1.0)


def _from_optuna(distribution: Any) -> Dimension:
    if hasattr(distribution, "choices"):
        return Choice(distribution.choices)
    from optuna.distributions import IntDistribution

    low, high, step = distribution.low, distribution.high, distribution.step
    whole = isinstance(distribution, IntDistribution)
    if step is None or (whole and step == 1):
        return (Integer if whole else Real)(low, high, log=distribution.log)
    steps = _Steps(low, step, round((high - low) / step) + 1)
    kind = ShapedInteger if whole else ShapedReal
    shape = f"in steps of {step}"
    return kind(low, high, shape=shape, quantile=steps.quantile, rank=steps.rank, count=steps.count)


def _from_scipy(distribution: Any) -> Dimension:
    quantile = getattr(distribution, "ppf", None) or distribution.icdf
    family = getattr(distribution, "dist", distribution)
    name = getattr(family, "name", type(family).__name__)
    low, high = map(float, distribution.support())
    if math.isnan(low):
        raise ValueError(f"the parameters of its distribution, {name}, are not valid")
    if name in ("loguniform", "reciprocal") and math.isclose(quantile(0.5) ** 2, low * high):
        return Real(low, high, log=True)
    if name == "uniform":  # it never draws its end, and many learners refuse a 0
        return Real(low or high * 1e-6, high)
    if name == "randint":
        return Integer(int(low), int(high))
    probes = quantile(np.linspace(_TAIL, 1 - _TAIL, 21))
    is_discrete = not hasattr(distribution, "pdf") or np.isinf(distribution.pdf(probes[10]))
    if not (is_discrete and math.isfinite(low)):
        low = float(probes[0])
    if not (is_discrete and math.isfinite(high)):
        high = float(probes[-1])
    shape = f"{name}#{digest([f'{probe:.9g}' for probe in probes])[:8]}"
    if is_discrete and np.array_equal(probes, probes.round()):
        return ShapedInteger(
            int(low), int(high), shape=shape, quantile=quantile, rank=distribution.cdf
        )
    return ShapedReal(low, high, shape=shape, quantile=quantile, rank=distribution.cdf)
