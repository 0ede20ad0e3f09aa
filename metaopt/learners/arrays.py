"""The flat arrays that kernels read, and checks of those that come from a model file.

Kernels do not check indices, so a wrong one would crash.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def starts_of(sizes: ArrayLike) -> NDArray[np.int64]:
    """The offsets of consecutive runs of these sizes in a flat array, followed by the total."""
    return np.concatenate(([0], sizes), dtype=np.int64).cumsum()


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """numba compiles separately for read-only and writable arrays, so always pass read-only."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def check_arrays(part: str, *conditions: Any) -> None:
    if not all(map(np.all, conditions)):
        raise ValueError(f"the arrays of its {part} are inconsistent")


def within(indices: NDArray[Any], size: Any) -> bool:
    return indices.dtype.kind in "iu" and bool(np.all((indices >= 0) & (indices < size)))


def are_starts(starts: NDArray[Any], sizes: NDArray[Any]) -> bool:
    """Whether `starts` are the offsets of consecutive runs of these sizes."""
    return within(sizes, np.inf) and np.array_equal(starts, starts_of(sizes))
