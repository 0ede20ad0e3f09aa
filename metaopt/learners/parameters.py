"""Reading, setting, validating and printing the parameters of any estimator."""

import copy
import functools
import inspect
import math
import numbers
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

import numpy as np

from metaopt.errors import UserError, unknown_name
from metaopt.own_code import code_digest

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_ALIASES = {
    "lightgbm": {
        "n_estimators": "num_iterations num_iteration n_iter num_tree num_trees num_round "
        "num_rounds nrounds num_boost_round max_iter",
        "learning_rate": "eta shrinkage_rate",
        "num_leaves": "num_leaf max_leaves max_leaf max_leaf_nodes",
        "min_child_samples": "min_data_in_leaf min_data_per_leaf min_data min_samples_leaf",
        "min_child_weight": "min_sum_hessian_in_leaf min_sum_hessian_per_leaf min_sum_hessian "
        "min_hessian",
        "min_split_gain": "min_gain_to_split",
        "subsample": "bagging_fraction sub_row bagging",
        "subsample_freq": "bagging_freq",
        "colsample_bytree": "feature_fraction sub_feature",
        "reg_alpha": "lambda_l1 l1_regularization",
        "reg_lambda": "lambda_l2 lambda l2_regularization",
        "boosting_type": "boosting boost",
    },
    "xgboost": {"learning_rate": "eta", "reg_alpha": "alpha", "reg_lambda": "lambda"},
    "catboost": {"depth": "max_depth"},
}


def parameters_of(estimator: Any, deep: bool = False) -> dict[str, Any]:
    kind: Any = type(estimator)
    if (names := _plain_parameters(kind)) is not None:
        values = {name: getattr(estimator, name) for name in names}
        if not (deep and any(hasattr(value, "get_params") for value in values.values())):
            return values
    if hasattr(estimator, "get_params"):
        return dict(estimator.get_params(deep=deep))
    return {name: value for name, value in vars(estimator).items() if not name.endswith("_")}


@functools.lru_cache(maxsize=256)
def _plain_parameters(kind: Any) -> list[str] | None:
    """The names that scikit-learn's own `get_params` would look up again on every call."""
    from sklearn.base import BaseEstimator

    is_plain = getattr(kind, "get_params", None) is BaseEstimator.get_params
    names = getattr(kind, "_get_param_names", None)  # private API; without it, fits are slower
    return names() if is_plain and inspect.ismethod(names) else None


def parameter_names(estimator: Any) -> list[str]:
    """The names that `set_parameters` takes. CatBoost lists only those that were given."""
    prefix, last = final_step(estimator)
    unlisted = inspect.signature(type(last)).parameters if library_of(last) == "catboost" else ()
    return [*parameters_of(estimator, deep=True), *(prefix + name for name in unlisted)]


def overriding_alias(estimator: Any, name: str) -> str | None:
    """Another name under which the parameter was given, so that setting `name` would not count."""
    prefix, last = final_step(estimator)
    aliases = _ALIASES.get(library_of(last), {}).get(name.removeprefix(prefix), "").split()
    return next((alias for alias in aliases if parameters_of(last).get(alias) is not None), None)


def refuse_overridden(estimator: Any, names: Iterable[str]) -> None:
    for name in names:
        if alias := overriding_alias(estimator, name):
            raise UserError(
                f"{name} would have no effect, because the estimator also has its alias {alias}. "
                f"Remove {alias} from the estimator, or set that instead."
            )


def estimator_type(estimator: Any) -> str | None:
    """scikit-learn's word for the last step, such as "classifier" or "regressor", if it has one."""
    _, last = final_step(estimator)
    try:
        return cast(str | None, last.__sklearn_tags__().estimator_type)
    except AttributeError:  # it has no tags, or a mixin without `BaseEstimator`
        return getattr(last, "_estimator_type", None)


def library_of(estimator: Any) -> str:
    return type(estimator).__module__.partition(".")[0]


def clone_with(estimator: Any, parameters: Mapping[str, Any]) -> Any:
    """An unfitted copy with some parameters changed."""
    from sklearn.base import clone

    fresh = clone(estimator) if hasattr(estimator, "get_params") else copy.deepcopy(estimator)
    if parameters:
        known = parameter_names(fresh)
        for name in parameters:
            if name not in known:
                kind = f"parameter of {type(estimator).__name__}"
                raise unknown_name(kind, name, known)
        set_parameters(fresh, clone(dict(parameters), safe=False))
    return fresh


def set_parameters(estimator: Any, parameters: Mapping[str, Any]) -> None:
    if hasattr(estimator, "set_params"):
        estimator.set_params(**parameters)
    else:
        vars(estimator).update(parameters)


def parts_of(estimator: Any) -> Iterator[Any]:
    """The estimator and its nested estimators, such as a pipeline's steps."""
    yield estimator
    for value in parameters_of(estimator, deep=True).values():
        if hasattr(value, "get_params") and not isinstance(value, type):
            yield value


def seed_parts(estimator: Any, seed: int) -> None:
    """Seed every part, except those for which the user chose a seed."""
    for part in parts_of(estimator):
        values = parameters_of(part)
        if "random_state" in values and values["random_state"] in (None, _default_seed(part)):
            set_parameters(part, {"random_state": int(seed) % 2**31})


def _default_seed(estimator: Any) -> Any:
    parameter = inspect.signature(type(estimator)).parameters.get("random_state")
    return parameter and parameter.default


def accepts(method: Any, argument: str) -> bool:
    if inspect.ismethod(method):
        return argument in _arguments_of(method.__func__)
    return argument in inspect.signature(method).parameters


@functools.lru_cache(maxsize=256)
def _arguments_of(function: Any) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)


def final_step(estimator: Any) -> tuple[str, Any]:
    """The prefix that routes `fit` arguments to a pipeline's last step, and that step."""
    prefix = ""
    while steps := getattr(estimator, "steps", None):
        name, estimator = steps[-1]
        prefix += f"{name}__"
    return prefix, estimator


def validate_parameters(estimator: Any) -> None:
    """Raise `UserError` for invalid parameters, if the estimator can check them without data."""
    for part in parts_of(estimator):
        try:
            if hasattr(part, "check_parameters"):
                part.check_parameters()
            elif hasattr(part, "_parameter_constraints") and hasattr(part, "_validate_params"):
                part._validate_params()  # private API; without it, the first fit raises the error
        except ValueError as error:
            raise UserError(str(error)) from error


def require_number(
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


def require_boolean(estimator: Any, *names: str) -> None:
    for name in names:
        if (value := getattr(estimator, name)) not in (True, False):
            raise UserError(f"{name} must be true or false, not {value!r}.")


def full_repr(value: Any) -> str:
    """An unabridged repr that is the same in every process. Journal identities hash it."""
    if isinstance(value, type):
        return f"{value.__module__}.{value.__qualname__}"
    if isinstance(value, np.ndarray | np.generic):
        return full_repr(value.tolist())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(full_repr, value))}]"
    if isinstance(value, set | frozenset):
        return f"{{{', '.join(sorted(map(full_repr, value)))}}}"
    if isinstance(value, Mapping):
        return f"{{{', '.join(sorted(f'{k!r}: {full_repr(v)}' for k, v in value.items()))}}}"
    if isinstance(value, functools.partial):
        return f"partial{full_repr([value.func, value.args, value.keywords])}"
    if isinstance(value, np.random.RandomState):
        return f"RandomState({code_digest(value.get_state())[:12]})"
    if inspect.isfunction(value):  # two lambdas share a name, so their code tells them apart
        return f"{value.__module__}.{value.__qualname__}#{code_digest(value)[:12]}"
    if hasattr(value, "fit") or (_ADDRESS.search(repr(value)) and hasattr(value, "__dict__")):
        settings = sorted(parameters_of(value).items())
        listing = ", ".join(f"{name}={full_repr(setting)}" for name, setting in settings)
        return f"{full_repr(type(value))}({listing})"
    return _ADDRESS.sub("", repr(value))
