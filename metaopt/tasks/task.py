"""What the search needs of a task.

A `Task` holds label-free rows. `Task.prepare` fits whatever reads labels on some of its units.
The `Prepared` task hands out `Rows`, and a `Reader`, which is all that a model keeps of it.
"""

import zipfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from metaopt.learners import Column, Fitted
from metaopt.metrics import Comparison, Metric
from metaopt.space import Outcome, Space, Values
from metaopt.tasks.memory import Need

Units = tuple[int, ...]  # what folds are made of, such as documents; sorted
Scores = NDArray[np.float64]
Mask = NDArray[np.bool_]


class Rows(ABC):
    """The rows of some units, as a learner and a decoder see them."""

    ids: NDArray[np.int32]  # places in the task's table, ascending
    labels: NDArray[Any]  # whether each row is positive; with several classes, its class
    groups: NDArray[np.int32]  # rows that belong together, such as a document's

    @abstractmethod
    def features(self, columns: Sequence[int], only: Mask | None = None) -> NDArray[Any]: ...

    @abstractmethod
    def compare(self, scores: Scores, values: Values) -> Comparison:
        """Decode the scores, and set the response beside the key."""

    @abstractmethod
    def outcome(self, scores: Scores, values: Values) -> Outcome: ...

    def scored_by(self, fitted: Fitted, columns: Sequence[int], *, unseen: bool = False) -> Scores:
        """A learner is told the rows' groups. Those of `unseen` data are none that it knows."""
        groups = fitted.as_unseen(self.groups) if unseen else self.groups
        return fitted.scores(self.features(columns), groups)

    def weighted_by(self, scheme: str) -> Mask | Scores:
        """The training rows' weights under a sampling scheme of the task's own."""
        raise NotImplementedError(scheme)

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in vars(self).values() if isinstance(each, np.ndarray))


@dataclass(frozen=True)
class Applied:
    """A model's work on unseen data."""

    response: Any
    comparison: Comparison


class Reader(ABC):
    """The way from unseen data to a response: a task's settings, without its data."""

    @abstractmethod
    def respond(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> Any: ...

    @abstractmethod
    def apply(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> Applied:
        """Respond to data that holds its own key."""

    @abstractmethod
    def scores(self, comparison: Comparison, further: Sequence[Metric]) -> dict[str, Any]:
        """The task's usual metrics and some further ones, as a scores object."""

    @abstractmethod
    def write_response(self, response: Any, stem: Path) -> Path:
        """Write a response in the format of its data, and return the path, with that suffix."""

    @abstractmethod
    def save(self, archive: zipfile.ZipFile) -> None: ...

    @classmethod
    @abstractmethod
    def load(cls, archive: zipfile.ZipFile, trust: bool) -> Self:
        """Only with `trust` may the file run code of its own."""


class Prepared(ABC):
    """A task, with whatever reads labels fitted on some training units."""

    reader: Reader
    nbytes: int

    @abstractmethod
    def rows(self, units: Units, values: Values) -> Rows:
        """Only the `mentions` group of the values may matter."""


class Task(ABC):
    training: Units
    dev: Units  # may be empty
    columns: tuple[Column, ...]
    positive_share: float  # of the training rows
    memory: Need = Need()  # what a search needs; by default too little to count
    space: Space  # every group but the learner's
    usual_metric = "conll"
    unit_name = "document"  # what a user would say that folds are made of
    strata: NDArray[np.intp] | None = None  # each training unit's kind, which folds share evenly

    @abstractmethod
    def prepare(self, train: Units, seed: int) -> Prepared: ...

    @abstractmethod
    def describe(self) -> dict[str, str]:
        """Settings and digests: all that decides a trial's score, as far as the task goes."""

    @abstractmethod
    def check_unseen(self, test: Any) -> None:
        """Warn where test data repeats what the task holds, and refuse what cannot be scored."""

    def fold_facts(self, folds: Sequence[Units]) -> dict[str, float]:
        """Figures that a reader of scores on these folds should know."""
        return {}

    def check_metric(self, metric: Metric) -> None:  # noqa: B027
        """Refuse one whose scores would mislead."""

    def check_folds(self, folds: Sequence[Units]) -> None:  # noqa: B027
        """Warn where scores on these folds would mislead."""
