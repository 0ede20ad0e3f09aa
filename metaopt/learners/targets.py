"""The form of a learner that suits the target: classes or numbers."""

import pkgutil
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from metaopt.errors import UserError
from metaopt.learners.builtin import ESTIMATORS, REGRESSORS, builtin_name, public_name
from metaopt.learners.choice import LearnerChoice
from metaopt.learners.learner import Learner
from metaopt.learners.parameters import estimator_type, full_repr, parameters_of
from metaopt.learners.spaces import usual_space
from metaopt.space import Space


def for_numbers(
    learner: Learner | LearnerChoice, loss: str = "squared", quantile: float = 0.5
) -> Learner | LearnerChoice:
    """Return the learner or choice that predicts numbers.

    A built-in one trains for the `loss`: "squared", "absolute", "quantile", "log" or "relative".
    Any other regressor keeps its own.
    """

    def regressor(each: Learner) -> Learner:
        key = builtin_name(each.estimator)
        if key and (twin := REGRESSORS.get(key, key)) in REGRESSORS.values():
            return _converted(each, twin, loss=loss, quantile=quantile)
        if estimator_type(each.estimator) == "classifier":
            raise UserError(
                f"{each.name} predicts classes, and the target is numbers. Choose auto, boosting, "
                'bagging, kernel, linear, network or a regressor, or set target="classes".'
            )
        return each if each.predicts_numbers else replace(each, predicts_numbers=True)

    return _mapped(regressor, learner)


def for_classes(learner: Learner | LearnerChoice) -> Learner | LearnerChoice:
    """Return the learner or choice that predicts classes."""

    def classifier(each: Learner) -> Learner:
        for twin, key in REGRESSORS.items():
            if builtin_name(each.estimator) == key:
                return _converted(each, twin)
        if each.predicts_numbers:
            raise UserError(
                f"{each.name} predicts numbers, and the target is classes. Choose a classifier, "
                'or set target="numbers" for a table.'
            )
        return each

    return _mapped(classifier, learner)


def _converted(learner: Learner, key: str, **settings: Any) -> Learner:
    """The built-in estimator `key`, with whatever the user changed in the learner."""
    old, new = learner.estimator, pkgutil.resolve_name(ESTIMATORS[key])()
    defaults, known = parameters_of(type(old)()), parameters_of(new)
    changed = {
        k: v for k, v in parameters_of(old).items() if full_repr(v) != full_repr(defaults[k])
    }
    if lost := sorted(changed.keys() - known.keys() - {"loss", "quantile"}):
        raise UserError(f"{learner.name} has no {lost[0]} for this kind of target. Leave it out.")
    new.set_params(**{k: v for k, v in (changed | settings).items() if k in known})

    before, after = usual_space(old), usual_space(new)
    space = {name: each for name, each in learner.space.items() if each != before.get(name)}
    kept = [name for name in after if name in learner.space or name not in before]
    space = {name: after[name] for name in kept} | space
    is_renamed = learner.name != public_name(builtin_name(old) or "")
    return Learner(learner.name if is_renamed else public_name(key), new, Space(space))


def _mapped(
    change: Callable[[Learner], Learner], learner: Learner | LearnerChoice
) -> Learner | LearnerChoice:
    if isinstance(learner, Learner):
        return change(learner)
    return LearnerChoice(learner.name, [change(each) for each in learner.learners.values()])
