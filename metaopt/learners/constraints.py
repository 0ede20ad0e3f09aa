"""Refusing a parameter's illegal value before any work."""

import math
import numbers
from typing import Any

from metaopt.errors import UserError
from metaopt.learners.parameters import parts_of


def check(estimator: Any) -> None:
    """Refuse illegal values now, where the estimator can tell without any data."""
    for part in parts_of(estimator):
        try:
            if hasattr(part, "check_parameters"):
                part.check_parameters()
            elif hasattr(part, "_parameter_constraints") and hasattr(part, "_validate_params"):
                part._validate_params()  # private: if it goes, the first fit complains instead
        except ValueError as error:
            raise UserError(str(error)) from error


def require(
    estimator: Any,
    *names: str,
    whole: bool = False,
    above: float = -math.inf,
    at_least: float = -math.inf,
    at_most: float = math.inf,
    below: float = math.inf,
) -> None:
    """Check that some parameters are finite numbers within bounds."""
    bounds = {"above": above, "at least": at_least, "at most": at_most, "below": below}
    for name in names:
        value = getattr(estimator, name)
        is_number = isinstance(value, numbers.Integral if whole else numbers.Real)
        fits = is_number and above < value < below and at_least <= value <= at_most
        if not fits or isinstance(value, bool):
            wanted = " and ".join(f"{k} {v}" for k, v in bounds.items() if math.isfinite(v))
            kind = "a whole number" if whole else "a number"
            raise UserError(f"{name} must be {kind}, {wanted}, not {value!r}.")


def require_switch(estimator: Any, *names: str) -> None:
    for name in names:
        if (value := getattr(estimator, name)) not in (True, False):
            raise UserError(f"{name} must be true or false, not {value!r}.")
