"""From whatever a user calls a learner to a `Learner`."""

from typing import Any

from metaopt._utils.registry import Registry
from metaopt.errors import UserError
from metaopt.learners.builtin import ESTIMATORS, builtin_name
from metaopt.learners.learner import Learner
from metaopt.learners.parameters import parameters_of
from metaopt.learners.routing import final_step

LEARNERS = Registry(
    "learner", "metaopt.learners", {name: f"metaopt.learners.named:{name}" for name in ESTIMATORS}
)


def get_learner(spec: Any, /, **parameters: Any) -> Learner:
    """The learner for a name, an import path, a classifier or a pipeline.

    `parameters` are where a search starts; those outside the learner's space stay fixed.
    """
    found = LEARNERS.load(spec) if isinstance(spec, str) else spec
    if isinstance(found, type) or (callable(found) and not hasattr(found, "fit")):
        found, parameters = _build(found, parameters)
    if isinstance(found, Learner):
        learner = found
    elif name := builtin_name(found):
        learner = get_learner(name, **parameters_of(found))
    else:
        is_name = isinstance(spec, str) and "." not in spec and ":" not in spec
        learner = Learner(spec if is_name else type(final_step(found)[1]).__name__, found)
    return learner.starting_at(parameters)


def _build(factory: Any, parameters: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """What a class or function makes, and the parameters that are still to be set."""
    try:
        return factory(), parameters
    except TypeError:
        pass  # it has required arguments
    try:
        return factory(**parameters), {}
    except TypeError as error:
        raise UserError(
            f"cannot make a learner from {getattr(factory, '__name__', factory)}: {error}. Give it "
            "as a parameter, or name a function that returns the finished classifier."
        ) from error
