"""What a search optimises. It holds no test data, so no strategy can see any."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from metaopt._utils import notebook
from metaopt._utils.digests import digest
from metaopt.errors import UserError, unknown_name
from metaopt.learners import get_learner
from metaopt.metrics import MetricSpec, get_metric
from metaopt.space import Candidate, Choice, Dimension, Value
from metaopt.space.space import SpelledOut
from metaopt.tasks import Task


class Problem:
    """A task, a learner, a metric, a validation scheme and a space.

    Parameters
    ----------
    task : Task
        The training data, such as `Coreference(documents)`, `Table(...)` or `OwnPairs(...)`.
    learner : str or classifier
        A learner's name, an import path, or any scikit-learn classifier.
    metric : str, Metric or callable, optional
        What to maximise: a name, a `Metric`, or a function of the key and the response. By
        default, the task's usual metric.
    folds : int
        The number of cross-validation folds. It is not used if the task has a dev set.
    space : mapping of str to Dimension, optional
        Dimensions to add to the task's and the learner's, or to replace those of the same name.
    start : mapping of str to value, optional
        Values that replace the defaults from which every strategy starts.

    Examples
    --------
    >>> import metaopt
    >>> train, test = metaopt.sample_corpus()
    >>> metaopt.Problem(metaopt.Coreference(train[:6]), "c45", "b3").validation
    '3 folds'
    """

    def __init__(
        self,
        task: Task,
        learner: Any = "c45",
        metric: MetricSpec | None = None,
        *,
        folds: int = 3,
        space: Mapping[str, Dimension] | None = None,
        start: Mapping[str, Value] | None = None,
    ) -> None:
        if not isinstance(task, Task):
            raise UserError("a Problem needs a task, such as metaopt.Coreference(documents).")
        if not isinstance(folds, int) or folds < 2:
            raise UserError(f"folds must be a whole number of at least 2, not {folds!r}.")
        self.learner, self.metric = get_learner(learner), get_metric(metric or task.usual_metric)
        self.task = task = task.for_learner(self.learner)
        self.folds = folds
        task.check_metric(self.metric)
        self.space = (task.space | self.learner.space | (space or {})).with_defaults(start or {})
        for name in {**(space or {}), **(start or {})}:
            self._check(name, self.space[name])

    def __repr__(self) -> str:
        return f"<Problem: {self.learner.name} for {self.metric.name} on {self.task!r}>"

    def _repr_html_(self) -> str:
        shown = {
            "Task": repr(self.task).strip("<>"),
            "Learner": self.learner.name,
            "Metric": self.metric.name,
            "Validation": self.validation,
        }
        return notebook.card("Problem", notebook.facts(shown), self.space._repr_html_())

    @property
    def validation(self) -> str:
        """How trials are scored by default: "dev", or for example "3 folds"."""
        return "dev" if self.task.dev else f"{self.folds} folds"

    def complete(self, candidate: Candidate) -> Candidate:
        """Return the candidate with a value for each active dimension, and for no other."""
        values = self.space.complete(candidate.values)
        for name in values.keys() & self.task.space.keys():
            self._check_value(name, values[name])
        parent = candidate.parent and self.complete(candidate.parent)
        if parent is candidate.parent and values == candidate.values:
            return candidate
        return replace(candidate, values=values, parent=parent)

    def describe(self) -> dict[str, str]:
        """Return the settings and digests that, with the seed and the code, decide a score."""
        return {
            **self.task.describe(),
            "learner": self.learner.name,
            "learner_settings": digest(self.learner),
            "metric": self.metric.name,
            "metric_settings": digest(self.metric),
            "validation": self.validation,
            "space": digest(SpelledOut(self.space)),
        }

    def _check(self, name: str, dimension: Dimension) -> None:
        """Find a wrong name or value now, not in the middle of a search."""
        if dimension.default not in dimension:
            raise UserError(
                f"{name} starts at {dimension.default!r}, outside its values ({dimension}). "
                "Start elsewhere, or give it other values in the space."
            )
        for value in dimension.extremes():
            if name.startswith("learner."):
                self.learner.starting_at({name.removeprefix("learner."): value})
            elif name in self.task.space:
                self._check_value(name, value)
            else:
                raise unknown_name("dimension", name, self.task.space)

    def _check_value(self, name: str, value: Value) -> None:
        legal = self.task.space[name]
        if isinstance(legal, Choice):
            if value not in legal:
                raise unknown_name(f"value of {name}", str(value), map(str, legal.options))
        elif not (isinstance(value, int | float) and 0 <= value <= 1):
            raise UserError(f"{name} must be a number from 0 to 1, not {value!r}.")
