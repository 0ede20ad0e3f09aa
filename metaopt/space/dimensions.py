"""The kinds of dimension: a choice, an integer and a real number."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from metaopt.errors import UserError

Value = bool | int | float | str | None


@dataclass(frozen=True, kw_only=True)
class Dimension(ABC):
    """One thing that a search may vary.

    A search starts at `default`. `when` makes the dimension conditional: it maps the names of
    earlier dimensions to the values under which this one is active.
    """

    default: Value
    when: Mapping[str, Sequence[Value]] = field(default_factory=dict)

    @abstractmethod
    def sample(self, rng: np.random.Generator) -> Value: ...

    @abstractmethod
    def __contains__(self, value: Value) -> bool: ...

    @abstractmethod
    def extremes(self) -> Sequence[Value]:
        """If these values are legal, all are."""

    def is_active(self, values: Mapping[str, Value]) -> bool:
        return all(name in values and values[name] in some for name, some in self.when.items())

    def describe(self) -> str:
        """Its values and its conditions, in words."""
        when = (f", if {name} is {' or '.join(map(str, some))}" for name, some in self.when.items())
        return f"{self}{''.join(when)}"


@dataclass(frozen=True)
class Choice(Dimension):
    options: Sequence[Value]

    def __post_init__(self) -> None:
        object.__setattr__(self, "options", tuple(self.options))
        if not self.options:
            raise UserError("a choice needs at least one option")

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
    """Numbers from `low` to `high`, both included, spread evenly or on a log scale."""

    low: float
    high: float
    _: KW_ONLY
    log: bool = False

    def __post_init__(self) -> None:
        if not -math.inf < self.low <= self.high < math.inf:
            raise UserError(f"a range needs finite low <= high, not {self.low} and {self.high}")
        if self.log and self.low <= 0:
            raise UserError(f"a log scale needs a low above 0, not {self.low}")

    @abstractmethod
    def at(self, position: float) -> float:
        """The value at a position from 0 to 1 along the scale; beyond that, the nearer end."""

    def position(self, value: float) -> float:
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
    def at(self, position: float) -> int:
        return round(self._unrounded_at(position))

    def __contains__(self, value: Value) -> bool:
        return isinstance(value, int) and super().__contains__(value)

    def _scaled_ends(self) -> tuple[float, float]:
        # Half a step beyond each end, or rounding would give the ends half the others' share.
        return self._scale(self.low - 0.5), self._scale(self.high + 0.5)


@dataclass(frozen=True)
class Real(Range):
    def at(self, position: float) -> float:
        return float(self._unrounded_at(position))
