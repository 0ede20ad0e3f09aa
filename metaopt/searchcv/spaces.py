"""Turn what `GridSearchCV` and `RandomizedSearchCV` take as a space into a `Learner`."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sklearn.base import clone
from sklearn.utils import check_random_state

from metaopt.errors import UserError
from metaopt.learners import Learner
from metaopt.learners.builtin import builtin_name
from metaopt.learners.parameters import final_step, full_repr, refuse_overridden
from metaopt.learners.spaces import usual_space
from metaopt.space import GROUPS, Choice, Dimension, Real, Space, Value, as_dimension

_DRAWS = 200
_WHICH_DICT = "learner.space"
_OTHER_GROUPS = tuple(f"{group}." for group in GROUPS if group != "learner")


@dataclass(frozen=True, repr=False, eq=False)
class EstimatorLearner(Learner):
    """Any estimator, with the dimensions of its parameters.

    A candidate holds only plain values. An option such as a tuple or a pipeline's step is therefore
    searched as a label, which `objects` maps back to it.
    """

    parameters: dict[str, str] = field(default_factory=dict)  # by the name of the dimension
    objects: dict[str, dict[Value, Any]] = field(default_factory=dict)
    is_seeded: bool = False

    def __post_init__(self) -> None:
        """Unlike other learners it may be any estimator, and a dimension may name a new step's."""

    def __repr__(self) -> str:
        return f"{super().__repr__()}, {full_repr(self.objects)}, {self.is_seeded}"

    def params(self, values: Mapping[str, Value]) -> dict[str, Any]:
        """The keywords of `set_params` for a candidate's values."""
        return {
            parameter: self.objects.get(name, {}).get(values[name], values[name])
            for name, parameter in self.parameters.items()
            if name in values
        }

    def build(self, values: Mapping[str, Value], seed: int) -> Any:
        estimator = clone(self.estimator).set_params(**clone(self.params(values), safe=False))
        if self.is_seeded:  # each part differently, or an ensemble of like parts would not vary
            settings = estimator.get_params().items()
            unset = [k for k, v in settings if v is None and k.split("__")[-1] == "random_state"]
            estimator.set_params(**{name: seed + place for place, name in enumerate(unset)})
        return estimator


def read_space(
    estimator: Any, space: Any, *, in_order: bool, is_seeded: bool
) -> tuple[EstimatorLearner, dict[str, Any]]:
    """Return the learner, and the dimensions of `space` that are not the estimator's parameters.

    A list starts at the estimator's own value if it has that, but `in_order` at its first option.
    """
    dicts = _as_dicts(usual_space(estimator) if space is None else space)
    refuse_overridden(estimator, [_bare(name) for each in dicts for name in each])
    usual = estimator.get_params()
    others: dict[str, Any] = {}
    dimensions: dict[str, Dimension] = {}
    parameters, objects = {}, {}
    if len(dicts) > 1:
        dimensions[_WHICH_DICT] = Choice(range(len(dicts)))
    for number, each in enumerate(dicts):
        prefix = f"learner.{number}." if len(dicts) > 1 else "learner."
        others |= {k: v for k, v in each.items() if k.startswith(_OTHER_GROUPS)}
        given = {_bare(k): _dimension(v, k) for k, v in each.items() if k not in others}
        # The order of `ParameterGrid`, but a condition must come before what depends on it.
        free = sorted(name for name in given if not given[name].when)
        for parameter in dict.fromkeys([*free, *given]):
            name, dimension = prefix + parameter, given[parameter]
            when = {
                prefix + _bare(k): _labels_in(given.get(_bare(k)), v)
                for k, v in dimension.when.items()
            }
            when |= {_WHICH_DICT: [number]} if len(dicts) > 1 else {}
            is_list = isinstance(dimension, Choice)
            if parameter in usual and not (dimension.has_given_default or (is_list and in_order)):
                dimension = _starting_at(usual[parameter], dimension)
            if isinstance(dimension, Choice):
                labels = _labels(dimension.options)
                objects[name] = dict(zip(labels, dimension.options, strict=True))
                start = [*_labels_in(dimension, [dimension.default]), labels[0]][0]
                dimension = Choice(labels, default=start)
            dimensions[name], parameters[name] = replace(dimension, when=when), parameter
    title = builtin_name(estimator) or type(final_step(estimator)[1]).__name__
    learner = EstimatorLearner(
        title, clone(estimator), Space(dimensions), parameters, objects, is_seeded
    )
    for number in range(len(dicts)):
        try:
            learner.build(learner.space.complete({_WHICH_DICT: number} if number else {}), 0)
        except ValueError as error:
            raise UserError(f"the space does not suit the estimator. {error}") from error
    return learner, others


def _as_dicts(space: Any) -> list[Mapping[str, Any]]:
    dicts = list(space) if isinstance(space, list | tuple) else [space]
    if not dicts or not all(
        isinstance(d, Mapping) and all(isinstance(k, str) for k in d) for d in dicts
    ):
        raise UserError(
            f"the space is {space!r:.60}. Give a dict from the names of parameters to lists or "
            "distributions, or a list of such dicts."
        )
    return dicts


def _dimension(values: Any, name: str) -> Dimension:
    """`RandomizedSearchCV` takes anything with `rvs`. Without quantiles, a sample stands for it."""
    if hasattr(values, "rvs") and not hasattr(values, "ppf"):
        state = check_random_state(0)
        values = [values.rvs(random_state=state) for _ in range(_DRAWS)]
    return as_dimension(values, name)


def _starting_at(value: Any, dimension: Dimension) -> Dimension:
    """The dimension with the default `value`, if it has that."""
    if isinstance(dimension, Choice):
        return replace(dimension, default=value) if _labels_in(dimension, [value]) else dimension
    if type(value) not in (int, float):
        return dimension
    return dimension.preferring(float(value) if isinstance(dimension, Real) else value)


def _bare(name: str) -> str:
    return name.removeprefix("learner.")


def _labels(options: Sequence[Any]) -> list[Value]:
    """Distinct plain values. To an estimator, 1, 1.0 and True may differ, though they are equal."""
    labels: dict[Value, None] = {}
    for number, option in enumerate(options):
        label = option
        is_plain = option is None or type(option) in (bool, int, float, str)
        if (
            not is_plain
            or (type(option) is float and not math.isfinite(option))
            or option in labels
        ):
            label = re.sub(r" at 0x\w+", "", " ".join(repr(option).split()))
        labels[f"{label} #{number}" if label in labels else label] = None
    return list(labels)


def _labels_in(dimension: Dimension | None, values: Sequence[Any]) -> list[Value]:
    """The labels of those `values` that are options."""
    if not isinstance(dimension, Choice):
        return list(values)
    labels = dict(
        zip(map(full_repr, dimension.options[::-1]), _labels(dimension.options)[::-1], strict=True)
    )
    return [labels[text] for text in map(full_repr, values) if text in labels]
