"""What a search optimises. It holds no test data, so no strategy can see any."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from metaopt._utils import notebook
from metaopt._utils.digests import digest
from metaopt._utils.formatting import counted
from metaopt.errors import UserError, unknown_name
from metaopt.learners.choice import alternatives, chosen, learner_or_choice
from metaopt.learners.parameters import parameters_of
from metaopt.metrics import MetricSpec, get_metric
from metaopt.search.decoding_grid import DecodingGrid
from metaopt.search.objectives import Objectives
from metaopt.space import Candidate, Choice, Dimension, Value, as_dimension
from metaopt.space.candidate import Values
from metaopt.space.space import SpelledOut
from metaopt.tasks import Task, decoding
from metaopt.tasks.splitters import GivenFolds, Splitter, is_splitter


class Facts(NamedTuple):
    """What a strategy may know of a problem, to choose where it starts."""

    learner: str
    rows: int  # of the training data; 0 if the task does not say
    columns: int
    classes: int
    positive_share: float
    has_pairs: bool  # whether rows are pairs, which are decoded into clusters


class Problem:
    """A task, a learner, a metric, a validation scheme and a space.

    Parameters
    ----------
    task : Task
        The training data, such as `Coreference(documents)`, `Table(...)` or `OwnPairs(...)`.
    learner : str, classifier or list
        A learner's name, an import path, or any scikit-learn classifier. With a list of these, or
        "auto" for the strongest built-in ones, the learner is a dimension of the search.
    metric : str, Metric or callable, optional
        What to maximise: a name, a `Metric`, or a function of the key and the response. By
        default, the task's usual metric.
    objectives : list, optional
        Further metrics to maximise, or "features" to minimise the number of features. The result
        then has a `front`.
    folds : int, splitter or list
        The number of cross-validation folds, which is not used if the task has a dev set. A
        scikit-learn splitter, or a list of (train, test) indices, divides a table's rows or a
        corpus's documents.
    repeats : int
        How often the data is divided into folds, each time differently. Scores pool all repeats.
    space : mapping of str to Dimension, list or distribution, optional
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

    failures_to_give_up: float = 5  # a search ends if so many trials fail before any succeeds
    own_trainer: Any = None  # a subclass of `Trainer`, to use in its place

    def __init__(
        self,
        task: Task,
        learner: Any = "c45",
        metric: MetricSpec | None = None,
        *,
        objectives: Sequence[MetricSpec] | None = None,
        folds: int | Splitter = 3,
        repeats: int = 1,
        space: Mapping[str, Any] | None = None,
        start: Mapping[str, Value] | None = None,
    ) -> None:
        if not isinstance(task, Task):
            raise UserError("a Problem needs a task, such as metaopt.Coreference(documents).")
        if not (folds >= 2 if isinstance(folds, int) else is_splitter(folds)):
            raise UserError(
                f"folds must be a whole number of at least 2, or a splitter, not {folds!r}."
            )
        if not isinstance(repeats, int) or repeats < 1:
            raise UserError(f"repeats must be a whole number of at least 1, not {repeats!r}.")
        self.learner = learner_or_choice(learner)
        self.metric = get_metric(metric or task.usual_metric)
        self.objectives = Objectives.of(self.metric, metric or task.usual_metric, objectives or ())
        self.given_folds: GivenFolds | None = None
        if not isinstance(folds, int):
            if task.dev or repeats > 1:
                raise UserError("a splitter makes all splits. Leave out the dev set and repeats.")
            task, self.given_folds = task.divided_by(folds)
            folds = len(self.given_folds.sides)
        for each in alternatives(self.learner):
            task = task.for_learner(each)
        self.task, self.folds, self.repeats = task, folds, repeats
        for measure in (self.metric, *self.objectives.metrics.values()):
            task.check_metric(measure)
        optional = decoding.optional_dimensions(task)
        self._allowed = task.space | optional
        started = {n: optional[n] for n, value in (start or {}).items() if _needs(task, n, value)}
        self.space = task.space | started | self.learner.space
        self.space |= {name: self._dimension(name, each) for name, each in (space or {}).items()}
        self.space = self.space.with_defaults(start or {})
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
        if self.given_folds:
            return f"{counted(self.folds, 'fold')} by {self.given_folds.name}"
        repeats = f", {self.repeats} times" if self.repeats > 1 else ""
        return "dev" if self.task.dev else f"{self.folds} folds{repeats}"

    @property
    def facts(self) -> Facts:
        task = self.task
        size = task.n_rows, len(task.columns), max(len(task.class_shares), 2)
        has_pairs = "decoding.decoder" in task.space
        return Facts(self.learner.name, *size, task.positive_share, has_pairs)

    @cached_property
    def decoding_grid(self) -> DecodingGrid:
        return DecodingGrid.of(self.task, self.space)

    def complete(self, candidate: Candidate) -> Candidate:
        """Return the candidate with a value for each active dimension, and for no other."""
        values = candidate.values
        optional = {n: values[n] for n in values.keys() - self.space.keys() & self._allowed.keys()}
        if optional:
            usual = {name: value for name, value in values.items() if name not in optional}
            values = Values({**self.space.complete(usual), **dict(sorted(optional.items()))})
        else:
            values = self.space.complete(values)
        for name in values.keys() & self._allowed.keys():
            self._check_value(name, values[name])
        parent = candidate.parent and self.complete(candidate.parent)
        if parent is candidate.parent and values == candidate.values:
            return candidate
        return replace(candidate, values=values, parent=parent)

    def describe(self) -> dict[str, str]:
        """Return the settings and digests that, with the seed and the code, decide a score."""
        optional = {"folds": digest(self.given_folds)} if self.given_folds else {}
        if self.objectives.are_several:
            optional["objectives"] = ", ".join(self.objectives.names)
            optional["objective_settings"] = digest(self.objectives)
        return {
            **self.task.describe(),
            "learner": self.learner.name,
            "learner_settings": digest(self.learner),
            "metric": self.metric.name,
            "metric_settings": digest(self.metric),
            "validation": self.validation,
            "space": digest(SpelledOut(self.space)),
            **optional,
        }

    def _dimension(self, name: str, values: Any) -> Dimension:
        """Without a default, a learner's parameter starts at the value that the learner has."""
        dimension = as_dimension(values, name)
        if dimension.has_given_default or name in self.space or not name.startswith("learner."):
            return dimension
        learner, (parameter,) = chosen(self.learner, {name.removeprefix("learner."): None})
        own = parameters_of(learner.estimator, deep=True)
        is_plain = parameter in own and isinstance(own[parameter], Value | tuple)
        return dimension.preferring(own[parameter]) if is_plain else dimension

    def _check(self, name: str, dimension: Dimension) -> None:
        """Find a wrong name or value now, not in the middle of a search."""
        if dimension.default not in dimension:
            raise UserError(
                f"{name} starts at {dimension.default!r}, outside its values ({dimension}). "
                "Start elsewhere, or give it other values in the space."
            )
        for value in dimension.extremes():
            if name.startswith("learner."):
                learner, parameters = chosen(self.learner, {name.removeprefix("learner."): value})
                learner.starting_at(parameters)
            elif name in self._allowed:
                self._check_value(name, value)
            else:
                raise unknown_name("dimension", name, self.task.space)

    def _check_value(self, name: str, value: Value) -> None:
        legal = self._allowed[name]
        if isinstance(legal, Choice):
            if value not in legal:
                raise unknown_name(f"value of {name}", str(value), map(str, legal.options))
        elif name not in self.task.space:
            if not isinstance(value, int | float):
                raise UserError(f"{name} must be a number, not {value!r}.")
        elif not (isinstance(value, int | float) and 0 <= value <= 1):
            raise UserError(f"{name} must be a number from 0 to 1, not {value!r}.")


def _needs(task: Task, name: str, start: Value) -> bool:
    """Whether a starting value needs one of the task's optional dimensions."""
    is_usual = name in task.space and start in task.space[name]
    return not is_usual and name in decoding.optional_dimensions(task)
