"""The common types of arrays, and a guard for arrays that trials share."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def freeze_arrays(record: object) -> None:
    """Give a frozen dataclass read-only views, so that a write fails and corrupts no cache."""
    for name, value in vars(record).items():
        if isinstance(value, np.ndarray):
            object.__setattr__(record, name, view := value.view())
            view.flags.writeable = False
