"""Checks of the arrays in a model file. Kernels trust their indices, so a wrong one would crash."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt.learners.encoding import starts_of


def ensure(part: str, *conditions: Any) -> None:
    if not all(map(np.all, conditions)):
        raise ValueError(f"the arrays of its {part} do not fit together")


def within(indices: NDArray[Any], size: Any) -> bool:
    return indices.dtype.kind in "iu" and bool(np.all((indices >= 0) & (indices < size)))


def are_starts(starts: NDArray[Any], sizes: NDArray[Any]) -> bool:
    """Whether `starts` parts a flat array into consecutive runs of these sizes."""
    return within(sizes, np.inf) and np.array_equal(starts, starts_of(sizes))
