"""The interface between a search and its data.

A `Task` holds the data, divided into units such as documents. `Task.prepare` fits everything
that depends on labels on the training units of one fold. The resulting `Prepared` task provides
`Rows` to train and score on, and a `Reader`, which a saved model uses to process new data.
"""

import zipfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, Literal, Self, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.errors import UserError, recorded_leaks
from metaopt.learners import Column, Fitted, Learner
from metaopt.learners.column import origin_of
from metaopt.learners.frames import UserData
from metaopt.metrics import Comparison, Metric
from metaopt.space import Outcome, Space, Value, Values
from metaopt.tasks.memory import MemoryEstimate
from metaopt.tasks.splitters import GivenFolds, Splitter, split_indices, splitter_name

Units = tuple[int, ...]  # sorted indices of what folds are made of, such as documents
Scores = NDArray[np.float64]
Mask = NDArray[np.bool_]
Init = TypeVar("Init", bound=Callable[..., None])


class WeighableRows(ABC):
    """What sampling and weight steps need to know of some rows."""

    ids: NDArray[np.int32]  # row numbers in the task's table, ascending
    labels: NDArray[Any]  # whether each row is positive; or else its class or its number
    groups: NDArray[np.int32]  # rows that belong together, such as a document's
    weights: Scores | None = None  # the user's weights for training, as in an ARFF file

    @abstractmethod
    def outcome(self, scores: Scores, values: Values) -> Outcome:
        """Decode the scores, and return the result for each row."""

    def weighted_by(self, scheme: str) -> Mask | Scores:
        """Return the rows' training weights under a sampling scheme specific to the task."""
        raise NotImplementedError(scheme)


class Rows(WeighableRows):
    """The instances of some units, as input to a learner and a decoder."""

    @abstractmethod
    def features(self, columns: Sequence[int], only: Mask | None = None) -> NDArray[Any]:
        """Return the feature matrix for these columns, and for the rows in `only` if given."""

    @abstractmethod
    def compare(self, scores: Scores, values: Values) -> Comparison:
        """Decode the scores, and pair the response with the gold standard for a metric."""

    def scored_by(self, fitted: Fitted, columns: Sequence[int], *, unseen: bool = False) -> Scores:
        """Score the rows. With `unseen`, their groups are distinct from all training groups."""
        groups = fitted.as_unseen(self.groups) if unseen else self.groups
        return fitted.scores(self.input_for(fitted, columns), groups)

    def frame(self, columns: Mapping[int, Column], only: Mask | None = None) -> pd.DataFrame:
        """Return these features by name, with the user's own values if the task has any."""
        names = [column.name for column in columns.values()]
        return pd.DataFrame(self.features(list(columns), only), columns=names, dtype=float)

    def input_for(self, fitted: Fitted, columns: Sequence[int], only: Mask | None = None) -> Any:
        """Return the features in the form that `fitted` was trained on."""
        if fitted.takes_frame:
            return self.frame(dict(zip(columns, fitted.columns, strict=True)), only)
        return self.features(columns, only)

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in vars(self).values() if isinstance(each, np.ndarray))


@dataclass(frozen=True)
class Applied:
    """A model's response to new data, and its comparison with the gold standard."""

    response: Any
    comparison: Comparison


class Reader(ABC):
    """Turns new data into rows and a response. It holds a task's settings but not its data."""

    kind: ClassVar[str] = ""  # its key in a model file
    columns_report: Mapping[str, str] = MappingProxyType({})  # what became of a table's columns

    @abstractmethod
    def respond(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> Any:
        """Predict for unlabelled data, using `score` to score its rows."""

    def respond_with_probabilities(
        self, data: Any, values: Values, score: Callable[[Rows], Scores]
    ) -> pd.DataFrame:
        """Return a row for each row of `data`, with the learner's probabilities."""
        raise UserError("only a model of a table or of own pairs gives probabilities.")

    def predict(
        self, data: Any, values: Values, score: Callable[[Rows], Scores]
    ) -> tuple[NDArray[Any], Scores | None]:
        """Return each row's number, or its class and its probabilities of `sorted_classes`."""
        raise UserError("only the model of a table has predict. Call model.resolve.")

    @property
    def sorted_classes(self) -> NDArray[Any]:
        raise AttributeError("only the model of a table has classes_")

    @property
    def class_names(self) -> Sequence[str] | None:
        """What a printed tree calls the classes, if they are not just linked or not."""
        return None

    def parsing_with(self, pipeline: Any) -> "Reader":
        """Return a reader that parses its input with this spaCy pipeline, or one so named."""
        raise UserError("only a coreference model parses its input. Leave out annotate.")

    @abstractmethod
    def apply(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> Applied:
        """Predict for labelled data, and compare the response with the labels."""

    @abstractmethod
    def scores(self, comparison: Comparison, further: Sequence[Metric]) -> dict[str, Any]:
        """Compute the task's standard metrics and the `further` ones."""

    @abstractmethod
    def write_response(self, response: Any, stem: Path) -> Path | None:
        """Write a response in the input's format, add its suffix to `stem`, and return the path.

        Return None, with a notice, if no format can express the response.
        """

    @abstractmethod
    def save(self, archive: zipfile.ZipFile) -> None: ...

    @classmethod
    @abstractmethod
    def load(cls, archive: zipfile.ZipFile, trust: bool) -> Self:
        """Read what `save` wrote. Code stored in the archive may run only with `trust`."""


class Prepared(ABC):
    """A task whose label-dependent parts have been fitted on some training units."""

    reader: Reader
    nbytes: int

    @abstractmethod
    def rows(self, units: Units, values: Values) -> Rows:
        """Return the rows of these units. They may depend on the `mentions` values only."""


class TrainingData(ABC):
    """What a search knows of its data, whoever fits the models.

    Attributes
    ----------
    training, dev : tuple of int
        The units of the training data, and of the development data (which may be empty).
    columns : tuple of Column
        The features.
    positive_share : float
        The proportion of training rows that are positive.
    space : Space
        The task's dimensions: all groups except `learner`.
    memory : MemoryEstimate
        The memory that a search needs. By default it is negligible.
    usual_metric : str
        The metric to optimise if the user names none.
    unit_name : str
        What messages call a unit.
    strata : array of int, or None
        A stratum for each training unit. Each stratum is spread evenly over the folds.
    warnings : tuple of str
        Signs of leaks in the data. They are added to the result of every search.
    n_rows : int
        The number of training rows.
    class_shares : tuple of float
        With more than two classes, each one's proportion of the training rows.
    target : {"classes", "numbers"}
        What is predicted.
    weight_unit : float
        The user's weight of a row that has the weight 1 in the search.
    division : str
        One sentence on how the data is divided for validation, and why.
    """

    training: Units
    dev: Units
    columns: tuple[Column, ...]
    positive_share: float
    space: Space
    memory: MemoryEstimate = MemoryEstimate()
    usual_metric = "conll"
    unit_name = "document"
    strata: NDArray[np.intp] | None = None
    warnings: tuple[str, ...] = ()
    n_rows = 0
    class_shares: tuple[float, ...] = ()
    target: Literal["classes", "numbers"] = "classes"
    weight_unit = 1.0
    division = ""

    @abstractmethod
    def describe(self) -> dict[str, str]:
        """Return the settings and data digests that affect scores. They identify a journal."""

    def check_unseen(self, test: Any) -> None:  # noqa: B027
        """Warn if `test` overlaps the task's data. Raise `UserError` if it cannot be scored."""

    def fingerprints(self, most: int | None = None) -> list[int]:
        """Return short hashes of the examples, or of `most` that are spread evenly among them."""
        return []

    def for_learner(self, learner: Learner) -> Self:
        """Return the task with any column that it left out, but that the learner asks for."""
        return self

    def for_metric(self, metric: Metric) -> Self:
        """Return the task with the target that the metric asks for, if the user left that open."""
        return self

    def start_for(self, metric: Metric) -> dict[str, Value]:
        """Return starting values that are known to be better than the defaults of `space`."""
        return {}

    def in_folds(self, count: int) -> tuple[Self, GivenFolds | None]:
        """Like `divided_by`, for data that random folds of its units would flatter. Else None."""
        return self, None

    def divided_by(self, splitter: Splitter) -> tuple[Self, GivenFolds]:
        """Return the splitter's folds, and the task with units that can express them."""
        units = np.array(self.training)
        splits = split_indices(splitter, units[:, np.newaxis], None, None, self.unit_name)
        return self, GivenFolds.of(splitter_name(splitter), splits, units)

    def check_metric(self, metric: Metric) -> None:  # noqa: B027
        """Raise `UserError` if `metric` would give misleading scores on this task."""

    def check_folds(self, folds: Sequence[Units]) -> None:  # noqa: B027
        """Warn if scores on `folds` (the units of each) would be misleading."""


class Task(TrainingData):
    """The data of a `Problem`. `Coreference`, `Table` and `OwnPairs` are the built-in tasks."""

    def user_data(self, frame: Callable[[], pd.DataFrame]) -> UserData:
        """Say what a user's own estimator should know of the rows that `frame` returns."""
        return UserData(frame, [column.name for column in self.columns], is_array=True)

    def switched_on(self, values: Values) -> tuple[int, ...]:
        """Return the places in `columns` of the features that a candidate's values use."""
        return tuple(j for j, each in enumerate(self.columns) if values[feature_name(each)])

    @abstractmethod
    def prepare(self, train: Units, seed: int) -> Prepared:
        """Fit the parts of the task that depend on labels.

        Parameters
        ----------
        train : tuple of int
            The only units whose labels may be used.
        seed : int
            The seed for any random choice.

        Returns
        -------
        Prepared
            The source of rows for this fold.
        """


def feature_name(column: Column) -> str:
    """The dimension that switches the column, and all others from the same source, on or off."""
    return f"features.{origin_of(column)}"


def keeps_warnings(init: Init) -> Init:
    """Decorate a task's `__init__`, to keep the leaks that it warns of in `warnings`."""

    @wraps(init)
    def recording(task: Task, /, *arguments: Any, **options: Any) -> None:
        with recorded_leaks() as leaks:
            init(task, *arguments, **options)
        task.warnings = tuple(leaks)

    return cast(Init, recording)
