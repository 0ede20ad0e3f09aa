"""Reading, setting and seeding the parameters of any estimator."""

import copy
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

from metaopt.errors import unknown_name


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


def seed_parts(estimator: Any, seed: int) -> None:
    """Seed every part, except those for which the user chose a seed."""
    for part in parts_of(estimator):
        values = parameters_of(part)
        if "random_state" in values and values["random_state"] in (None, _default_seed(part)):
            assign(part, {"random_state": int(seed) % 2**31})


def _default_seed(estimator: Any) -> Any:
    parameter = inspect.signature(type(estimator)).parameters.get("random_state")
    return parameter and parameter.default
