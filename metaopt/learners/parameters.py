"""Reading, setting and checking the parameters of any estimator."""

import copy
import inspect
import math
import numbers
from collections.abc import Iterator, Mapping
from typing import Any

from metaopt.errors import UserError, unknown_name


def parameters_of(estimator: Any, deep: bool = False) -> dict[str, Any]:
    if hasattr(estimator, "get_params"):
        return dict(estimator.get_params(deep=deep))
    return {name: value for name, value in vars(estimator).items() if not name.endswith("_")}


def configured(estimator: Any, parameters: Mapping[str, Any]) -> Any:
    """An unfitted copy with some parameters changed."""
    from sklearn.base import clone

    fresh = clone(estimator) if hasattr(estimator, "get_params") else copy.deepcopy(estimator)
    if parameters:
        known = parameters_of(fresh, deep=True)
        for name in parameters:
            if name not in known:
                kind = f"parameter of {type(estimator).__name__}"
                raise unknown_name(kind, name, known)
        assign(fresh, clone(dict(parameters), safe=False))
    return fresh


def assign(estimator: Any, parameters: Mapping[str, Any]) -> None:
    if hasattr(estimator, "set_params"):
        estimator.set_params(**parameters)
    else:
        vars(estimator).update(parameters)


def parts_of(estimator: Any) -> Iterator[Any]:
    """The estimator and those inside it, such as a pipeline's steps."""
    yield estimator
    for value in parameters_of(estimator, deep=True).values():
        if hasattr(value, "get_params") and not isinstance(value, type):
            yield value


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


def seed_parts(estimator: Any, seed: int) -> None:
    """Seed every part, except those for which the user chose a seed."""
    for part in parts_of(estimator):
        values = parameters_of(part)
        if "random_state" in values and values["random_state"] in (None, _default_seed(part)):
            assign(part, {"random_state": int(seed) % 2**31})


def _default_seed(estimator: Any) -> Any:
    parameter = inspect.signature(type(estimator)).parameters.get("random_state")
    return parameter and parameter.default
