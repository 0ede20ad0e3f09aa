"""Several learners in one search space, so that the learner is a dimension of the search."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from metaopt.errors import UserError, unknown_name
from metaopt.learners.learner import Learner
from metaopt.learners.named import get_learner
from metaopt.space import Choice, Dimension, Space

AUTO = "auto"
AUTOMATIC = ("bagging", "boosting", "kernel", "logistic", "network")
NAME = "learner.name"


class LearnerChoice:
    """`learner.name` chooses a learner, and `learner.NAME.PARAMETER` sets that one's parameters."""

    def __init__(self, name: str, learners: Sequence[Learner]) -> None:
        self.name, self.learners = name, {each.name: each for each in learners}
        if not learners or len(self.learners) < len(learners):
            raise UserError(
                f"a list of learners needs at least one, each with its own name, not "
                f"{[each.name for each in learners]}. Name one with Learner(name, classifier)."
            )
        dimensions: dict[str, Dimension] = {
            NAME: Choice(list(self.learners), default=learners[0].name)
        }
        for each in learners:
            for parameter, dimension in each.space.items():
                when = {qualified(k, each.name): allowed for k, allowed in dimension.when.items()}
                when[NAME] = [each.name]
                dimensions[qualified(parameter, each.name)] = replace(dimension, when=when)
        self.space = Space(dimensions)

    def __repr__(self) -> str:
        return f"LearnerChoice({self.name!r}, {list(self.learners.values())!r})"


def learner_or_choice(spec: Any) -> Learner | LearnerChoice:
    """Make a choice of "auto" or of a list of learners, and a learner of anything else."""
    if isinstance(spec, LearnerChoice):
        return spec
    if isinstance(spec, str) and spec == AUTO:
        return LearnerChoice(AUTO, [get_learner(name) for name in AUTOMATIC])
    if isinstance(spec, list | tuple):
        learners = [get_learner(each) for each in spec]
        return LearnerChoice(" or ".join(each.name for each in learners), learners)
    return get_learner(spec)


def alternatives(learner: Learner | LearnerChoice) -> list[Learner]:
    return [learner] if isinstance(learner, Learner) else list(learner.learners.values())


def chosen(
    learner: Learner | LearnerChoice, parameters: Mapping[str, Any]
) -> tuple[Learner, dict[str, Any]]:
    """Return the learner that the values of the `learner` group select, and its parameters."""
    if isinstance(learner, Learner):
        return learner, dict(parameters)
    name = parameters.get("name") or next(iter(parameters)).rpartition(".")[0]
    if name not in learner.learners:
        raise unknown_name(f"learner of {learner.name}", str(name), learner.learners)
    own = {k.removeprefix(f"{name}."): value for k, value in parameters.items() if k != "name"}
    return learner.learners[name], own


def qualified(dimension: str, learner: str) -> str:
    """Return the name that a learner's own dimension has in a choice."""
    return f"learner.{learner}.{dimension.removeprefix('learner.')}"
