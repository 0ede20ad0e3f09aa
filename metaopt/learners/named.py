"""`get_learner`: a `Learner` from a name, an import path or an estimator."""

import difflib
import pkgutil
from contextlib import suppress
from dataclasses import replace
from typing import Any

from metaopt._utils.registry import Registry
from metaopt.errors import UserError, notify
from metaopt.learners.builtin import ESTIMATORS, REGRESSORS, builtin_name, public_name
from metaopt.learners.learner import Learner
from metaopt.learners.parameters import final_step, parameters_of
from metaopt.learners.spaces import usual_space

LEARNERS = Registry(
    "learner",
    "metaopt.learners",
    {public_name(key): ESTIMATORS[public_name(key)] for key in ESTIMATORS},
)


def get_learner(spec: Any, /, **parameters: Any) -> Learner:
    """Make a `Learner` from a name, an import path or an estimator.

    Parameters
    ----------
    spec : str, estimator, Learner or callable
        A name such as "c45", an import path such as "sklearn.svm:SVC", an estimator or pipeline, a
        `Learner`, or a class or function that returns one of the last two.
    **parameters
        Estimator parameters. A search starts from those in the learner's space, and the others stay
        fixed.

    Returns
    -------
    Learner

    Examples
    --------
    >>> get_learner("c45", confidence=0.1).space["learner.confidence"].default
    0.1
    """
    found = LEARNERS.load(spec) if isinstance(spec, str) else spec
    if isinstance(spec, str) and spec in REGRESSORS and "target_transform" in parameters:
        found = pkgutil.resolve_name(ESTIMATORS[REGRESSORS[spec]])
    if isinstance(found, type) or (callable(found) and not hasattr(found, "fit")):
        found, parameters = _build(found, parameters)
    if not isinstance(found, Learner):
        is_name = isinstance(spec, str) and "." not in spec and ":" not in spec
        name = public_name(builtin_name(found) or "") or type(final_step(found)[1]).__name__
        learner = Learner(spec if is_name else name, found)
        found = replace(learner, space=usual_space(found))
    return found.starting_at(parameters)


def _build(factory: Any, parameters: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Call a class or function. Return its result, and the parameters that are not yet set."""
    try:
        built = factory()
    except TypeError:
        further = parameters  # it has required arguments
    else:
        if not (further := parameters and _further_keywords(factory, built, parameters)):
            return built, parameters
    try:
        return factory(**further), {k: v for k, v in parameters.items() if k not in further}
    except TypeError as error:
        raise UserError(
            f"cannot make a learner from {getattr(factory, '__name__', factory)}: {error}. Give it "
            "as a parameter, or name a function that returns the classifier."
        ) from error


def _further_keywords(factory: Any, built: Any, parameters: dict[str, Any]) -> dict[str, Any]:
    """The parameters that the classifier does not list, but that its class or function takes."""
    known = parameters_of(built.estimator if isinstance(built, Learner) else built, deep=True)
    further = {}
    for name in (name for name in parameters if name not in known):
        with suppress(TypeError):
            trial = factory(**{name: parameters[name]})
            # A copy of a scikit-learn classifier keeps only the parameters that it lists.
            is_copied = isinstance(factory, type) and hasattr(trial, "get_params")
            if not is_copied or name in parameters_of(trial):
                further[name] = parameters[name]
    for name in further:
        for similar in difflib.get_close_matches(name, known, n=1, cutoff=0.9):
            notify(f"{name!r} is passed on to the learner unchecked. Did you mean {similar!r}?")
    return further
