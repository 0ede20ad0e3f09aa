"""Turn a search's trials into an Optuna study, for Optuna's plots and importances."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState

from metaopt.search.racing import DROPPED
from metaopt.search.trial import Trial
from metaopt.space import Choice, Dimension, Integer, Real, Value


def as_study(
    trials: Mapping[int, Trial], objectives: Sequence[str], space: Mapping[str, Dimension]
) -> optuna.Study:
    """`trials` are by number, and were all scored on the same splits."""
    seen: dict[str, list[Value]] = {}
    for trial in trials.values():
        for name, value in trial.candidate.values.items():
            seen.setdefault(name, []).append(_plain(value))
    distributions = {
        name: _distribution(space.get(name), values)
        for name, values in seen.items()
        if len(set(values)) > 1
    }
    scales = next(trial.scales for trial in trials.values() if not trial.error)
    directions: list[Any] = ["maximize" if each.sign > 0 else "minimize" for each in scales]
    study = optuna.create_study(directions=directions)
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        study.set_metric_names(list(objectives))
    for number, trial in trials.items():
        values = {n: _plain(v) for n, v in trial.candidate.values.items() if n in distributions}
        states = {None: TrialState.COMPLETE, DROPPED: TrialState.PRUNED}
        steps = [repr(step) for step in trial.candidate.steps]
        study.add_trial(
            optuna.trial.create_trial(
                state=states.get(trial.error, TrialState.FAIL),
                values=None if trial.error else list(trial.scores.values()),
                params=values,
                distributions={name: distributions[name] for name in values},
                user_attrs={"trial": number, "seconds": trial.seconds, "steps": steps},
            )
        )
    return study


def _distribution(dimension: Dimension | None, values: list[Any]) -> BaseDistribution:
    """It covers the values too, since a strategy may step outside the space."""
    if isinstance(dimension, Choice):
        return CategoricalDistribution([*dict.fromkeys([*map(_plain, dimension.options), *values])])
    if not all(type(value) in (int, float) for value in values):
        return CategoricalDistribution([*dict.fromkeys(values)])
    log = False
    if isinstance(dimension, Integer | Real):
        values = [*values, dimension.low, dimension.high]
        log = dimension.log and min(values) > 0
    is_whole = isinstance(dimension, Integer) and all(value == int(value) for value in values)
    return (IntDistribution if is_whole else FloatDistribution)(min(values), max(values), log=log)


def _plain(value: Any) -> Value:
    return value if isinstance(value, Value) else repr(value)
