"""What a search optimises. It holds no test data, so no strategy can see any."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar, cast

from metaopt._utils import notebook
from metaopt._utils.digests import digest
from metaopt._utils.formatting import counted
from metaopt.errors import UserError, unknown_name
from metaopt.learners import Learner
from metaopt.learners.builtin import builtin_name
from metaopt.learners.choice import AUTO, LearnerChoice, alternatives, chosen, learner_or_choice
from metaopt.learners.parameters import parameters_of
from metaopt.learners.spaces import usual_space
from metaopt.learners.targets import for_classes, for_numbers
from metaopt.metrics import MetricSpec, get_metric
from metaopt.metrics.losses import NumericLoss
from metaopt.search.decoding_grid import Decodings
from metaopt.search.objectives import Objectives
from metaopt.search.splits import Splits
from metaopt.search.task_trainer import TaskTrainer
from metaopt.search.trainer import Trainer
from metaopt.search.usual_folds import Folds, usual_folds
from metaopt.space import Candidate, Choice, Dimension, Real, Space, Value, as_dimension
from metaopt.space.candidate import Values
from metaopt.tasks import Task, TrainingData
from metaopt.tasks.decoding import THRESHOLD, TUNED_NAME
from metaopt.tasks.splitters import GivenFolds, Splitter, is_splitter

L = TypeVar("L", bound=Learner | LearnerChoice)


class Facts(NamedTuple):
    """What a strategy may know of a problem, to choose where it starts."""

    learner: str
    rows: int  # of the training data; 0 if the task does not say
    columns: int
    classes: int  # 0 if the label holds numbers
    positive_share: float
    has_pairs: bool  # whether rows are pairs, which are decoded into clusters


def without_usual_space(learner: L) -> L:
    """The user's dimensions for a library's estimator replace the usual ones."""
    if isinstance(learner, LearnerChoice) or builtin_name(learner.estimator):
        return learner
    is_usual = learner.space == usual_space(learner.estimator)
    return replace(learner, space=Space()) if is_usual else learner


class Problem:
    """A task, a learner, a metric, a validation scheme and a space.

    Parameters
    ----------
    task : Task
        The training data, such as `Coreference(documents)`, `Table(...)` or `OwnPairs(...)`.
    learner : str, estimator or list
        A learner's name, an import path, or any scikit-learn estimator. With a list of these, or
        "auto" for the strongest built-in ones, the learner is a dimension of the search.
    metric : str, Metric or callable, optional
        What to optimise: a name, a `Metric`, or a function of the key and the response. By
        default, the task's usual metric.
    objectives : list, optional
        Further metrics, or "features" to minimise the number of features. The result
        then has a `front`.
    folds : int, splitter or list, optional
        The number of cross-validation folds, which is not used if the task has a dev set. A
        scikit-learn splitter, or a list of (train, test) indices, divides a table's rows or a
        corpus's documents. By default it follows from the size of the data, and large data is
        scored on one fold only.
    repeats : int, optional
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

    def __init__(
        self,
        task: TrainingData,
        learner: Any = AUTO,
        metric: MetricSpec | None = None,
        *,
        objectives: Sequence[MetricSpec] | None = None,
        folds: int | Splitter | None = None,
        repeats: int | None = None,
        space: Mapping[str, Any] | None = None,
        start: Mapping[str, Value] | None = None,
    ) -> None:
        if not isinstance(task, TrainingData):
            raise UserError("a Problem needs a task, such as metaopt.Table(path, label).")
        if not (folds >= 2 if isinstance(folds, int) else folds is None or is_splitter(folds)):
            raise UserError(
                f"folds must be a whole number of at least 2, or a splitter, not {folds!r}."
            )
        if repeats is not None and not (isinstance(repeats, int) and repeats >= 1):
            raise UserError(f"repeats must be a whole number of at least 1, not {repeats!r}.")
        self.metric = get_metric(metric or task.usual_metric)
        self.objectives = Objectives.of(self.metric, metric or task.usual_metric, objectives or ())
        task = task.for_metric(self.metric)
        for measure in (self.metric, *self.objectives.metrics.values()):
            task.check_metric(measure)
        self.learner = self._learner_for(task, learner)
        task, self._folds, self.given_folds = _divided(task, folds, repeats)
        self._open_folds = None if folds is not None or self.given_folds else Folds(3, repeats or 1)
        for each in alternatives(self.learner):
            task = task.for_learner(each)
        self.task = task

        if any(name.startswith("learner.") for name in space or ()):
            self.learner = without_usual_space(self.learner)
        self.space = task.space.with_defaults(task.start_for(self.metric)) | self.learner.space
        given = {name: self._dimension(name, each) for name, each in (space or {}).items()}
        offsets = {n: Real(-5, 5) for n in start or () if TUNED_NAME.fullmatch(n)}
        self.space = (self.space | offsets | given).with_defaults(start or {})
        self._narrowed = frozenset(given)
        self._started = {*(start or ()), *(n for n, d in given.items() if d.has_given_default)}
        for name in {**given, **(start or {})}:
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
    def folds(self) -> int:
        """The number of folds."""
        return self._folds.parts

    @property
    def repeats(self) -> int:
        """How often the data is divided into folds."""
        return self._folds.repeats

    @property
    def validation(self) -> str:
        """How trials are scored by default: "dev", or for example "3 folds"."""
        folds = "1 of " * self._folds.scores_one + counted(self.folds, "fold")
        if self.given_folds:
            return f"{folds} by {self.given_folds.name}"
        repeats = f", {self.repeats} times" if self.repeats > 1 else ""
        return "dev" if self.task.dev else folds + repeats

    @property
    def division(self) -> str:
        """One line on how the data is divided, and why."""
        how = "the dev set" if self.task.dev else self.validation
        return f"Validated on {how}. {self.task.division}".strip()

    @property
    def facts(self) -> Facts:
        task = self.task
        size = (
            task.n_rows,
            len(task.columns),
            max(len(task.class_shares), 2) * (task.target == "classes"),
        )
        return Facts(self.learner.name, *size, task.positive_share, _has_pairs(task))

    @cached_property
    def decodings(self) -> Decodings:
        """What proposes the decodings that a trial tries."""
        return Decodings(self.metric.equivalent, self.space, self._narrowed)

    def splits(self, seed: int) -> Splits:
        """Return the splits of a search with this `seed`."""
        scores_one = self._folds.scores_one
        return Splits(self.task, self.folds, seed, self.repeats, self.given_folds, scores_one)

    def trainer(self, seed: int) -> Trainer:
        """Return what fits and scores the candidates of a search with this `seed`."""
        metrics = [self.metric, *self.objectives.metrics.values()]
        return TaskTrainer(cast(Task, self.task), self.learner, metrics, self.space, seed)

    def preferring(self, defaults: Mapping[str, Value | Dimension]) -> Self:
        """Return the problem with a strategy's `defaults`, where the user set no other start.

        None stands for a task's plain default, and `folds` for their number.
        """
        if not defaults:
            return self
        known = {name: each for name, each in defaults.items() if name in self.space}
        dimensions = {name: each for name, each in known.items() if isinstance(each, Dimension)}
        starts = {
            name: value
            for name, given in known.items()
            if not (isinstance(given, Dimension) or name in self._started)
            for value in [
                self.task.space.get(name, self.space[name]).default if given is None else given
            ]
            if value in self.space[name]
        }
        problem = copy.copy(self)
        problem.space = (self.space | dimensions).with_defaults(starts)
        problem._started = self._started | known.keys()  # a plan without its task asks again
        vars(problem).pop("decodings", None)
        if isinstance(folds := defaults.get("folds"), int) and self._open_folds is not None:
            problem._folds = self._open_folds._replace(parts=folds)
        return problem

    def without_task(self) -> Self:
        """Return a copy to send to another process, which gets the large task only once."""
        problem = copy.copy(self)
        del problem.task
        return problem

    def with_task(self, task: TrainingData) -> Self:
        """Return a copy that has its `task` again."""
        problem = copy.copy(self)
        for each in alternatives(self.learner):
            task = task.for_learner(each)
        problem.task = task
        return problem

    def complete(self, candidate: Candidate) -> Candidate:
        """Return the candidate with a value for each active dimension, and for no other."""
        given = candidate.values
        tuned = sorted(filter(TUNED_NAME.fullmatch, given.keys() - self.space.keys()))
        if tuned:
            usual = self.space.complete({k: v for k, v in given.items() if k not in tuned})
            values = Values({**usual, **{name: given[name] for name in tuned}})
        else:
            values = self.space.complete(given)
        for name in values.keys() & self.task.space.keys():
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
            "space": digest(self.space.spelled_out()),
            **optional,
        }

    def _learner_for(self, task: TrainingData, spec: Any) -> Learner | LearnerChoice:
        learner, metric = learner_or_choice(spec), self.metric.equivalent
        if task.target == "classes":
            return for_classes(learner)
        if isinstance(metric, NumericLoss):
            return for_numbers(learner, metric.loss, metric.quantile)
        return for_numbers(learner)

    def _dimension(self, name: str, values: Any) -> Dimension:
        """Without a default, a learner's parameter starts at the value that the learner has."""
        dimension = as_dimension(values, name)
        if name in self.space or not name.startswith("learner."):
            return dimension
        if isinstance(self.learner, LearnerChoice) and name.count(".") == 1:
            raise UserError(
                f"{name} is no dimension of a choice of learners. Name one learner, or write "
                f"learner.NAME.{name.removeprefix('learner.')}."
            )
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
            elif name in self.task.space or TUNED_NAME.fullmatch(name):
                self._check_value(name, value)
            else:
                raise unknown_name("dimension", name, self.task.space)

    def _check_value(self, name: str, value: Value) -> None:
        legal = self.task.space.get(name)
        if isinstance(legal, Choice):
            if value not in legal:
                raise unknown_name(f"value of {name}", str(value), map(str, legal.options))
        elif not isinstance(value, int | float):
            raise UserError(f"{name} must be a number, not {value!r}.")
        # A tuned threshold may lie just beyond all scores.
        elif legal is not None and not 0 <= (round(value, 1) if name == THRESHOLD else value) <= 1:
            raise UserError(f"{name} must be a number from 0 to 1, not {value!r}.")


def _has_pairs(task: TrainingData) -> bool:
    return "decoding.decoder" in task.space


def _divided(
    task: TrainingData, folds: int | Splitter | None, repeats: int | None
) -> tuple[TrainingData, Folds, GivenFolds | None]:
    given: GivenFolds | None
    if folds is not None and not isinstance(folds, int):
        if task.dev or (repeats or 1) > 1:
            raise UserError("a splitter makes all splits. Leave out the dev set and repeats.")
        task, given = task.divided_by(folds)
        return task, Folds(len(given.sides)), given
    if task.dev:
        return task, Folds(folds or 3), None
    usual = Folds(folds) if folds else usual_folds(task, _has_pairs(task))
    if repeats:
        usual = usual._replace(repeats=repeats)
    task, given = task.in_folds(usual.parts)
    return task, usual._replace(parts=len(given.sides), repeats=1) if given else usual, given
