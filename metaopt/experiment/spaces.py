"""Build learners and dimensions from the `space` tables of an experiment file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from metaopt.errors import UserError
from metaopt.experiment.schema import LearnerEntry, Values
from metaopt.learners import Learner, get_learner
from metaopt.learners.parameters import parameters_of
from metaopt.space import Choice, Dimension, Integer, Real, Space


def learner_of(entry: LearnerEntry) -> Learner:
    """Build the entry's learner, with its settings as defaults and its space applied."""
    learner = get_learner(entry.name, **entry.settings)
    current = parameters_of(learner.estimator, deep=True)
    own = {}
    for name, values in entry.space.items():
        key = f"learner.{name}"
        when = values.when and {
            f"learner.{other}": allowed for other, allowed in values.when.items()
        }
        old = None if entry.replace_space else learner.space.get(key)
        own[key] = dimension(key, values.model_copy(update={"when": when}), old, current.get(name))
        for value in own[key].extremes():
            learner.starting_at({name: value})  # raises for a wrong name or value
    space = Space(own) if entry.replace_space else learner.space | own
    return replace(learner, name=entry.title, space=space)


def dimensions(table: Mapping[str, Values], known: Space) -> dict[str, Dimension]:
    return {name: dimension(name, values, known.get(name)) for name, values in table.items()}


def dimension(name: str, values: Values, old: Dimension | None, start: Any = None) -> Dimension:
    """Build a dimension. It inherits the conditions of `old`, and its default if that is valid."""
    when = values.when if values.when is not None else old.when if old else {}
    low, high = values.low, values.high
    result: Dimension
    if values.options is not None and low is None and high is None:
        result = Choice(values.options, default=None, when=when)
    elif values.options is None and low is not None and high is not None:
        whole = isinstance(low, int) and isinstance(high, int) and not isinstance(old, Real)
        result = (Integer if whole else Real)(low, high, log=values.log, default=None, when=when)
    else:
        raise UserError(f"{name}: give either a list of options, or both low and high.")
    if values.default is not None and values.default not in result:
        raise UserError(f"{name}: the default {values.default!r} is outside its values ({result}).")
    starts = [values.default, old.default if old else start, *result.extremes()]
    return replace(result, default=next(value for value in starts if value in result))
