"""Protect arrays that trials share from writes by users' code."""

import numpy as np


def freeze_arrays(record: object) -> None:
    """Give a frozen dataclass read-only views, so that a write fails and corrupts no cache."""
    for name, value in vars(record).items():
        if isinstance(value, np.ndarray):
            object.__setattr__(record, name, view := value.view())
            view.flags.writeable = False
