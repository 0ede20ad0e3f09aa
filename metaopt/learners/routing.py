"""Which extra arguments an estimator takes, and under which names."""

import inspect
from typing import Any


def accepts(method: Any, argument: str) -> bool:
    return argument in inspect.signature(method).parameters


def final_step(estimator: Any) -> tuple[str, Any]:
    """The classifier at the end of a pipeline, and the prefix that reaches it from `fit`."""
    prefix = ""
    while steps := getattr(estimator, "steps", None):
        name, estimator = steps[-1]
        prefix += f"{name}__"
    return prefix, estimator
