"""The types of dimension: `Choice`, `Integer` and `Real`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from metaopt.errors import UserError

Value = bool | int | float | str | None


class _Unset:
    def __repr__(self) -> str:
        return "<unset>"


_UNSET: Any = _Unset()  # None is a legal default


@dataclass(frozen=True, kw_only=True)
class Dimension(ABC):
    """A setting that a search may vary. This is the base class of `Choice`, `Integer` and `Real`.

    Parameters
    ----------
    default : bool, int, float, str or None, optional
        The value at which a search starts. Without it, a search starts at the setting's usual
        value if that is among these, and else at the first option or the middle of the range.
    when : mapping of str to list of values, optional
        Makes the dimension conditional. It is active only if each of these earlier dimensions
        has one of the listed values.
    """

    default: Value = _UNSET
    when: Mapping[str, Sequence[Value]] = field(default_factory=dict)
    has_given_default: bool = field(default=True, init=False, repr=False, compare=False)

    @abstractmethod
    def sample(self, rng: np.random.Generator) -> Value:
        """Return a random value, drawn with the generator `rng`."""

    @abstractmethod
    def __contains__(self, value: Value) -> bool: ...

    @abstractmethod
    def extremes(self) -> Sequence[Value]:
        """Return the values to validate: if a learner accepts these, it accepts all."""

    def is_active(self, values: Mapping[str, Value]) -> bool:
        """Return whether the `values` of the other dimensions satisfy `when`."""
        return all(
            name in values and values[name] in allowed for name, allowed in self.when.items()
        )

    def preferring(self, usual: Value) -> "Dimension":
        """Return the dimension with the default `usual`, if it was given none and has the value."""
        if self.has_given_default or usual not in self:
            return self
        return replace(self, default=usual)

    def _fill_default(self, value: Value) -> None:
        if self.default is _UNSET:
            object.__setattr__(self, "default", value)
            object.__setattr__(self, "has_given_default", False)

    def describe(self) -> str:
        """Return the possible values and the conditions as text."""
        when = (
            f", if {name} is {' or '.join(map(str, allowed))}"
            for name, allowed in self.when.items()
        )
        return f"{self}{''.join(when)}"


@dataclass(frozen=True)
class Choice(Dimension):
    """A dimension with a fixed list of options.

    Parameters
    ----------
    options : sequence of bool, int, float, str or None
        The possible values.
    default, when
        See `Dimension`.

    Examples
    --------
    >>> Choice([1, 3], default=1, when={"learner.weighted": [True]}).describe()
    '1 | 3, if learner.weighted is True'
    """

    options: Sequence[Value]

    def __post_init__(self) -> None:
        object.__setattr__(self, "options", tuple(self.options))
        if not self.options:
            raise UserError("a choice needs at least one option")
        self._fill_default(self.options[0])

    def sample(self, rng: np.random.Generator) -> Value:
        return self.options[int(rng.integers(len(self.options)))]

    def __contains__(self, value: Value) -> bool:
        return value in self.options

    def extremes(self) -> Sequence[Value]:
        return self.options

    def __str__(self) -> str:
        return " | ".join(map(str, self.options))


@dataclass(frozen=True)
class Range(Dimension):
    """The base class of numeric dimensions, on a linear or logarithmic scale."""

    has_own_scale: ClassVar[bool] = False  # neither of the two: only `at` and `position` know it

    low: float
    high: float
    _: KW_ONLY
    log: bool = False

    def __post_init__(self) -> None:
        if not -math.inf < self.low <= self.high < math.inf:
            raise UserError(f"a range needs finite low <= high, not {self.low} and {self.high}")
        if self.log and self.low <= 0:
            raise UserError(f"a log scale needs a low above 0, not {self.low}")
        self._fill_default(self.at(0.5))

    @property
    def values(self) -> Sequence[float]:
        """All values, if the range has several in even steps other than 1. Otherwise none."""
        return ()

    @abstractmethod
    def at(self, position: float) -> float:
        """Return the value at a `position` on the scale, which is clipped to between 0 and 1."""

    def position(self, value: float) -> float:
        """Return the position of `value` on the scale, from 0 to 1. This is the inverse of `at`."""
        low, high = self._scaled_ends()
        value = min(max(value, self.low), self.high)
        return (self._scale(value) - low) / (high - low) if high > low else 0.5

    def sample(self, rng: np.random.Generator) -> Value:
        return self.at(rng.random())

    def __contains__(self, value: Value) -> bool:
        return isinstance(value, int | float) and self.low <= value <= self.high

    def extremes(self) -> Sequence[Value]:
        return self.at(0), self.at(1)

    def __str__(self) -> str:
        return f"{self.low} to {self.high}" + (", log scale" if self.log else "")

    def _scale(self, value: float) -> float:
        return math.log(value) if self.log else value

    def _scaled_ends(self) -> tuple[float, float]:
        return self._scale(self.low), self._scale(self.high)

    def _unrounded_at(self, position: float) -> float:
        low, high = self._scaled_ends()
        scaled = low + min(max(position, 0.0), 1.0) * (high - low)
        return min(max(math.exp(scaled) if self.log else scaled, self.low), self.high)


@dataclass(frozen=True)
class Integer(Range):
    """A dimension of whole numbers.

    Parameters
    ----------
    low, high : int
        The bounds, both included.
    log : bool
        Whether to sample on a logarithmic scale. `low` must then be positive.
    default, when
        See `Dimension`.

    Examples
    --------
    >>> Integer(1, 9, default=2).at(0.5)
    5
    """

    def at(self, position: float) -> int:
        return round(self._unrounded_at(position))

    def __contains__(self, value: Value) -> bool:
        return isinstance(value, int) and super().__contains__(value)

    def _scaled_ends(self) -> tuple[float, float]:
        # Extend both ends by 0.5, so that after rounding they are as likely as other values.
        return self._scale(self.low - 0.5), self._scale(self.high + 0.5)


@dataclass(frozen=True)
class Real(Range):
    """A dimension of real numbers.

    Parameters
    ----------
    low, high : float
        The bounds, both included.
    log : bool
        Whether to sample on a logarithmic scale. `low` must then be positive.
    default, when
        See `Dimension`.

    Examples
    --------
    >>> round(Real(0.01, 100, default=1, log=True).at(0.75), 6)
    10.0
    """

    def at(self, position: float) -> float:
        return float(self._unrounded_at(position))
