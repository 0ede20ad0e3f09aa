"""The built-in learners, and a common interface to these and to any other estimator."""

import importlib
from typing import TYPE_CHECKING, Any

from metaopt.learners.column import Column
from metaopt.learners.fitted import Fitted
from metaopt.learners.learner import Learner
from metaopt.learners.named import LEARNERS, get_learner

if TYPE_CHECKING:
    from metaopt.learners.bagging.classifier import Bagging
    from metaopt.learners.c45 import C45
    from metaopt.learners.memory import MemoryBased
    from metaopt.learners.ripper import Ripper

__all__ = [
    "C45",
    "LEARNERS",
    "Bagging",
    "Column",
    "Fitted",
    "Learner",
    "MemoryBased",
    "Ripper",
    "get_learner",
]

_PACKAGES = {
    "C45": "c45",
    "Ripper": "ripper",
    "MemoryBased": "memory",
    "Bagging": "bagging.classifier",
}


def __getattr__(name: str) -> Any:
    """Import the estimators on first use, because importing scikit-learn is slow."""
    if name not in _PACKAGES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_PACKAGES[name]}"), name)
