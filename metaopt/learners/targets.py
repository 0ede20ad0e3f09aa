"""The form of a learner that suits the target: classes or numbers."""

from collections.abc import Callable
from dataclasses import replace

from metaopt.errors import UserError
from metaopt.learners.builtin import builtin_name
from metaopt.learners.choice import LearnerChoice
from metaopt.learners.learner import Learner
from metaopt.learners.parameters import estimator_type


def for_numbers(
    learner: Learner | LearnerChoice, loss: str = "squared", quantile: float = 0.5
) -> Learner | LearnerChoice:
    """Return the learner or choice that predicts numbers."""

    def regressor(each: Learner) -> Learner:
        if builtin_name(each.estimator) or estimator_type(each.estimator) == "classifier":
            raise UserError(
                f"{each.name} predicts classes, and the target is numbers. Choose auto, boosting, "
                'bagging, kernel, linear or a regressor, or set target="classes".'
            )
        return replace(each, predicts_numbers=True)

    return _mapped(regressor, learner)


def for_classes(learner: Learner | LearnerChoice) -> Learner | LearnerChoice:
    """Return the learner or choice that predicts classes."""

    def classifier(each: Learner) -> Learner:
        if each.predicts_numbers:
            raise UserError(
                f"{each.name} predicts numbers, and the target is classes. Choose a classifier, "
                'or set target="numbers" for a table.'
            )
        return each

    return _mapped(classifier, learner)


def _mapped(
    change: Callable[[Learner], Learner], learner: Learner | LearnerChoice
) -> Learner | LearnerChoice:
    if isinstance(learner, Learner):
        return change(learner)
    return LearnerChoice(learner.name, [change(each) for each in learner.learners.values()])
