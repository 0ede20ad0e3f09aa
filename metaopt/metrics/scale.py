"""How a metric's scores are held in results, and how people read them."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Scale:
    """The direction, unit and bounds of a metric.

    A search maximises a *score*. Results hold a *value*, which for a loss is the negated score.

    Parameters
    ----------
    sign : {1, -1}
        The value is the score times this. It is -1 for a loss or a cost.
    factor : {1, 100, -1}
        People see the value times this: 100 for percent, and -1 for scikit-learn's negated losses.
    low, high : float or None
        The bounds of the value, if it has any.

    Examples
    --------
    >>> cost = Scale(sign=-1, low=0)
    >>> cost.format(cost.value(-90.0)), Scale(factor=100).format(0.5)
    ('90.00', '50.00')
    """

    sign: int = 1
    factor: int = 1
    low: float | None = None
    high: float | None = None

    @property
    def unit(self) -> str:
        """What follows a printed number: "%" or nothing."""
        return "%" * (self.factor == 100)

    @property
    def is_lower_better(self) -> bool:
        """Whether the lower of two printed numbers is the better one."""
        return self.sign * self.factor < 0

    def heading(self, metric: str) -> str:
        """Return the name of the `metric`, with what a reader needs to know of its numbers."""
        name = metric.removeprefix("neg_") if self.factor < 0 else metric
        return name + " in percent" * bool(self.unit) + " (lower is better)" * self.is_lower_better

    def value(self, score: float) -> float:
        """Return the value of a `score`. The same conversion turns a value into its score."""
        return self.sign * score + 0.0  # which turns -0.0 into 0.0

    def clip(self, value: float) -> float:
        """Return the `value`, or the bound that it passes."""
        value = value if self.low is None else max(value, self.low)
        return value if self.high is None else min(value, self.high)

    def format(self, value: float | None) -> str:
        """Return the `value` as text, without its unit."""
        if value is None:
            return ""
        shown = self.factor * value + 0.0
        if self.unit or not shown or not math.isfinite(shown):
            return f"{shown:.2f}"
        digits = math.floor(math.log10(abs(shown))) + 1
        return f"{shown:.{max(4 - digits, 0)}f}" if -5 < digits < 13 else f"{shown:.3e}"


SHARE = Scale(factor=100, low=0, high=1)
AGREEMENT = Scale(factor=100, high=1)  # such as kappa or R², which are 0 by chance
LOSS = Scale(sign=-1, low=0)
NEGATED_LOSS = Scale(factor=-1)
