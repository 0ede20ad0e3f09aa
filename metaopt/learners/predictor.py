"""A fitted model as plain arrays, which predict without scikit-learn: it is slow to import."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt.learners.arrays import check_arrays

Matrix = NDArray[Any]  # of float64 or uint8; a nominal column holds codes, and NaN is missing

TRANSFORMS = ("none", "sqrt", "log")


class Core(Protocol):
    """The part of a model that is particular to a learner."""

    def outputs(self, X: Matrix) -> NDArray[Any]:
        """An array by output and row. Two classes may have one output, for the second."""

    def check(self, columns: int) -> int:
        """Raise `ValueError` if the arrays are inconsistent. Return the number of outputs."""


class Scale(NamedTuple):
    """Maps a target to the transformed, standardised numbers that a core learns, and back."""

    transform: str
    floor: float = 0.0  # subtracted before the transform, whose argument is then divided by `unit`
    unit: float = 1.0
    centre: float = 0.0  # of the transformed target
    spread: float = 1.0
    highest: float = np.inf  # keeps the inverse from exploding where a model extrapolates

    def forward(self, y: Floats) -> Floats:
        if self.transform != "none":
            y = (np.log1p if self.transform == "log" else np.sqrt)((y - self.floor) / self.unit)
        return (y - self.centre) / self.spread

    def inverse(self, outputs: Floats) -> Floats:
        y = outputs * self.spread + self.centre
        if self.transform == "none":
            return y
        undo = np.expm1 if self.transform == "log" else np.square
        return np.asarray(undo(y.clip(0, self.highest)) * self.unit + self.floor)


class Predictor(NamedTuple):
    core: Core
    link: Scale | str  # for classes, whether the outputs are "logits" or "probabilities"

    def __call__(self, X: Matrix) -> Floats:
        """The numbers in one column, or the probabilities in a column for each class."""
        outputs = self.core.outputs(X).astype(np.float64, copy=False)
        if isinstance(self.link, Scale):
            return self.link.inverse(outputs).T
        shares = probabilities(outputs) if self.link == "logits" else outputs
        return (np.vstack([1 - shares, shares]) if len(shares) == 1 else shares).T

    def check(self, columns: int, classes: int) -> None:
        """`classes` is 1 for numbers."""
        outputs = self.core.check(columns)
        check_arrays("outputs", outputs == classes or (outputs, classes) == (1, 2))


def probabilities(logits: NDArray[Any]) -> NDArray[Any]:
    """The softmax of each column, or the logistic function if there is only one row."""
    # Beyond this, products of probabilities would be subnormal numbers, which are slow.
    limit = 30 if logits.dtype == np.float32 else 300
    if len(logits) == 1:
        return np.asarray(1 / (1 + np.exp(np.minimum(-logits, limit))))
    odds = logits - logits.max(axis=0)
    np.exp(np.maximum(odds, -limit, out=odds), out=odds)
    odds /= odds.sum(axis=0)
    return np.asarray(odds)
