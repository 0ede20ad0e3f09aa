"""Build learners and dimensions from the `space` tables of an experiment file."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from metaopt.errors import UserError
from metaopt.experiment.schema import DimensionEntry, LearnerEntry
from metaopt.learners import Learner, get_learner
from metaopt.learners.choice import AUTO, LearnerChoice, alternatives, chosen, learner_or_choice
from metaopt.learners.parameters import parameters_of
from metaopt.search.problem import without_usual_space
from metaopt.space import Choice, Dimension, Integer, Real, Space

Convert = Callable[[str, Any], Any]  # a dimension's name and a value of the file, to Python's

_PREFIX = "learner."


def learner_of(entry: LearnerEntry) -> Learner | LearnerChoice:
    """Build the entry's learner, with its settings as defaults and its space applied."""
    if entry.name == AUTO:
        if entry.settings or entry.space:
            raise UserError(
                '"auto" has no settings of its own. Set those of one of its learners in [start] or '
                "[space], as learner.boosting.num_leaves."
            )
        return LearnerChoice(entry.title, alternatives(learner_or_choice(entry.among or AUTO)))
    if entry.among:
        raise UserError(f'among needs name = "auto", not {entry.name!r}.')
    learner = _with_settings(entry)
    learner = without_usual_space(learner) if entry.space else learner
    current, convert = parameters_of(learner.estimator, deep=True), partial(option, learner)
    own = {}
    for name, values in entry.space.items():
        key = _PREFIX + name
        when = values.when and {_PREFIX + other: allowed for other, allowed in values.when.items()}
        old = None if entry.replace_space else learner.space.get(key)
        own[key] = dimension(key, values.model_copy(update={"when": when}), old, convert)
        if name in current:
            own[key] = own[key].preferring(old.default if old else _as_tuple(current[name]))
        for value in own[key].extremes():
            learner.starting_at({name: value})  # raises for a wrong name or value
    space = Space(own) if entry.replace_space else learner.space | own
    return replace(learner, name=entry.title, space=space)


def _with_settings(entry: LearnerEntry) -> Learner:
    try:
        plain = get_learner(entry.name)
    except UserError:  # it has required arguments
        return get_learner(entry.name, **entry.settings)
    settings = {name: _setting(plain, name, value) for name, value in entry.settings.items()}
    # A further keyword of the learner, such as LightGBM's max_bin, exists only once it is given.
    known = parameters_of(plain.estimator, deep=True).keys() | settings.keys()
    for name in sorted(entry.space.keys() - known):
        key = _PREFIX + name
        settings[name] = dimension(key, entry.space[name], None, partial(option, plain)).default
    return get_learner(entry.name, **settings)


def _setting(learner: Learner, name: str, value: Any) -> Any:
    """A list stays a list, unless the learner wants a tuple or it is one of several options."""
    is_searched = _PREFIX + name in learner.space
    if isinstance(value, list) and not is_searched and _accepts(learner, name, value):
        return value
    converted = option(learner, _PREFIX + name, value)
    return converted if converted is None or _accepts(learner, name, converted) else value


def option(learner: Learner | LearnerChoice, name: str, value: Any) -> Any:
    """TOML has no tuples and no None. "none" stays text for a parameter that takes such text."""
    if name.startswith(_PREFIX) and value in ("none", "None"):
        learner, parameters = chosen(learner, {name.removeprefix(_PREFIX): value})
        (parameter,) = parameters
        current = parameters_of(learner.estimator, deep=True)
        takes_text = parameter not in current or isinstance(current[parameter], str)
        if not takes_text or not _accepts(learner, parameter, value):
            return None
    return _as_tuple(value)


def _accepts(learner: Learner, name: str, value: Any) -> bool:
    """Whether the value passes the checks, if any, that the learner makes before it sees data."""
    if name not in parameters_of(learner.estimator, deep=True):
        return True
    with suppress(UserError):
        learner.starting_at({name: value})
        return True
    return False


def _as_tuple(value: Any) -> Any:
    return tuple(map(_as_tuple, value)) if isinstance(value, list) else value


def dimensions(
    table: Mapping[str, DimensionEntry], known: Space, learner: Learner | LearnerChoice
) -> dict[str, Dimension]:
    convert = partial(option, learner)
    return {n: dimension(n, values, known.get(n), convert) for n, values in table.items()}


def dimension(
    name: str, values: DimensionEntry, old: Dimension | None, convert: Convert
) -> Dimension:
    """Build a dimension. It inherits the conditions of `old`."""
    when = old.when if old else {}
    if values.when is not None:
        when = {n: [convert(n, each) for each in allowed] for n, allowed in values.when.items()}
    low, high = values.low, values.high
    result: Dimension
    if values.options is not None and low is None and high is None:
        options = [convert(name, each) for each in values.options]
        if not all(map(_is_plain, options)):
            raise UserError(f"{name}: a list among the options may not hold a table or a date.")
        result = Choice(options, when=when)
    elif values.options is None and low is not None and high is not None:
        whole = isinstance(low, int) and isinstance(high, int) and not isinstance(old, Real)
        result = (Integer if whole else Real)(low, high, log=values.log, when=when)
    else:
        raise UserError(f"{name}: give either a list of options, or both low and high.")
    if values.default is None:
        return result
    if (start := convert(name, values.default)) not in result:
        raise UserError(f"{name}: the default {values.default!r} is outside its values ({result}).")
    return replace(result, default=start)


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, int | float | str)
